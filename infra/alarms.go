package infra

import (
	"fmt"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatchactions"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawscloudwatch"

	"github.com/restock/restock/internal/worker/telemetry"
)

// What each alarm means, what to do, and when it returns to OK.
const (
	failureMeans = "some work is failing or was refused, and what was published before is still served. " +
		"`restock status` and the notice topic name the cause and its fix. This returns to OK when the last cause has ended."
	furtherMeans = "another cause of failure began while the failure alarm was already raised. " +
		"`restock status` and the notice topic name it. This returns to OK when none has begun for some minutes."
	deadLetterMeans = "work was given up after several tries, and waits in the dead-letter queue. " +
		"Fix what `restock status` names, or else read the function's log. " +
		"The work is tried again after each sweep, and this returns to OK when all of it has succeeded. " +
		"A command, such as a rollback, is never repeated, nor is a message that this version cannot read. " +
		"The log quotes each: run it again if it is still wanted, and delete it from the queue."
	silenceMeans = "no run has finished in two periods of the schedule, so changes may be missed. " +
		"Run `restock status`, read the function's log, and check that its schedule and its queue's trigger are enabled. " +
		"This returns to OK when a run finishes."
)

func (p *Publisher) addAlarms(j *job) []interfacesawscloudwatch.IAlarmRef {
	var alarms []interfacesawscloudwatch.IAlarmRef
	add := func(id, means string, props awscloudwatch.AlarmProps) awscloudwatch.Alarm {
		props.AlarmDescription = new(fmt.Sprintf("restock %s, %s: %s", p.config.Name, j.name, means))
		props.Threshold = new(1.0)
		alarm := awscloudwatch.NewAlarm(j.scope, &id, &props)
		alarm.AddAlarmAction(awscloudwatchactions.NewSnsAction(p.topic))
		alarms = append(alarms, alarm)
		return alarm
	}
	// Reviews can be hours apart, so the alarm keeps its state between their data points.
	add("FailureAlarm", failureMeans, awscloudwatch.AlarmProps{
		Metric: p.causes(j), EvaluationPeriods: new(1.0), TreatMissingData: awscloudwatch.TreatMissingData_IGNORE,
	})
	// An alarm tells only of a change of state, so without this one a cause that lasts would hide every later one.
	add("FurtherFailureAlarm", furtherMeans, awscloudwatch.AlarmProps{
		Metric:            p.metric(j, telemetry.FurtherCauses, "Sum", 5*time.Minute),
		EvaluationPeriods: new(1.0), TreatMissingData: awscloudwatch.TreatMissingData_NOT_BREACHING,
	})
	// A review hides the letters while it retries them, for 15 minutes at most. So only 20 with none end the alarm.
	// SQS stops reporting on a queue that has been empty and unused for six hours.
	add("DeadLetterAlarm", deadLetterMeans, awscloudwatch.AlarmProps{
		Metric: j.deadLetterCount(), EvaluationPeriods: new(4.0), DatapointsToAlarm: new(1.0),
		TreatMissingData: awscloudwatch.TreatMissingData_NOT_BREACHING,
	})

	silence := p.plan.Silence(j.spec)
	if silence.Warning != "" {
		awscdk.Annotations_Of(j.scope).AddWarningV2(new("restock:noSilenceAlarm"), &silence.Warning, nil)
		return alarms
	}
	add("SilenceAlarm", silenceMeans, awscloudwatch.AlarmProps{
		Metric: p.metric(j, telemetry.Finished, "Sum", silence.Step), EvaluationPeriods: &silence.Steps,
		ComparisonOperator: awscloudwatch.ComparisonOperator_LESS_THAN_THRESHOLD, TreatMissingData: awscloudwatch.TreatMissingData_BREACHING,
	}).Node().AddDependency(j.mapping) // by then the first run has begun
	return alarms
}

// causes is how many causes of failure are open. CloudWatch has no statistic for the last value.
// Of two in one period the higher counts, so that no failure is missed. The period is a minute, since a longer
// one slides: it would join a zero to the value before it again, and bring back an alarm that had ended.
func (p *Publisher) causes(j *job) awscloudwatch.IMetric {
	return p.metric(j, telemetry.Causes, "Maximum", time.Minute)
}

// deadLetterCount is the most letters that were visible in each five minutes.
func (j *job) deadLetterCount() awscloudwatch.IMetric {
	return j.deadLetters.MetricApproximateNumberOfMessagesVisible(nil)
}
