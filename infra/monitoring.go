package infra

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"

	"github.com/restock/restock/internal/stack"
	"github.com/restock/restock/internal/worker/telemetry"
)

func (p *Publisher) addMonitoring() {
	if p.topic = p.props.AlarmTopic; p.topic == nil {
		p.topic = awssns.NewTopic(p.Construct, new("Alarms"), &awssns.TopicProps{EnforceSSL: new(true)})
		fromAlarms := statement(stack.Grant{Actions: "sns:Publish", On: []string{*p.topic.TopicArn()}, When: stack.Conditions{
			"ArnLike": map[string]string{"aws:SourceArn": p.plan.ARN("cloudwatch", "alarm:*")},
		}})
		fromAlarms.AddPrincipals(awsiam.NewServicePrincipal(new("cloudwatch.amazonaws.com"), nil))
		p.topic.AddToResourcePolicy(fromAlarms)
	}
	// Dashboards' names are global.
	dashboard := awscloudwatch.NewDashboard(p.Construct, new("Dashboard"), &awscloudwatch.DashboardProps{
		DashboardName: new("restock-" + p.config.Name + "-" + *p.stack.Region()),
	})
	for _, j := range []*job{p.layers, p.mirror} {
		alarms := p.addAlarms(j)
		graph := func(title string, metrics ...awscloudwatch.IMetric) awscloudwatch.IWidget {
			return awscloudwatch.NewGraphWidget(&awscloudwatch.GraphWidgetProps{Title: new(j.name + ": " + title), Left: &metrics})
		}
		hourly := func(name string) awscloudwatch.IMetric { return p.metric(j, name, "Sum", time.Hour) }
		dashboard.AddWidgets(
			awscloudwatch.NewAlarmStatusWidget(&awscloudwatch.AlarmStatusWidgetProps{Title: new(j.name + ": alarms"), Alarms: &alarms, Height: new(6.0)}),
			graph("work", hourly(telemetry.Finished), hourly(telemetry.Changed), hourly(telemetry.Failed), p.causes(j)),
			graph("queues", j.queue.MetricApproximateNumberOfMessagesVisible(nil), j.deadLetterCount()),
			graph("duration", j.MetricDuration(&awscloudwatch.MetricOptions{Statistic: new("Maximum")})),
		)
	}
}

func (p *Publisher) metric(j *job, name, statistic string, period time.Duration) awscloudwatch.IMetric {
	return awscloudwatch.NewMetric(&awscloudwatch.MetricProps{
		Namespace: new(telemetry.Namespace), MetricName: &name, Statistic: &statistic, Period: seconds(period),
		DimensionsMap: &map[string]*string{telemetry.DeploymentDimension: &p.config.Name, telemetry.JobDimension: &j.name},
	})
}
