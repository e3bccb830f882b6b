package pointer

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/restock/restock/internal/config"
)

// A statement with one of these IDs is restock's, and any other is not.
const (
	accountsID      = "restockAccounts"
	organizationsID = "restockOrganizations"
)

// readActions are those of RAM's AWSRAMDefaultPermissionSSMParameterReadOnly.
// CloudFormation reads with GetParameters. Since RAM does not manage this share,
// consumers do not see the parameter in `describe-parameters --shared`.
var readActions = []string{"ssm:DescribeParameters", "ssm:GetParameter", "ssm:GetParameters"}

type object = map[string]any

// statementsFor returns what lets exactly these accounts and organizations read a parameter.
// A resource policy takes their IDs as they are. A RAM share would want an organization's ARN, and would invite other accounts.
func statementsFor(arn string, readers []string) []any {
	var accounts, organizations []string
	for _, reader := range readers {
		if config.IsOrganization(reader) {
			organizations = append(organizations, reader)
		} else {
			accounts = append(accounts, reader)
		}
	}
	allow := func(id string, principal any) object {
		return object{"Sid": id, "Effect": "Allow", "Principal": principal, "Action": readActions, "Resource": arn}
	}
	var statements []any
	if accounts != nil {
		statements = append(statements, allow(accountsID, object{"AWS": accounts}))
	}
	if organizations != nil {
		s := allow(organizationsID, "*") // public, but for its condition
		s["Condition"] = object{"StringEquals": object{"aws:PrincipalOrgID": organizations}}
		statements = append(statements, s)
	}
	return statements
}

// policy is a parameter's resource policy. There can be only one, so others' statements share it with restock's.
type policy struct {
	id, hash     *string // nil for a new one
	document     object
	ours, theirs []any
}

func newPolicy() policy { return policy{document: object{"Version": "2012-10-17"}} }

func parsePolicy(id, hash *string, text string) (policy, error) {
	p := policy{id: id, hash: hash}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // so that a number in someone's condition keeps its digits
	if err := decoder.Decode(&p.document); err != nil {
		return p, fmt.Errorf("a policy is not a JSON object: %w", err)
	}
	statements, isList := p.document["Statement"].([]any)
	if !isList {
		statements = []any{p.document["Statement"]}
	}
	for _, s := range statements {
		fields, _ := s.(object)
		if fields["Sid"] == accountsID || fields["Sid"] == organizationsID {
			p.ours = append(p.ours, s)
		} else {
			p.theirs = append(p.theirs, s)
		}
	}
	return p, nil
}

// with returns the policy's text, with these statements in place of restock's.
func (p policy) with(ours []any) string {
	p.document["Statement"] = slices.Concat(ours, p.theirs)
	return encode(p.document)
}

// alreadyAdmitted returns those of the readers that restock's statements name.
func (p policy) alreadyAdmitted(readers []string) []string {
	text := encode(p.ours)
	return slices.DeleteFunc(slices.Clone(readers), func(reader string) bool {
		return !strings.Contains(text, `"`+reader+`"`) && !strings.Contains(text, "::"+reader+":root")
	})
}

func encode(v any) string {
	data, _ := json.Marshal(v) // it is made of what JSON has
	return string(data)
}

// same reports whether two lists of statements are equal, however IAM has rewritten them.
func same(a, b []any) bool { return reflect.DeepEqual(normalize(a), normalize(b)) }

var accountRoot = regexp.MustCompile(`^arn:[a-z-]+:iam::(\d{12}):root$`)

// normalize makes every value a sorted list, and every account its bare ID.
func normalize(v any) []string {
	var items []string
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			items = append(items, normalize(item)...)
		}
	case []string:
		items = slices.Clone(v)
	case string:
		items = []string{accountRoot.ReplaceAllString(v, "$1")}
	case object:
		if len(v) == 1 && v["AWS"] != nil {
			return normalize(v["AWS"])
		}
		fields := map[string][]string{}
		for key, value := range v {
			fields[key] = normalize(value)
		}
		items = []string{encode(fields)}
	default:
		items = []string{encode(v)}
	}
	slices.Sort(items)
	return items
}
