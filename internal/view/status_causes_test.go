package view

import (
	"testing"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service/status"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/test/testbed"
)

func TestFailuresAreGroupedByTheirProblemOrElseByEqualText(t *testing.T) {
	down := func(host string, status int) *problem.Problem {
		return &problem.Problem{Code: problem.Unavailable, Host: host, Status: status}
	}
	records := []*state.Repository{
		{Name: "a", Failure: "one wording", Problem: down("x.test", 503)},
		{Name: "b", Failure: "quite another", Problem: down("x.test", 503)},
		{Name: "c", Failure: "one wording", Problem: down("y.test", 503)},
		{Name: "d", Failure: "one wording", Problem: down("x.test", 500)},
		{Name: "e", Failure: "no login"},
		{Name: "f", Failure: "no login"},
		{Name: "g", Failure: "listing g: 503"},
		{Name: "h", Failure: "listing h: 503"},
	}
	var cfg config.MirrorConfig
	for _, rec := range records {
		cfg.Repositories = append(cfg.Repositories, config.Repository{Name: rec.Name})
	}
	causes := new(Printer).causes(status.OfMirror(&cfg, records, "").Findings)
	var names [][]string
	for _, c := range causes {
		names = append(names, c.names)
	}
	testbed.Equal(t, "the groups", names, [][]string{{"a", "b"}, {"c"}, {"d"}, {"e", "f"}, {"g"}, {"h"}})
	const waitOrFix = "if the host is down, wait for a sweep; else fix the cause and run "
	testbed.Equal(t, "the advice for several", causes[0].Do, waitOrFix+"`restock mirror`")
	testbed.Equal(t, "the advice for one", causes[1].Do, waitOrFix+"`restock mirror c`")
	testbed.Equal(t, "the advice for what no wait cures", causes[3].Do, "fix the cause, then run `restock mirror`")
}
