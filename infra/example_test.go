package infra_test

import (
	"log"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecr"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"

	"github.com/restock/restock/infra"
)

func ExampleNewPublisher() {
	app := awscdk.NewApp(nil)
	stack := awscdk.NewStack(app, new("Platform"), nil)
	if _, err := infra.NewPublisher(stack, "Restock", infra.Props{ConfigFile: "restock.yaml"}); err != nil {
		log.Fatal(err)
	}
	app.Synth(nil)
}

func ExampleNewPublisher_typedProps() {
	stack := awscdk.NewStack(awscdk.NewApp(nil), new("Platform"), nil)
	publisher, err := infra.NewPublisher(stack, "Restock", infra.Props{
		Bucket: awss3.Bucket_FromBucketName(stack, new("Artifacts"), new("my-artifacts")),
		Config: &infra.Config{
			Layers: infra.Layers{Named: map[string]infra.Layer{"reports": {Key: "builds/package.zip", Runtimes: []string{"python3.13"}}}},
			Mirror: infra.Mirror{Images: []infra.Image{{Source: "quay.io/prometheus/prometheus", Semver: ">=3.0", Newest: new(3)}}},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	pipeline := awsiam.Role_FromRoleName(stack, new("Pipeline"), new("pipeline"), nil)
	publisher.GrantUpload(pipeline)
	publisher.GrantPull(pipeline)
}

func ExamplePublisher_EmptyOnDestroy() {
	stack := awscdk.NewStack(awscdk.NewApp(nil), new("Preview"), nil)
	publisher, err := infra.NewPublisher(stack, "Restock", infra.Props{})
	if err != nil {
		log.Fatal(err)
	}
	publisher.EmptyOnDestroy(awsecr.NewRepository(stack, new("Builds"), &awsecr.RepositoryProps{RemovalPolicy: awscdk.RemovalPolicy_DESTROY}))
}

func ExamplePublisher_CurrentLayer() {
	app := awscdk.NewApp(nil)
	publisher, err := infra.NewPublisher(awscdk.NewStack(app, new("Platform"), nil), "Restock", infra.Props{})
	if err != nil {
		log.Fatal(err)
	}
	service := awscdk.NewStack(app, new("Service"), nil)
	awslambda.NewFunction(service, new("Render"), &awslambda.FunctionProps{
		Runtime: awslambda.Runtime_PYTHON_3_13(), Handler: new("app.handler"), Code: awslambda.Code_FromAsset(new("render"), nil),
		Layers: &[]awslambda.ILayerVersion{publisher.CurrentLayer(service, "Fonts", "fonts")},
	})
}
