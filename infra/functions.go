package infra

import (
	"cmp"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/restock/restock/internal/stack"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/telemetry"
)

// lambdaFunction is a function with its own role and log group, under one construct.
type lambdaFunction struct {
	awslambda.Function
	scope constructs.Construct
	spec  worker.Spec
	role  *role
}

// job is a function that works from a queue.
type job struct {
	*lambdaFunction
	name               string
	queue, deadLetters awssqs.Queue
	mapping            awslambda.EventSourceMapping
}

func seconds(d time.Duration) awscdk.Duration { return awscdk.Duration_Seconds(new(d.Seconds())) }

func (p *Publisher) addFunctions() {
	p.layers = p.addJob("LayerPublisher", telemetry.LayersJob, worker.LayerPublisher,
		// Room for two zips at a time, each with its repaired copy.
		awslambda.FunctionProps{EphemeralStorageSize: awscdk.Size_Mebibytes(new(1536.0))})
	p.cleaner = p.addFunction(constructs.NewConstruct(p.Construct, new("StackLifecycle")), worker.StackLifecycle, awslambda.FunctionProps{})
	p.mirror = p.addJob("ImageMirror", telemetry.MirrorJob, worker.ImageMirror.Configured(p.config), awslambda.FunctionProps{})
	p.joinNetwork(p.mirror.lambdaFunction)
	p.mirror.addRequestAlias()
	p.cleaner.addRequestAlias()

	for _, f := range []*lambdaFunction{p.layers.lambdaFunction, p.mirror.lambdaFunction, p.cleaner} {
		for _, grant := range p.plan.Grants(f.spec) {
			f.role.allow(grant)
		}
	}
}

func (p *Publisher) addJob(id, name string, spec worker.Spec, props awslambda.FunctionProps) *job {
	j, scope := &job{name: name}, constructs.NewConstruct(p.Construct, &id)
	j.deadLetters = awssqs.NewQueue(scope, new("DeadLetters"), &awssqs.QueueProps{
		Encryption: awssqs.QueueEncryption_SQS_MANAGED, EnforceSSL: new(true), RetentionPeriod: seconds(14 * 24 * time.Hour),
	})
	j.queue = awssqs.NewQueue(scope, new("Queue"), &awssqs.QueueProps{
		Encryption: awssqs.QueueEncryption_SQS_MANAGED, EnforceSSL: new(true), VisibilityTimeout: seconds(spec.Visibility()),
		DeadLetterQueue: &awssqs.DeadLetterQueue{Queue: j.deadLetters, MaxReceiveCount: new(float64(worker.MaxReceives))},
	})
	names := p.plan.Function(spec)
	names.QueueURL, names.QueueARN = *j.queue.QueueUrl(), *j.queue.QueueArn()
	names.DeadLetterURL, names.DeadLetterARN = *j.deadLetters.QueueUrl(), *j.deadLetters.QueueArn()
	// The function bounds its own hops. Lambda would cut a long copy off at 16.
	props.RecursiveLoop, props.DeadLetterQueue = awslambda.RecursiveLoop_ALLOW, j.deadLetters
	j.lambdaFunction = p.addFunction(scope, spec, props)
	return j
}

func (p *Publisher) addFunction(scope constructs.Construct, spec worker.Spec, props awslambda.FunctionProps) *lambdaFunction {
	logs := awslogs.NewLogGroup(scope, new("Logs"), &awslogs.LogGroupProps{
		Retention: cmp.Or(p.props.LogRetention, awslogs.RetentionDays_ONE_MONTH), RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
	})
	r := &role{Role: awsiam.NewRole(scope, new("Role"), &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil)})}
	r.allow(stack.WriteLogs(*logs.LogGroupArn()))

	environment := map[string]*string{}
	for name, value := range p.plan.Environment(spec) {
		environment[name] = &value
	}
	props.Description = new("restock " + spec.Name + " for " + p.config.Name)
	props.Runtime, props.Handler = awslambda.Runtime_PROVIDED_AL2023(), new("bootstrap")
	props.Code = awslambda.Code_FromAsset(new(p.codeDir(spec)), nil)
	if props.Architecture = awslambda.Architecture_ARM_64(); p.config.Architecture == "x86_64" {
		props.Architecture = awslambda.Architecture_X86_64()
	}
	props.Timeout, props.MemorySize = seconds(spec.Timeout), new(float64(spec.MemoryMiB))
	props.Role, props.LogGroup, props.Environment = r.Role, logs, &environment
	function := awslambda.NewFunction(scope, new("Function"), &props)
	names := p.plan.Function(spec)
	names.Name, names.ARN = *function.FunctionName(), *function.FunctionArn()
	return &lambdaFunction{function, scope, spec, r}
}
