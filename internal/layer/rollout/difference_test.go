package rollout

import (
	"reflect"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
)

func TestDifferences(t *testing.T) {
	l := Layer{Name: "a", Owner: "123456789012"}
	layers := func(versions ...string) configuration {
		var f configuration
		for _, version := range versions {
			f.Layers = append(f.Layers, types.Layer{Arn: new("arn:aws:lambda:us-east-1:123456789012:layer:" + version)})
		}
		return f
	}
	vpc := func(subnets ...string) configuration {
		return configuration{VpcConfig: &types.VpcConfigResponse{SubnetIds: subnets}}
	}
	environment := func(e types.EnvironmentResponse) configuration { return configuration{Environment: &e} }
	blank := environment(types.EnvironmentResponse{Variables: map[string]string{"A": ""}})
	unread := environment(types.EnvironmentResponse{Error: &types.EnvironmentError{}})
	for name, c := range map[string]struct {
		a, b configuration
		want []string
	}{
		"this layer's version":    {a: layers("a:1", "b:1"), b: layers("a:2", "b:1")},
		"another layer's version": {a: layers("a:1", "b:1"), b: layers("a:1", "b:2"), want: []string{"Layers"}},
		"the order of layers":     {a: layers("a:1", "b:1"), b: layers("b:1", "a:1"), want: []string{"Layers"}},
		"the code":                {a: configuration{CodeSha256: new("x")}, want: []string{"CodeSha256"}},
		"a rarely used setting":   {a: configuration{DurableConfig: &types.DurableConfig{}}, want: []string{"DurableConfig"}},
		"the order of subnets":    {a: vpc("x", "y"), b: vpc("y", "x")},
		"other subnets":           {a: vpc("x"), b: vpc("y"), want: []string{"VpcConfig"}},
		"an empty VPC":            {a: vpc()},
		"an empty environment":    {a: environment(types.EnvironmentResponse{})},
		"an empty variable":       {a: blank, want: []string{"Environment"}},
		"two unread environments": {a: unread, b: unread, want: []string{"Environment"}},
	} {
		if got := l.differences(&c.a, &c.b); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestIgnoredFieldsExist(t *testing.T) {
	for _, name := range ignoredFields {
		if _, found := reflect.TypeFor[configuration]().FieldByName(name); !found {
			t.Errorf("the SDK has no field %s", name)
		}
	}
}
