package infra_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/assertions"

	"github.com/restock/restock/infra"
	"github.com/restock/restock/internal/cli"
	"github.com/restock/restock/internal/stack/released"
	. "github.com/restock/restock/internal/test/testbed"
)

type object = map[string]any

var releasedTemplate = sync.OnceValues(func() ([]byte, error) { return released.Template("../cdk.json") })

// ask runs `restock terraform` as the module does.
func ask(t *testing.T, query map[string]string) (result map[string]string, stderr string, code int) {
	module := filepath.Dir(writeFile(t, "template.json", string(Must(releasedTemplate())(t))))
	full := map[string]string{"region": "us-east-1", "module_dir": module}
	maps.Copy(full, query)
	var out, errOut bytes.Buffer
	if code = cli.Run(t.Context(), []string{"terraform"}, bytes.NewReader(asJSON(full)), &out, &errOut); code == 0 {
		OK(t, json.Unmarshal(out.Bytes(), &result))
	}
	return result, errOut.String(), code
}

func decode(t *testing.T, data []byte) (out object) {
	OK(t, json.Unmarshal(data, &out))
	return out
}

func TestTerraformGetsTheStackOfTheCDK(t *testing.T) {
	for name, cfg := range spread(t) {
		t.Run(name, func(t *testing.T) {
			file := writeFile(t, "restock.yaml", string(asJSON(cfg)))
			result, stderr, _ := ask(t, map[string]string{"config_file": file})
			if result == nil {
				t.Fatal(stderr)
			}
			stack := newStack(t)
			add(t, stack, infra.Props{ConfigFile: file})
			want := deploy(t, decode(t, asJSON(assertions.Template_FromStack(stack, nil).ToJSON())), map[string]string{})
			parameters := want.assets()
			got := deploy(t, decode(t, []byte(result["template"])), parameters)

			asset := Must(os.ReadFile(filepath.Join(*awscdk.Stage_Of(stack).Outdir(), "asset."+parameters["ConfigKey"])))(t)
			Equal(t, "the configuration", decode(t, []byte(result["config"])), decode(t, asset))
			Equal(t, "its extension", filepath.Ext(result["config_name"]), filepath.Ext(parameters["ConfigKey"]))
			if strings.ContainsFunc(result["config"]+result["template"], func(r rune) bool { return r > unicode.MaxASCII }) {
				t.Error("the result has text that Terraform could normalize")
			}

			Equal(t, "managed policies are needed", got.checkPolicies() > 0, name == "crowded")
			sameSet(t, "permission", got.takePermissions(), want.takePermissions())
			sameSet(t, "resource", got.lines(), want.lines())
		})
	}
}

func sameSet(t *testing.T, what string, terraform, cdk map[string]bool) {
	t.Helper()
	if len(cdk) == 0 {
		t.Errorf("the CDK has no %s", what)
	}
	for item := range terraform {
		if !cdk[item] {
			t.Errorf("only Terraform has the %s %s", what, item)
		}
	}
	for item := range cdk {
		if !terraform[item] {
			t.Errorf("only the CDK has the %s %s", what, item)
		}
	}
}

// deployed is a template whose intrinsic functions are resolved.
type deployed struct {
	t         *testing.T
	resources map[string]object
	outputs   object
}

func deploy(t *testing.T, tmpl object, parameters map[string]string) deployed {
	names := map[string]string{
		"AWS::Partition": "aws", "AWS::Region": "us-east-1", "AWS::AccountId": "123456789012", "AWS::URLSuffix": "amazonaws.com",
	}
	for name := range tmpl["Parameters"].(object) {
		names[name] = parameters[name]
	}
	for id := range tmpl["Resources"].(object) {
		names[id] = fmt.Sprintf("<%-130s>", id) // as long as an ARN, for the size of policies
	}
	d := deployed{t: t, resources: map[string]object{}}
	for id, r := range tmpl["Resources"].(object) {
		d.resources[id] = object{"Properties": object{}} // a resource may have none
		maps.Copy(d.resources[id], resolve(t, r, names).(object))
	}
	d.outputs, _ = resolve(t, tmpl["Outputs"], names).(object)
	return d
}

func resolve(t *testing.T, value any, names map[string]string) any {
	lookUp := func(name any) string {
		found, ok := names[name.(string)]
		if !ok {
			t.Errorf("the template refers to %s, and does not have it", name)
		}
		return found
	}
	switch v := value.(type) {
	case []any:
		for i := range v {
			v[i] = resolve(t, v[i], names)
		}
	case object:
		for key := range v {
			v[key] = resolve(t, v[key], names)
		}
		switch {
		case v["Ref"] != nil:
			return lookUp(v["Ref"])
		case v["Fn::GetAtt"] != nil:
			parts := listOf(v["Fn::GetAtt"])
			return lookUp(parts[0]) + parts[1]
		case v["Fn::Join"] != nil:
			parts := v["Fn::Join"].([]any)
			return strings.Join(listOf(parts[1]), parts[0].(string))
		case v["Fn::Sub"] != nil:
			return os.Expand(v["Fn::Sub"].(string), func(name string) string { return lookUp(name) })
		}
	}
	return value
}

func listOf(value any) (all []string) {
	if one, ok := value.(string); ok {
		return []string{one}
	}
	items, _ := value.([]any)
	for _, item := range items {
		all = append(all, item.(string))
	}
	return all
}

// assets returns where the CDK has put its assets, as the parameters of Terraform's template.
func (d deployed) assets() map[string]string {
	parameters := map[string]string{}
	for id, r := range d.resources {
		switch properties := r["Properties"].(object); r["Type"] {
		case "AWS::Lambda::Function":
			function, _, _ := strings.Cut(strings.TrimPrefix(id, "Restock"), "Function")
			code := properties["Code"].(object)
			parameters["ArtifactsBucket"], parameters[function+"Key"] = code["S3Bucket"].(string), code["S3Key"].(string)
		case "Custom::Restock":
			parameters["ConfigKey"] = filepath.Base(properties["Config"].(string))
		}
	}
	return parameters
}

const inlinePolicy, managedPolicy = "AWS::IAM::Policy", "AWS::IAM::ManagedPolicy"

// checkPolicies applies IAM's limits, and returns the number of managed policies.
func (d deployed) checkPolicies() (managed int) {
	inline := map[string]int{}
	for id, r := range d.resources {
		properties := r["Properties"].(object)
		// encoding/json would count six characters for each bracket of a name.
		size := len(strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(string(asJSON(properties["PolicyDocument"]))))
		switch r["Type"] {
		case inlinePolicy:
			inline[listOf(properties["Roles"])[0]] += size
		case managedPolicy:
			managed++
			Equal(d.t, id+" fits", size <= 6144, true)
			awaited := false
			for _, function := range d.resources {
				role, _ := function["Properties"].(object)["Role"].(string)
				awaited = awaited || role == listOf(properties["Roles"])[0]+"Arn" && slices.Contains(listOf(function["DependsOn"]), id)
			}
			Equal(d.t, "its function waits for "+id, awaited, true)
		}
	}
	for role, size := range inline {
		Equal(d.t, "the inline policies of "+role+" fit", size <= 10240, true)
	}
	return managed
}

// takePermissions removes the roles' statements and managed policies. It returns each action on each resource.
func (d deployed) takePermissions() map[string]bool {
	permissions := map[string]bool{}
	for id, r := range d.resources {
		if r["Type"] != inlinePolicy && r["Type"] != managedPolicy {
			continue
		}
		properties := r["Properties"].(object)
		document := properties["PolicyDocument"].(object)
		for _, item := range document["Statement"].([]any) {
			statement := item.(object)
			actions, resources := listOf(statement["Action"]), listOf(statement["Resource"])
			delete(statement, "Action")
			delete(statement, "Resource")
			for _, action := range actions {
				for _, resource := range resources {
					permissions[fmt.Sprint(properties["Roles"], " ", action, " ", resource, " ", string(asJSON(statement)))] = true
				}
			}
		}
		delete(document, "Statement")
		if r["Type"] == managedPolicy {
			delete(d.resources, id)
		}
	}
	return permissions
}

// lines returns each resource as JSON, less its notes for cdk-nag.
func (d deployed) lines() map[string]bool {
	lines := map[string]bool{}
	for id, r := range d.resources {
		delete(r, "Metadata")
		dependencies := slices.DeleteFunc(listOf(r["DependsOn"]), func(id string) bool { return strings.Contains(id, "OverflowPolicy") })
		r["DependsOn"] = slices.Sorted(slices.Values(dependencies))
		lines[id+" "+string(asJSON(r))] = true
	}
	return lines
}

func TestTheTerraformCommand(t *testing.T) {
	t.Run("answers alike for text and for a file, wherever they are", func(t *testing.T) {
		const yaml = "name: team-a\narchitecture: x86_64\nlayers: {bucket: our-zips}\nmirror: {schedule: rate(9 days), lists: [images.txt]}\n"
		list := func() string { return filepath.Dir(writeFile(t, "images.txt", "up.test/app:1\n")) }
		file := filepath.Join(list(), "restock.yaml")
		OK(t, os.WriteFile(file, []byte(yaml), 0o644))
		result, _, _ := ask(t, map[string]string{"config_file": file})
		fromText, _, _ := ask(t, map[string]string{"config": "\ufeff" + strings.ReplaceAll(yaml, "\n", "\r\n"), "base_dir": list()})
		Equal(t, "the answer", fromText, result)
		Equal(t, "name and architecture", result["name"]+" "+result["architecture"], "team-a x86_64")
		Equal(t, "the hash", result["template_hash"], fmt.Sprintf("%x", sha256.Sum256([]byte(result["template"]))))
		Equal(t, "the object's name", result["config_name"], fmt.Sprintf("%x.restock-team-a", sha256.Sum256([]byte(result["config"]))))
		Contains(t, result["warnings"], "image-mirror has no alarm for silence")
		outputs := deploy(t, decode(t, []byte(result["template"])), nil).outputs
		for name, want := range map[string]string{
			"Bucket": "our-zips", "Registry": "123456789012.dkr.ecr.us-east-1.amazonaws.com", "ParameterPrefix": "/team-a/layers/",
			"AlarmTopic": "RestockAlarms", "NoticeTopic": "RestockNotices",
			"LayerFunction": "RestockLayerPublisherFunction", "MirrorFunction": "RestockImageMirrorFunction",
		} {
			Contains(t, fmt.Sprint(outputs[name]), want)
		}
	})
	moduleWith := func(text string) string { return filepath.Dir(writeFile(t, "template.json", text)) }
	for _, c := range []struct {
		query map[string]string
		code  int
		says  string
	}{
		{query: map[string]string{"config_file": writeFile(t, "bad.yaml", "name: a\nlayer: {}\n")}, code: 2, says: "bad.yaml:2"},
		{query: map[string]string{"config": "name: a\nlayer: {}\n"}, code: 2, says: "<config>:2"},
		{query: map[string]string{"config": "name: a", "config_file": "restock.yaml"}, code: 2, says: "keep one"},
		{query: map[string]string{"config": "mirror: {regions: [cn-north-1]}"}, code: 2, says: "another partition"},
		{query: map[string]string{"config": "mirror: {network: {subnets: ['${Token[a]}'], securityGroups: [sg-1]}}"}, code: 2, says: "CDK token"},
		{query: map[string]string{"region": ""}, code: 2, says: "module_dir and region"},
		{query: map[string]string{"module_dir": t.TempDir()}, code: 1, says: "one release archive"},
		{query: map[string]string{"module_dir": moduleWith("{}")}, code: 1, says: "not the template of this release"},
		{query: map[string]string{"module_dir": moduleWith(`{"Description": "name-placeholder"}`)}, code: 1, says: "no resource Zips"},
	} {
		t.Run(c.says, func(t *testing.T) {
			_, stderr, code := ask(t, c.query)
			Equal(t, "the exit code", code, c.code)
			Contains(t, stderr, c.says)
		})
	}
}
