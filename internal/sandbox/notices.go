package sandbox

import (
	"encoding/json"

	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/worker/telemetry"
)

// NoticeOf stands for the rule that feeds the notice topic. It returns the sentences of an event that the rule matches.
func NoticeOf(e cloud.Event) (message string, ok bool) {
	if e.Source != telemetry.Namespace || e.DetailType != telemetry.ProblemStarted && e.DetailType != telemetry.ProblemEnded {
		return "", false
	}
	var detail struct{ Message string }
	err := json.Unmarshal([]byte(e.Detail), &detail)
	return detail.Message, err == nil
}

// SubscribeToNotices calls deliver with each notice from now on. Deliver must not call the sandbox.
func (s *Sandbox) SubscribeToNotices(deliver func(message string)) {
	s.AddRule(func(e cloud.Event) {
		if message, ok := NoticeOf(e); ok {
			deliver(message)
		}
	})
}
