// App is restock's own CDK app: one stack, from restock.yaml.
//
// Another file is named with `cdk deploy -c config=FILE`.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/restock/restock/infra"
)

func main() {
	if err := synth(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

func synth() error {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	file, ok := app.Node().TryGetContext(new("config")).(string)
	if !ok {
		file = "restock.yaml"
	}
	name, err := infra.ConfigName(file)
	if err != nil {
		return err
	}
	stack := awscdk.NewStack(app, &name, &awscdk.StackProps{Description: new("restock: Lambda layers from zips, and images mirrored into ECR")})
	publisher, err := infra.NewPublisher(stack, "Restock", infra.Props{ConfigFile: file, FunctionsDir: prebuilt()})
	if err != nil {
		return err
	}
	awscdk.NewCfnOutput(stack, new("Bucket"), &awscdk.CfnOutputProps{Value: publisher.Bucket().BucketName(), Description: new("Drop zips here")})
	awscdk.NewCfnOutput(stack, new("AlarmTopic"), &awscdk.CfnOutputProps{Value: publisher.AlarmTopic().TopicArn(), Description: new("Subscribe to this")})
	awscdk.NewCfnOutput(stack, new("NoticeTopic"), &awscdk.CfnOutputProps{
		Value: publisher.NoticeTopic().TopicArn(), Description: new("Subscribe to this to be told what broke, and when it has ended"),
	})
	app.Synth(nil)
	return nil
}

// prebuilt returns the functions that a release archive has beside this program, or "".
func prebuilt() string {
	self, _ := os.Executable() // if it is not known, there is no such folder
	self, _ = filepath.EvalSymlinks(self)
	dir := filepath.Join(filepath.Dir(self), "functions")
	if _, err := os.Stat(filepath.Join(dir, "arm64")); err != nil {
		return ""
	}
	return dir
}
