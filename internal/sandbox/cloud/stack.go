package cloud

import (
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Stack is what CloudFormation tells of a stack: its status, and those before.
type Stack struct {
	ID string

	cloud    *Cloud
	name     string
	rootID   string
	statuses []string
}

// CreateStack adds a stack. If it is nested, root is the top one.
func (c *Cloud) CreateStack(region, name string, root *Stack) *Stack {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &Stack{ID: ARN("cloudformation", region, "stack/"+name+"/"+c.nextID()), cloud: c, name: name, statuses: []string{"CREATE_IN_PROGRESS"}}
	if root != nil {
		s.rootID = root.ID
	}
	c.stacks[s.ID] = s
	return s
}

// SetStatus moves the stack on.
func (s *Stack) SetStatus(status string) {
	s.cloud.mu.Lock()
	defer s.cloud.mu.Unlock()
	s.statuses = append(s.statuses, status)
}

func (q *request) serveQuery() {
	action := q.r.FormValue("Action")
	result, err := []element(nil), q.begin(action)
	if err == nil {
		result, err = q.query(action)
	}
	out := element{action + "Response", []element{{action + "Result", result}}}
	if err != nil {
		e := asError(err)
		q.w.WriteHeader(e.Status)
		out = element{"ErrorResponse", []element{{"Error", []element{{"Code", e.Code}, {"Message", e.Message}}}}}
	}
	_ = xml.NewEncoder(q.w).Encode(out)
}

func (q *request) query(action string) ([]element, error) {
	if action == "GetCallerIdentity" {
		return []element{{"Account", Account}, {"UserId", q.Principal}, {"Arn", "arn:" + Partition(q.Region) + ":iam::" + Account + ":user/" + q.Principal}}, nil
	}
	if action != "DescribeStacks" && action != "DescribeStackEvents" {
		return nil, q.unsupported()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.stacks[q.r.FormValue("StackName")]
	if s == nil {
		return nil, fail(http.StatusBadRequest, "ValidationError", "The stack does not exist")
	}
	if action == "DescribeStacks" {
		stack := []element{{"StackId", s.ID}, {"StackName", s.name}, {"RootId", s.rootID}, {"StackStatus", s.statuses[len(s.statuses)-1]}}
		return []element{{"Stacks", []element{{"member", stack}}}}, q.allow(s.ID, nil)
	}
	var events []element
	for _, status := range slices.Backward(s.statuses) {
		// Resources complete too, in a stack that does not.
		events = append(events,
			element{"member", []element{{"PhysicalResourceId", s.ID}, {"ResourceStatus", status}}},
			element{"member", []element{{"PhysicalResourceId", "a-resource"}, {"ResourceStatus", "CREATE_COMPLETE"}}})
	}
	events, next := page(events, q.r.FormValue("NextToken"), 2)
	return []element{{"StackEvents", events}, {"NextToken", next}}, q.allow(s.ID, nil)
}

// ResponseURL returns a link for a custom resource to answer at, and its answers.
func (c *Cloud) ResponseURL() (string, <-chan []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := c.nextID()
	c.answers[id] = make(chan []byte, 8)
	return c.url + "/_sandbox/answer/" + id + "?X-Amz-Signature=secret", c.answers[id]
}

// serveLink serves what AWS hands out as presigned URLs.
func (q *request) serveLink() {
	parts := strings.Split(strings.TrimPrefix(q.r.URL.Path, "/_sandbox/"), "/")
	err := q.begin(parts[0])
	switch {
	case err != nil:
	case parts[0] == "answer" && len(parts) == 2:
		err = q.takeAnswer(parts[1])
	case parts[0] == "layer" && len(parts) == 4:
		err = q.sendLayer(parts[1], parts[2], parts[3])
	default:
		err = errNoResource
	}
	if err != nil {
		http.Error(q.w, err.Error(), asError(err).Status)
	}
}

func (q *request) takeAnswer(id string) error {
	body, err := io.ReadAll(q.r.Body)
	if err != nil || len(body) > 4096 {
		return errors.Join(err, fail(http.StatusBadRequest, "EntityTooLarge", "Response object is too long."))
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case q.answers[id] <- body:
		return nil
	default:
		return errNoResource
	}
}

func (q *request) sendLayer(region, name, version string) error {
	number, _ := strconv.Atoi(version)
	q.mu.Lock()
	data, err := content(nil), errNoResource
	if l := q.region(region).layers[name]; l != nil && l.versions[number] != nil {
		data, err = l.versions[number].zip.open()
	}
	q.mu.Unlock()
	if err != nil {
		return err
	}
	defer data.Close()
	http.ServeContent(q.w, q.r, "layer.zip", time.Time{}, data)
	return nil
}
