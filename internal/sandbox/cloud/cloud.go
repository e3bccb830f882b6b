// Package cloud stands in for the AWS calls that restock and its users make,
// over HTTP, behind the real clients. It is strict where AWS is strict and
// emulators are lax, and it serves nothing else.
package cloud

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"
)

// Account is the ID of the one account there is.
const Account = "123456789012"

// A Call is one API request, or one permission that it needs.
type Call struct {
	// Principal is the caller's access key ID.
	Principal, Service, Operation, Region string
	// Resource is an ARN. Intercept gets the request's path here instead.
	Resource string
	// Context holds IAM condition keys.
	Context map[string]string
}

// Hooks let a test watch and steer. They may be called concurrently.
type Hooks struct {
	// Intercept sees each request first, and may fail it.
	Intercept func(Call) error
	// Authorize is asked for each permission that a request needs. It must not call the Cloud.
	Authorize func(Call) bool
}

// Error is an AWS error reply.
type Error struct {
	Status        int
	Code, Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Errors for Intercept to return. Each is put in the words of the service.
var (
	ErrThrottled = &Error{http.StatusTooManyRequests, "ThrottlingException", "Rate exceeded"}
	ErrInternal  = &Error{http.StatusInternalServerError, "InternalFailure", "The request failed"}
	ErrDenied    = &Error{http.StatusForbidden, "AccessDeniedException", "not authorized"}
)

func fail(status int, code, format string, args ...any) error {
	return &Error{status, code, fmt.Sprintf(format, args...)}
}

// Cloud is an http.Handler for every service, and for ECR's registry.
type Cloud struct {
	dir, url string
	home     string
	host     Host

	mu      sync.Mutex
	hooks   Hooks
	serial  int
	buckets map[string]*bucket
	regions map[string]*region
	queues  map[string]*Queue
	stacks  map[string]*Stack
	invoke  map[string]Function
	logins  map[string]login
	events  []Event
	rules   []func(Event)
	answers map[string]chan []byte

	limitsWrites bool
	limitsLambda bool
	lags         Lags
}

type region struct {
	name       string
	registry   string // its HOST:PORT, once it has been asked for
	layers     map[string]*layer
	consumers  map[string]*consumer
	parameters map[string]*parameter
	secrets    map[string]secret
	repos      map[string]*repository
	ecs        ecsRegion
	mounting   bool
	// manifestWrites are the times of those accepted in the last second.
	manifestWrites []time.Time
	// lambdaCalls are the same for Lambda's control plane.
	lambdaCalls []time.Time
	// getFunctionCalls are the same for GetFunction, which has a quota of its own.
	getFunctionCalls []time.Time
}

// New returns an empty account that is served at url and keeps its blobs in dir.
// The registry at url is that of the region home. Each other's is served by host.
func New(url, dir, home string, host Host) *Cloud {
	return &Cloud{
		home: home, host: host,
		url: url, dir: dir, buckets: map[string]*bucket{}, regions: map[string]*region{}, queues: map[string]*Queue{},
		stacks: map[string]*Stack{}, invoke: map[string]Function{}, logins: map[string]login{}, answers: map[string]chan []byte{},
	}
}

// SetHooks replaces the hooks.
func (c *Cloud) SetHooks(hooks Hooks) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hooks = hooks
}

// region needs c.mu, as do all unexported methods that do not take it.
func (c *Cloud) region(name string) *region {
	if c.regions[name] == nil {
		c.regions[name] = &region{
			name: name, layers: map[string]*layer{}, consumers: map[string]*consumer{}, parameters: map[string]*parameter{},
			secrets: map[string]secret{}, repos: map[string]*repository{}, ecs: newECSRegion(),
		}
	}
	return c.regions[name]
}

func (c *Cloud) nextID() string {
	c.serial++
	return fmt.Sprintf("%012d", c.serial)
}

// Partition returns the partition that a region is in.
func Partition(region string) string {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return "aws-cn"
	case strings.HasPrefix(region, "us-gov-"):
		return "aws-us-gov"
	}
	return "aws"
}

// ARN returns the name of a regional resource.
func ARN(service, region, resource string) string {
	return fmt.Sprintf("arn:%s:%s:%s:%s:%s", Partition(region), service, region, Account, resource)
}

// request is a Call in progress.
type request struct {
	Call
	*Cloud
	w     http.ResponseWriter
	r     *http.Request
	hooks Hooks
}

// credentialScope matches an Authorization header, or a presigned link's X-Amz-Credential.
var credentialScope = regexp.MustCompile(`^(?:AWS4-HMAC-SHA256 Credential=)?([^/= ]+)/\d{8}/([a-z0-9-]+)/([a-z0-9-]+)/aws4_request`)

func (c *Cloud) newRequest(w http.ResponseWriter, r *http.Request) *request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &request{Cloud: c, w: w, r: r, hooks: c.hooks}
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	q := c.newRequest(w, r)
	m := credentialScope.FindStringSubmatch(cmp.Or(r.Header.Get("Authorization"), r.URL.Query().Get("X-Amz-Credential")))
	if m != nil {
		q.Principal, q.Region, q.Service = m[1], m[2], m[3]
	}
	switch {
	case strings.HasPrefix(r.URL.Path, "/_sandbox/"):
		q.serveLink()
	case m == nil && strings.HasPrefix(r.URL.Path+"/", "/v2/"):
		q.serveRegistry(c.home)
	case q.Service == "s3":
		q.serveS3()
	case q.Service == "lambda":
		q.serveLambda()
	case q.Service == "cloudformation", q.Service == "sts":
		q.serveQuery()
	case m != nil:
		q.serveJSON()
	default:
		http.Error(w, "This is restock's sandbox. Call it with an AWS client and the settings in its env file.", http.StatusForbidden)
	}
}

// begin names the operation, and gives the test its say.
func (q *request) begin(operation string) error {
	q.Operation = operation
	if q.hooks.Intercept == nil {
		return nil
	}
	call := q.Call
	call.Resource = q.r.URL.Path
	return q.hooks.Intercept(call)
}

// allow checks the request's own permission on a resource.
func (q *request) allow(resource string, context map[string]string) error {
	return q.need(q.Service, q.Operation, resource, context)
}

// need checks a further permission, which AWS uses on the caller's behalf.
func (q *request) need(service, operation, resource string, context map[string]string) error {
	if q.hooks.Authorize == nil || q.hooks.Authorize(Call{q.Principal, service, operation, q.Region, resource, context}) {
		return nil
	}
	return fail(ErrDenied.Status, ErrDenied.Code, "%s is not authorized to perform: %s:%s on resource: %s", q.Principal, service, operation, resource)
}

func (q *request) unsupported() error {
	return fail(http.StatusNotImplemented, "NotImplemented", "the sandbox does not serve this call (%s %s)", q.Service, cmp.Or(q.Operation, q.r.Method+" "+q.r.URL.Path))
}

func asError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{http.StatusInternalServerError, "InternalFailure", err.Error()}
}

type object = map[string]any

// An operation decodes a JSON body and runs with c.mu held.
type operation func(q *request, body []byte) (any, error)

func op[T any](f func(*request, T) (any, error)) operation {
	return func(q *request, body []byte) (any, error) {
		var in T
		if err := json.Unmarshal(body, &in); err != nil && len(body) > 0 {
			return nil, fail(http.StatusBadRequest, "SerializationException", "%v", err)
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		return f(q, in)
	}
}

var jsonServices = map[string]map[string]operation{
	"ecr": ecrOperations, "ecs": ecsOperations, "sqs": sqsOperations, "ssm": ssmOperations,
	"events":         {"PutEvents": op((*request).putEvents)},
	"secretsmanager": {"GetSecretValue": op((*request).getSecretValue), "CreateSecret": op((*request).createSecret)},
}

func (q *request) serveJSON() {
	_, name, _ := strings.Cut(q.r.Header.Get("X-Amz-Target"), ".")
	q.run(name, jsonServices[q.Service][name])
}

func (q *request) run(name string, operation operation) {
	body, err := io.ReadAll(q.r.Body)
	if err == nil {
		err = q.begin(name)
	}
	var out any
	if err == nil && operation == nil {
		err = q.unsupported()
	} else if err == nil {
		out, err = operation(q, body)
	}
	q.w.Header().Set("Content-Type", "application/json")
	if err != nil {
		e := asError(err)
		q.w.Header().Set("X-Amzn-Errortype", e.Code)
		q.w.WriteHeader(e.Status)
		out = object{"__type": e.Code, "message": e.Message}
	}
	if raw, ok := out.([]byte); ok {
		_, _ = q.w.Write(raw)
	} else {
		_ = json.NewEncoder(q.w).Encode(out)
	}
}

// page returns the items after token, and the token for the rest. Tokens are
// positions, so deleting while paging skips items, as it may in AWS.
func page[T any](items []T, token string, size int) (out []T, next any) {
	var start int
	_, _ = fmt.Sscan(token, &start) // no token means the start
	start = min(max(start, 0), len(items))
	end := min(start+size, len(items))
	if end < len(items) {
		next = fmt.Sprint(end)
	}
	return append([]T{}, items[start:end]...), next
}
