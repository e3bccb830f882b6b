package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"

	"github.com/restock/restock/internal/worker"
)

// addTriggers makes each trigger depend on the custom resource: nothing runs
// before the repositories exist, or starts once a destroy has begun.
func (p *Publisher) addTriggers() {
	for _, j := range []*job{p.layers, p.mirror} {
		j.mapping = awslambda.NewEventSourceMapping(j.scope, new("Mapping"), &awslambda.EventSourceMappingProps{
			Target: j.Function, EventSourceArn: j.queue.QueueArn(), ReportBatchItemFailures: new(true),
			BatchSize: new(float64(worker.BatchSize)), MaxConcurrency: new(float64(j.spec.Workers)),
		})
		j.mapping.Node().AddDependency(p.resource)
		awsevents.NewRule(j.scope, new("Schedule"), &awsevents.RuleProps{
			Schedule: awsevents.Schedule_Expression(new(p.plan.Schedule(j.spec))),
			Targets:  &[]awsevents.IRuleTarget{awseventstargets.NewLambdaFunction(j.Function, &awseventstargets.LambdaFunctionProps{DeadLetterQueue: j.deadLetters})},
		}).Node().AddDependency(p.resource)
	}

	detail := p.plan.UploadDetail()
	awsevents.NewRule(p.layers.scope, new("Uploads"), &awsevents.RuleProps{
		// Deleting an object's newest version changes its content, with no other event.
		EventPattern: &awsevents.EventPattern{Source: jsii.Strings("aws.s3"), DetailType: jsii.Strings("Object Created", "Object Deleted"), Detail: &detail},
		Targets:      &[]awsevents.IRuleTarget{awseventstargets.NewSqsQueue(p.layers.queue, &awseventstargets.SqsQueueProps{DeadLetterQueue: p.layers.deadLetters})},
	}).Node().AddDependency(p.resource)
}
