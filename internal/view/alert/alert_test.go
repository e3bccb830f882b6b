package alert

import (
	"strings"
	"testing"
	"time"

	"github.com/restock/restock/internal/state"
)

var outage = state.Notice{
	CauseID: state.CauseID{Code: state.CauseOutage, Host: "registry.example.com"},
	Since:   time.Date(2026, 12, 25, 11, 0, 0, 0, time.FixedZone("", 3600)),
	Impact:  state.Impact{Count: 40, Names: []string{"a", "b", "c"}, Served: 39, Missing: 1, Example: "503"},
}

func TestAnOutageInSentences(t *testing.T) {
	ended := outage
	ended.Ended = ended.Since.Add(3 * time.Hour)
	for want, n := range map[string]state.Notice{
		"Deployment prod: registry.example.com is failing or cannot be reached, since 2026-12-25 10:00 UTC. " +
			"It affects 40 repositories: a, b, c and 37 more. Still served, with no updates: 39 tags. " +
			"Missing, with no image in the mirror: 1 tag. Each sweep tries again, so act only if the fault is in your network; " +
			"`restock status` lists what fails. The error: 503": outage,
		"Deployment prod: this problem has ended after 3 hours: registry.example.com is failing or cannot be reached. " +
			"It began at 2026-12-25 10:00 UTC. Nothing that is configured is affected by it any more.": ended,
	} {
		if got := (Job{Deployment: "prod"}).Message(n); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestOthersTextStaysOneBoundedLine(t *testing.T) {
	n := outage
	n.Example = "\"a\"\n\x1b[2J\u202e\\" + strings.Repeat("é", 5000)
	got := Job{}.Message(n)
	if len(got) > maxMessage || !strings.Contains(got, "'a'[U+000A][U+001B][2J[U+202E][U+005C][U+00E9]") {
		t.Errorf("%d bytes: %.600s", len(got), got)
	}
}
