package state_test

import (
	"testing"

	"github.com/restock/restock/internal/state"
)

func TestWhoseATagIs(t *testing.T) {
	const me, other, newest = state.UnnamedProject + "1", state.UnnamedProject + "2", "newest 1"
	project, mine := state.Project{Name: me, Selectors: []string{newest}}, state.Selections{{Project: me}}
	for name, c := range map[string]struct {
		before   state.Selections
		run      state.Selection
		dropped  bool
		noted    int
		onlyMine bool
	}{
		"a deployment notes nothing":      {},
		"my first run":                    {run: mine[0], noted: 1, onlyMine: true},
		"mine comes back":                 {before: mine, run: mine[0], dropped: true, noted: 1, onlyMine: true},
		"an unchanged run from elsewhere": {before: mine, run: state.Selection{Project: other}, noted: 1, onlyMine: true},
		"another brings it back":          {before: mine, run: state.Selection{Project: other}, dropped: true, noted: 2},
		"a named project lists it too":    {before: mine, run: state.Selection{Project: "shop"}, noted: 2},
		"I list a named project's too":    {before: state.Selections{{Project: "shop"}}, run: mine[0], noted: 2},
		"another selector":                {before: mine, run: state.Selection{Project: other, Selector: "newest 3"}, noted: 2},
		"my selector, from elsewhere":     {run: state.Selection{Project: other, Selector: newest}, noted: 1, onlyMine: true},
		"a third path": {
			before: state.Selections{{Project: me}, {Project: other}}, run: state.Selection{Project: state.UnnamedProject + "3"},
			dropped: true, noted: 2,
		},
	} {
		after := c.before.With(c.run, c.dropped)
		if onlyMine := project.Owner(after) == state.OnlyOurs; len(after) != c.noted || onlyMine != c.onlyMine {
			t.Errorf("%s: got %v, only mine %t; want %d, %t", name, after, onlyMine, c.noted, c.onlyMine)
		}
	}
}
