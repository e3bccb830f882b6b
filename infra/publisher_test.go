package infra_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecr"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/restock/restock/infra"
	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/state"
	. "github.com/restock/restock/internal/test/testbed"
)

// everything turns on each feature that adds to the template.
var everything = infra.Config{
	Layers: infra.Layers{OnDestroy: "delete", Defaults: infra.Layer{Regions: []string{"us-west-2"}}, Named: map[string]infra.Layer{"a": {Key: "builds/my app.zip"}}},
	Mirror: infra.Mirror{
		Credentials: map[string]string{"localhost:5000": "login"},
		Regions:     []string{"us-west-2"}, Repositories: infra.Repositories{KMSKey: "alias/images"},
		Images: []infra.Image{{Source: "localhost:5000/app:1"}, {Source: "111122223333.dkr.ecr.eu-west-1.amazonaws.com/base"}},
	},
}

func newStack(t *testing.T) awscdk.Stack {
	var cdk struct{ Context map[string]any }
	OK(t, json.Unmarshal(Must(os.ReadFile("../cdk.json"))(t), &cdk))
	return awscdk.NewStack(awscdk.NewApp(&awscdk.AppProps{Outdir: new(t.TempDir()), Context: &cdk.Context}), new("restock"), nil)
}

func add(t *testing.T, stack awscdk.Stack, props infra.Props) *infra.Publisher {
	props.FunctionsDir = DummyFunctions(t, t.TempDir())
	return Must(infra.NewPublisher(stack, "Restock", props))(t)
}

type resource struct {
	ID, Type, DeletionPolicy string
	DependsOn                []string
	Properties               map[string]any
}

func (r resource) String() string { return string(asJSON(r.Properties)) }

func asJSON(v any) []byte {
	data, _ := json.Marshal(v)
	return data
}

type template map[string]resource

func synth(t *testing.T, stack awscdk.Stack) template {
	var out struct{ Resources template }
	OK(t, json.Unmarshal(asJSON(assertions.Template_FromStack(stack, nil).ToJSON()), &out))
	return out.Resources
}

func templateOf(t *testing.T, cfg infra.Config) template {
	stack := newStack(t)
	add(t, stack, infra.Props{Config: &cfg})
	return synth(t, stack)
}

// of returns the resources of a type, of which there must be n.
func (tmpl template) of(t *testing.T, kind string, n int) []resource {
	t.Helper()
	var all []resource
	for id, r := range tmpl {
		if r.ID = id; r.Type == kind {
			all = append(all, r)
		}
	}
	if len(all) != n {
		t.Fatalf("the template has %d of %s, want %d", len(all), kind, n)
	}
	return slices.SortedFunc(slices.Values(all), func(a, b resource) int { return strings.Compare(a.ID, b.ID) })
}

func TestTheTemplate(t *testing.T) {
	tmpl := templateOf(t, everything)
	const lifecycleID = "RestockLifecycleD5A66A90"

	t.Run("logical IDs that must never change", func(t *testing.T) {
		Equal(t, "they", []string{tmpl.of(t, "AWS::S3::Bucket", 1)[0].ID, tmpl.of(t, "Custom::Restock", 1)[0].ID, tmpl.of(t, "AWS::Lambda::Function", 3)[2].ID},
			[]string{"RestockZipsCBFE379F", lifecycleID, "RestockStackLifecycleFunction6EE053A0"}) // a ServiceToken cannot be updated
	})
	t.Run("three Go functions, each with its role and its log group", func(t *testing.T) {
		roles, groups := tmpl.of(t, "AWS::IAM::Role", 3), tmpl.of(t, "AWS::Logs::LogGroup", 3)
		for i, f := range tmpl.of(t, "AWS::Lambda::Function", 3) {
			Contains(t, f, `"Runtime":"provided.al2023"`, `"Architectures":["arm64"]`, roles[i].ID, groups[i].ID)
			Equal(t, "managed policies", roles[i].Properties["ManagedPolicyArns"], nil)
			Equal(t, "reserved concurrency", f.Properties["ReservedConcurrentExecutions"], nil)
			Equal(t, "log retention", groups[i].Properties["RetentionInDays"], 30.0)
			Equal(t, "log deletion policy", groups[i].DeletionPolicy, "Delete")
			Equal(t, f.ID+" may loop", f.Properties["RecursiveLoop"] == "Allow", i < 2)
		}
	})
	t.Run("a private, encrypted, versioned bucket that sends events", func(t *testing.T) {
		Contains(t, tmpl.of(t, "AWS::S3::Bucket", 1)[0], `"EventBridgeEnabled":true`, `"SSEAlgorithm":"AES256"`, `"Status":"Enabled"`,
			`"BlockPublicAcls":true,"BlockPublicPolicy":true,"IgnorePublicAcls":true,"RestrictPublicBuckets":true`)
		Contains(t, tmpl.of(t, "AWS::Events::Rule", 4)[2], `"key":[{"prefix":"builds/my"},{"prefix":"layers/"}]`, "Object Deleted")
	})
	t.Run("queues with dead letters, within a new account's quota", func(t *testing.T) {
		queues, concurrency := tmpl.of(t, "AWS::SQS::Queue", 4), 0.0
		for i, mapping := range tmpl.of(t, "AWS::Lambda::EventSourceMapping", 2) {
			Contains(t, queues[2*i+1], queues[2*i].ID, `"maxReceiveCount":5`, `"SqsManagedSseEnabled":true`)
			Contains(t, mapping, "ReportBatchItemFailures")
			Equal(t, "visibility", queues[2*i+1].Properties["VisibilityTimeout"], tmpl.of(t, "AWS::Lambda::Function", 3)[i].Properties["Timeout"])
			concurrency += mapping.Properties["ScalingConfig"].(map[string]any)["MaximumConcurrency"].(float64)
		}
		if concurrency+3 >= 10 { // two schedules and the custom resource
			t.Errorf("the queues may run %v invocations", concurrency)
		}
	})
	t.Run("triggers come after the custom resource, and go before it", func(t *testing.T) {
		for _, trigger := range append(tmpl.of(t, "AWS::Events::Rule", 4)[:3], tmpl.of(t, "AWS::Lambda::EventSourceMapping", 2)...) {
			Contains(t, trigger.DependsOn, lifecycleID)
		}
		Contains(t, tmpl[lifecycleID], `"ServiceTimeout":"3600"`)
		Contains(t, tmpl[lifecycleID].DependsOn, "InvokeSelf")
	})
	t.Run("no wildcard action, no partition, and every resource policy names its source", func(t *testing.T) {
		for id, r := range tmpl {
			if strings.Contains(r.String(), "arn:aws:") || strings.Contains(r.String(), "logs:CreateLogGroup") {
				t.Errorf("%s assumes a partition, or could bring a log group back", id)
			}
			var policy struct {
				Statement []struct{ Effect, Action, Principal, Condition any }
			}
			OK(t, json.Unmarshal(asJSON(r.Properties["PolicyDocument"]), &policy))
			for _, s := range policy.Statement {
				// EventBridge cannot publish to a topic under a condition. TestAlarmsAndNotices has that policy whole.
				anySource := s.Principal != nil && !strings.Contains(fmt.Sprint(s.Condition), "aws:SourceArn")
				if s.Effect == "Allow" && (strings.Contains(fmt.Sprint(s.Action), "*") || anySource && !strings.HasPrefix(id, "RestockNoticesPolicy")) {
					t.Errorf("%s allows %+v", id, s)
				}
			}
		}
		for _, permission := range tmpl.of(t, "AWS::Lambda::Permission", 2) {
			Contains(t, permission, "SourceArn")
		}
	})
}

func TestDefaultsAndOptions(t *testing.T) {
	Equal(t, "the bucket by default", templateOf(t, infra.Config{}).of(t, "AWS::S3::Bucket", 1)[0].DeletionPolicy, "Retain")

	tmpl := templateOf(t, infra.Config{Architecture: "x86_64", Layers: infra.Layers{Bucket: "theirs"}, Mirror: infra.Mirror{Schedule: "rate(7 days)"}})
	tmpl.of(t, "AWS::S3::Bucket", 0)
	tmpl.of(t, "AWS::CloudWatch::Alarm", 7) // CloudWatch cannot look back a fortnight
	Contains(t, tmpl.of(t, "AWS::Lambda::Function", 3)[0], `"Architectures":["x86_64"]`)

	stack := newStack(t)
	add(t, stack, infra.Props{Key: awskms.NewKey(stack, new("Key"), nil), AlarmTopic: awssns.NewTopic(stack, new("Pager"), nil)})
	tmpl = synth(t, stack)
	Contains(t, tmpl.of(t, "AWS::S3::Bucket", 1)[0], "aws:kms")
	Contains(t, tmpl.of(t, "AWS::IAM::Policy", 4)[1], "kms:Decrypt")
	Contains(t, tmpl.of(t, "AWS::CloudWatch::Alarm", 8)[0], tmpl.of(t, "AWS::SNS::Topic", 2)[0].ID, "Pager")
}

func TestTheTemplateDoesNotGrowWithTheImages(t *testing.T) {
	var many []infra.Image
	for i := range 2000 {
		many = append(many, infra.Image{Source: fmt.Sprint("localhost:5000/app", i)})
	}
	Equal(t, "its size", len(asJSON(templateOf(t, infra.Config{Mirror: infra.Mirror{Images: many}}))), len(asJSON(templateOf(t, infra.Config{}))))
}

func TestTheLongestNameFitsABucket(t *testing.T) {
	name := Must(config.Resolve(infra.Config{Name: strings.Repeat("x", config.MaxName)}, ""))(t).Name
	if bucket := state.WorkBucket(name, "123456789012", strings.Repeat("r", 17)); !regexp.MustCompile(`^[a-z0-9-]{3,63}$`).MatchString(bucket) {
		t.Errorf("%s is not a bucket name", bucket)
	}
}

func TestSynthWarnsOfAnUnknownRuntime(t *testing.T) {
	stack := newStack(t)
	add(t, stack, infra.Props{Config: &infra.Config{Layers: infra.Layers{Defaults: infra.Layer{Runtimes: []string{"python3.31", "ruby3.43"}}}}})
	warnings := assertions.Annotations_FromStack(stack).FindWarning(new("*"), assertions.Match_AnyValue())
	Contains(t, string(asJSON(warnings)), "layers.defaults.runtimes", "python3.13", "ruby3.4\\")
}

func TestCDKNagFindsNothingUnexplained(t *testing.T) {
	findings := func(cfg infra.Config, more func(awscdk.Stack)) []string {
		stack := newStack(t)
		add(t, stack, infra.Props{Config: &cfg})
		more(stack)
		awscdk.Aspects_Of(stack).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
		var all []string
		annotations, anything := assertions.Annotations_FromStack(stack), assertions.Match_AnyValue()
		for _, m := range append(*annotations.FindError(new("*"), anything), *annotations.FindWarning(new("*"), anything)...) {
			all = append(all, string(asJSON(m)))
		}
		return all
	}
	for _, cfg := range []infra.Config{everything, {Layers: infra.Layers{Bucket: "theirs", Prefix: new("")}}} {
		Equal(t, "findings", findings(cfg, func(awscdk.Stack) {}), nil)
	}
	// A wildcard with no reason is still a finding, and fails the synth.
	widen := func(stack awscdk.Stack) {
		role := stack.Node().FindChild(new("Restock")).Node().FindChild(new("ImageMirror")).Node().FindChild(new("Role")).(awsiam.Role)
		role.AddToPolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{Actions: &[]*string{new("s3:GetObject")}, Resources: &[]*string{new("arn:aws:s3:::*")}}))
	}
	Contains(t, panicOf(func() { findings(everything, widen) }), "Validation failed")
}

func TestEmptyOnDestroy(t *testing.T) {
	repository := func(stack awscdk.Stack, policy awscdk.RemovalPolicy) awsecr.IRepository {
		return awsecr.NewRepository(stack, new("Own"), &awsecr.RepositoryProps{RemovalPolicy: policy, LifecycleRules: &[]*awsecr.LifecycleRule{{MaxImageCount: new(5.0)}}})
	}
	stack := newStack(t)
	add(t, stack, infra.Props{}).EmptyOnDestroy(repository(stack, awscdk.RemovalPolicy_DESTROY))
	tmpl := synth(t, stack)
	own := tmpl.of(t, "AWS::ECR::Repository", 1)[0]
	Contains(t, own, `"EmptyOnDelete":true`, "imageCountMoreThan")
	Contains(t, tmpl.of(t, "Custom::Restock", 1)[0], `"HandedOver":[{"Ref":"`+own.ID+`"}]`)

	for _, c := range []struct {
		want, onDestroy string
		repository      func(awscdk.Stack) awsecr.IRepository
	}{
		{"is retained when the stack is deleted", "", func(s awscdk.Stack) awsecr.IRepository { return repository(s, awscdk.RemovalPolicy_RETAIN) }},
		{"mirror.onDestroy is retain", "retain", func(s awscdk.Stack) awsecr.IRepository { return repository(s, awscdk.RemovalPolicy_DESTROY) }},
		{"is not defined in the publisher's stack", "", func(s awscdk.Stack) awsecr.IRepository {
			return awsecr.Repository_FromRepositoryName(s, new("Imported"), new("theirs"))
		}},
		{"is not defined in the publisher's stack", "", func(s awscdk.Stack) awsecr.IRepository {
			return repository(awscdk.NewStack(awscdk.Stage_Of(s), new("other"), nil), awscdk.RemovalPolicy_DESTROY)
		}},
	} {
		stack := newStack(t)
		add(t, stack, infra.Props{Config: &infra.Config{Mirror: infra.Mirror{OnDestroy: c.onDestroy}}}).EmptyOnDestroy(c.repository(stack))
		Contains(t, panicOf(func() { synth(t, stack) }), c.want)
	}
}

// panicOf returns what the CDK throws.
func panicOf(f func()) (thrown any) {
	defer func() { thrown = recover() }()
	f()
	return nil
}

func TestHelpers(t *testing.T) {
	stack := newStack(t)
	publisher := add(t, stack, infra.Props{Config: &everything})
	user := awsiam.NewUser(stack, new("A"), nil)
	publisher.GrantUpload(user)
	publisher.GrantPull(user)
	Contains(t, synth(t, stack).of(t, "AWS::IAM::Policy", 5)[0], "s3:PutObject", "/layers/*", "/builds/my app.zip", "ecr:BatchGetImage",
		`"aws:ResourceTag/restock:name":"restock"`, "/deployment.json")
	Contains(t, *Must(publisher.ImageURI("localhost:5000/app:1"))(t), ".dkr.ecr.", "/mirror/localhost-5000/app:1")
	_, err := publisher.ImageURI("localhost:5000/app:2")
	Contains(t, err, "is not mirrored")
}

func TestBadProps(t *testing.T) {
	stack, file := newStack(t), filepath.Join(t.TempDir(), "restock.yaml")
	OK(t, os.WriteFile(file, []byte("\nname: Bad"), 0o644))
	add(t, stack, infra.Props{})
	for want, props := range map[string]infra.Props{
		`restock.yaml:2: name: "Bad"`:             {ConfigFile: file},
		`mirror.onDestroy: "never"`:               {Config: &infra.Config{Mirror: infra.Mirror{OnDestroy: "never"}}},
		"both ConfigFile and Config":              {ConfigFile: file, Config: &everything},
		`already has a Publisher named "restock"`: {},
		"FunctionsDir is incomplete":              {Config: &infra.Config{Name: "other"}, FunctionsDir: t.TempDir()},
	} {
		_, err := infra.NewPublisher(stack, "Second", props)
		Contains(t, err, want)
	}
}
