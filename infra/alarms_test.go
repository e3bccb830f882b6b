package infra_test

import (
	"testing"

	"github.com/restock/restock/infra"
	. "github.com/restock/restock/internal/test/testbed"
)

func TestAlarmsAndNotices(t *testing.T) {
	tmpl := templateOf(t, infra.Config{Name: "team-a"})
	topics := tmpl.of(t, "AWS::SNS::Topic", 2)
	alarmTopic, noticeTopic := topics[0].ID, topics[1].ID

	t.Run("each alarm returns to OK, and says when", func(t *testing.T) {
		alarms := tmpl.of(t, "AWS::CloudWatch::Alarm", 8)
		for _, alarm := range alarms {
			Contains(t, alarm.Properties["AlarmDescription"], "restock team-a", "`restock status`", "returns to OK when")
			Equal(t, "its actions", string(asJSON(alarm.Properties["AlarmActions"])), `[{"Ref":"`+alarmTopic+`"}]`)
		}
		for _, job := range [][]resource{alarms[:4], alarms[4:]} {
			Contains(t, job[0], "MessagesVisible", `"Period":300,`, `"EvaluationPeriods":4,`, `"DatapointsToAlarm":1,`,
				`"Statistic":"Maximum"`, `"TreatMissingData":"notBreaching"`)
			Contains(t, job[1], `"MetricName":"Causes"`, `"Period":60,`, `"Statistic":"Maximum"`, `"TreatMissingData":"ignore"`)
			Contains(t, job[0].Properties["AlarmDescription"], "delete it from the queue")
			Contains(t, job[2], `"MetricName":"FurtherCauses"`, `"Statistic":"Sum"`, `"TreatMissingData":"notBreaching"`)
		}
		Contains(t, tmpl.of(t, "AWS::CloudWatch::Dashboard", 1)[0], "Causes")
	})
	t.Run("the rule sends this deployment's sentences, from before the first review", func(t *testing.T) {
		rule := tmpl.of(t, "AWS::Events::Rule", 4)[3]
		Equal(t, "its pattern", string(asJSON(rule.Properties["EventPattern"])),
			`{"detail":{"deployment":["team-a"]},"detail-type":["Problem Started","Problem Ended"],"source":["restock"]}`)
		Equal(t, "its targets", string(asJSON(rule.Properties["Targets"])),
			`[{"Arn":{"Ref":"`+noticeTopic+`"},"Id":"Target0","InputPath":"$.detail.message"}]`)
		for _, mapping := range tmpl.of(t, "AWS::Lambda::EventSourceMapping", 2) {
			Contains(t, mapping.DependsOn, rule.ID, "RestockNoticesPolicy")
		}
	})
	t.Run("the topic admits EventBridge alone, with no condition", func(t *testing.T) {
		statements := tmpl.of(t, "AWS::SNS::TopicPolicy", 2)[1].Properties["PolicyDocument"].(map[string]any)["Statement"].([]any)
		Equal(t, "statements", len(statements), 2)
		Contains(t, string(asJSON(statements[0])), `"Effect":"Deny"`, "aws:SecureTransport")
		allow := statements[1].(map[string]any)
		Equal(t, "the other's action", allow["Action"], any("sns:Publish"))
		Equal(t, "its principal", string(asJSON(allow["Principal"])), `{"Service":"events.amazonaws.com"}`)
		Equal(t, "its condition", allow["Condition"], nil)
	})
}
