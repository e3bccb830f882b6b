package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/jsii-runtime-go"

	"github.com/restock/restock/internal/worker/telemetry"
)

// addNotices sends the sentences of each event about a cause to a topic.
//
// The topic's policy admits EventBridge with no condition: AWS documents that it cannot have one.
// A rule in another account must use a role, which the policy does not admit.
func (p *Publisher) addNotices() {
	p.notices = awssns.NewTopic(p.Construct, new("Notices"), &awssns.TopicProps{EnforceSSL: new(true)})
	// An input transformer pastes a value in unescaped, so a quote or a newline would lose the notice.
	// A path cannot fail. What it delivers is a JSON string, so the sentences arrive between double quotes.
	sentences := awsevents.RuleTargetInput_FromEventPath(new("$.detail.message"))
	rule := awsevents.NewRule(p.Construct, new("NoticeRule"), &awsevents.RuleProps{
		EventPattern: &awsevents.EventPattern{
			Source: jsii.Strings(telemetry.Namespace), DetailType: jsii.Strings(telemetry.ProblemStarted, telemetry.ProblemEnded),
			Detail: &map[string]any{"deployment": []string{p.config.Name}},
		},
		Targets: &[]awsevents.IRuleTarget{awseventstargets.NewSnsTopic(p.notices, &awseventstargets.SnsTopicProps{Message: sentences})},
	})
	// A cause is announced once, so no review may run before its event can be delivered.
	for _, j := range []*job{p.layers, p.mirror} {
		j.mapping.Node().AddDependency(rule, p.notices)
	}
}
