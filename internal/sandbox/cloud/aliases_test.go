package cloud_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/restock/restock/internal/sandbox/cloud"
	. "github.com/restock/restock/internal/test/testbed"
)

func TestPublishesAndAliasUpdatesAreGuarded(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		ctx, client, name, live := t.Context(), w.Lambda(Home), new("f"), new("live")
		w.CreateFunction(Home, "f", "python3.13")
		_, err := client.PublishVersion(ctx, &lambda.PublishVersionInput{FunctionName: name, CodeSha256: new("other")})
		Contains(t, err, "InvalidParameterValueException")
		revision := w.Function(Home, "f").RevisionId
		Equal(t, "two publishes of one $LATEST", []string{w.PublishFunction(Home, "f"), w.PublishFunction(Home, "f")}, []string{"1", "1"})
		_, err = client.PublishVersion(ctx, &lambda.PublishVersionInput{FunctionName: name, RevisionId: revision})
		Contains(t, err, "PreconditionFailedException")

		w.SetConsumer(Home, "f:2")
		w.SetConsumer(Home, "f:3")
		w.CreateAlias(Home, "f", "live", "1", map[string]float64{"2": 0.5})
		before := Must(client.GetAlias(ctx, &lambda.GetAliasInput{FunctionName: name, Name: live}))(t)
		update := &lambda.UpdateAliasInput{FunctionName: name, Name: live, FunctionVersion: new("3"), RevisionId: before.RevisionId}
		Equal(t, "the weights", Must(client.UpdateAlias(ctx, update))(t).RoutingConfig.AdditionalVersionWeights, map[string]float64{"2": 0.5})
		for code, in := range map[string]*lambda.UpdateAliasInput{
			"PreconditionFailedException": update,
			"Function not found":          {FunctionName: name, Name: live, FunctionVersion: new("9")},
			"Alias not found":             {FunctionName: name, Name: new("beta")},
			"already included":            {FunctionName: name, Name: live, FunctionVersion: new("2")},
		} {
			_, err := client.UpdateAlias(ctx, in)
			Contains(t, err, code)
		}
	})
}

func TestTagsBelongToAFunctionsFullARN(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		ctx, client, arn := t.Context(), w.Lambda(Home), cloud.ARN("lambda", Home, "function:f")
		w.CreateFunction(Home, "f", "python3.13")
		tags := map[string]string{"env": "dev", "team": "a"}
		for resource, code := range map[string]string{"f": "ValidationException", arn + ":1": "InvalidParameterValue", arn + "x": "NotFound"} {
			_, err := client.TagResource(ctx, &lambda.TagResourceInput{Resource: &resource, Tags: tags})
			Contains(t, err, code)
		}
		Must(client.TagResource(ctx, &lambda.TagResourceInput{Resource: &arn, Tags: tags}))(t)
		Must(client.UntagResource(ctx, &lambda.UntagResourceInput{Resource: &arn, TagKeys: []string{"team"}}))(t)
		Equal(t, "the tags", Must(client.ListTags(ctx, &lambda.ListTagsInput{Resource: &arn}))(t).Tags, map[string]string{"env": "dev"})
	})
}
