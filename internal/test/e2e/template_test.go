package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecr"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"

	"github.com/restock/restock/infra"
	"github.com/restock/restock/internal/sandbox"
	"github.com/restock/restock/internal/sandbox/cloud"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/worker"
)

type template struct {
	Resources map[string]struct {
		Type       string
		Properties map[string]any
	}
}

// synthesize returns the real template for a configuration. Only the functions' code is a dummy.
func synthesize(t *testing.T, yaml string, handedOver ...string) *template {
	t.Helper()
	dir := DummyFunctions(t, t.TempDir())
	OK(t, os.WriteFile(filepath.Join(dir, "restock.yaml"), []byte(yaml), 0o644))
	var cdk struct{ Context map[string]any }
	OK(t, json.Unmarshal(Must(os.ReadFile("../../../cdk.json"))(t), &cdk))

	app := awscdk.NewApp(&awscdk.AppProps{Outdir: new(filepath.Join(dir, "out")), Context: &cdk.Context})
	stack := awscdk.NewStack(app, new("restock"), nil)
	publisher := Must(infra.NewPublisher(stack, "Restock", infra.Props{ConfigFile: filepath.Join(dir, "restock.yaml"), FunctionsDir: dir}))(t)
	for _, name := range handedOver {
		publisher.EmptyOnDestroy(awsecr.NewRepository(stack, new("Own"+name), &awsecr.RepositoryProps{RepositoryName: &name, RemovalPolicy: awscdk.RemovalPolicy_DESTROY}))
	}
	publisher.GrantRequest(awsiam.NewRole(stack, new(pipeline), &awsiam.RoleProps{AssumedBy: awsiam.NewAccountRootPrincipal()}))
	app.Synth(nil)
	// The sandbox names the configuration by a plainer hash than the CDK's.
	asset := Must(filepath.Glob(filepath.Join(dir, "out", "asset.*.restock-*")))(t)[0]
	hash := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(asset), "asset."), filepath.Ext(asset))
	text := strings.ReplaceAll(string(Must(os.ReadFile(filepath.Join(dir, "out", "restock.template.json")))(t)),
		hash, fmt.Sprintf("%x", sha256.Sum256(Must(os.ReadFile(asset))(t))))
	var out template
	OK(t, json.Unmarshal([]byte(text), &out))
	return &out
}

// specOf returns the function that a logical ID belongs to.
func specOf(logicalID string) (worker.Spec, bool) {
	for _, spec := range worker.All {
		if strings.Contains(strings.ToLower(logicalID), strings.ReplaceAll(spec.Name, "-", "")) {
			return spec, true
		}
	}
	return worker.Spec{}, false
}

// resolver does what CloudFormation does with intrinsic functions, with the sandbox's names.
type resolver struct {
	*template
	w     *World
	stack *sandbox.Stack
}

func (r resolver) resolve(v any) any {
	switch v := v.(type) {
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = r.resolve(item)
		}
		return out
	case map[string]any:
		switch {
		case v["Ref"] != nil:
			ref, _ := r.names(v["Ref"].(string))
			return ref
		case v["Fn::GetAtt"] != nil:
			_, arn := r.names(v["Fn::GetAtt"].([]any)[0].(string))
			return arn
		case v["Fn::Sub"] == "cdk-hnb659fds-assets-${AWS::AccountId}-${AWS::Region}":
			return "cdk-assets"
		case v["Fn::Join"] != nil:
			return strings.Join(stringsOf(r.resolve(v["Fn::Join"].([]any)[1])), "")
		}
		out := map[string]any{}
		for key, value := range v {
			out[key] = r.resolve(value)
		}
		return out
	}
	return v
}

func (r resolver) names(id string) (ref, arn string) {
	region, partition := r.w.Region, cloud.Partition(r.w.Region)
	suffix := map[bool]string{true: "amazonaws.com.cn", false: "amazonaws.com"}[partition == "aws-cn"]
	if pseudo, ok := map[string]string{"AWS::Region": region, "AWS::AccountId": cloud.Account, "AWS::Partition": partition, "AWS::URLSuffix": suffix}[id]; ok {
		return pseudo, ""
	}
	spec, _ := specOf(id)
	switch resource, name := r.Resources[id], r.stack.FunctionName(spec); resource.Type {
	case "AWS::S3::Bucket":
		return r.stack.OwnBucket(), "arn:" + partition + ":s3:::" + r.stack.OwnBucket()
	case "AWS::Lambda::Function":
		return name, cloud.ARN("lambda", region, "function:"+name)
	case "AWS::SQS::Queue":
		if strings.Contains(id, "DeadLetters") {
			name += "-dead"
		}
		return r.w.URL() + "/" + cloud.Account + "/" + name, cloud.ARN("sqs", region, name)
	case "AWS::ECR::Repository":
		name := resource.Properties["RepositoryName"].(string)
		return name, cloud.ARN("ecr", region, "repository/"+name)
	}
	return id, id // nothing in the sandbox
}

func stringsOf(v any) []string {
	items, ok := v.([]any)
	if !ok {
		items = []any{v}
	}
	var out []string
	for _, item := range items {
		out = append(out, fmt.Sprint(item))
	}
	return out
}

func convert[T any](t TB, v any) (out T) {
	t.Helper()
	OK(t, json.Unmarshal(Must(json.Marshal(v))(t), &out))
	return out
}
