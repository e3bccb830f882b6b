package infra_test

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecr"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"

	"github.com/restock/restock/infra"
	. "github.com/restock/restock/internal/test/testbed"
)

// actionsIn returns the actions of a policy's statements.
func actionsIn(t *testing.T, policy []byte) []string {
	var doc struct {
		Statement []struct{ Action json.RawMessage }
	}
	OK(t, json.Unmarshal(policy, &doc))
	var actions []string
	for _, s := range doc.Statement {
		actions = append(actions, regexp.MustCompile(`[\w-]+:[\w*]+`).FindAllString(string(s.Action), -1)...)
	}
	return actions
}

func TestTheDocumentedBoundaryIsOnEveryRoleAndPermitsAllItsActions(t *testing.T) {
	permitted := actionsIn(t, Must(os.ReadFile("../docs/recipes/boundary.json"))(t))

	cfg := everything
	OK(t, json.Unmarshal([]byte(`{
		"regions": ["us-west-2"], "repositories": {"kmsKey": "alias/mirror", "scanOnPush": true, "tags": {"team": "platform"}},
		"network": {"subnets": ["subnet-0a1b2c3d"], "securityGroups": ["sg-0a1b2c3d"]}
	}`), &cfg.Mirror))
	stack := newStack(t)
	publisher := add(t, stack, infra.Props{Config: &cfg, Key: awskms.NewKey(stack, new("Key"), nil)})
	publisher.EmptyOnDestroy(awsecr.NewRepository(stack, new("Own"), &awsecr.RepositoryProps{RemovalPolicy: awscdk.RemovalPolicy_DESTROY}))
	boundary := awsiam.ManagedPolicy_FromManagedPolicyName(stack, new("Boundary"), new("restock-boundary"))
	awsiam.PermissionsBoundary_Of(publisher.Construct).Apply(boundary)
	applied := synth(t, stack)

	context := map[string]any{"@aws-cdk/core:permissionsBoundary": map[string]string{"name": "restock-boundary"}}
	stack = awscdk.NewStack(awscdk.NewApp(&awscdk.AppProps{Outdir: new(t.TempDir()), Context: &context}), new("restock"), nil)
	add(t, stack, infra.Props{})

	var granted []string
	for _, tmpl := range []template{applied, synth(t, stack)} {
		for _, role := range tmpl.of(t, "AWS::IAM::Role", 3) {
			Contains(t, string(asJSON(role.Properties["PermissionsBoundary"])), "policy/restock-boundary")
		}
		for _, r := range tmpl {
			if r.Type == "AWS::IAM::Policy" {
				granted = append(granted, actionsIn(t, asJSON(r.Properties["PolicyDocument"]))...)
			}
		}
	}
	Contains(t, granted, "ecr:PutImage", "lambda:PublishLayerVersion", "s3:DeleteBucket")
	beyond := slices.DeleteFunc(granted, func(action string) bool { return slices.Contains(permitted, action) })
	Equal(t, "the actions that docs/recipes/boundary.json lacks", beyond, nil)
}
