package causes

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/state"
)

const (
	// patience is how long a new cause goes unannounced. A failed message's first retry comes within 40 seconds.
	patience = 2 * time.Minute
	// maxNames and maxExample bound a notice.
	maxNames   = 3
	maxExample = 300
)

// A change is what a review makes of a survey.
type change struct {
	open    []state.Cause
	notices []state.Notice
	// again is set if another review must follow: to announce what lasts, or to see
	// a subject that recovered before its run could know that it was listed.
	again bool
	// recovered is set if a subject has left a cause, and ended if an announced cause is gone.
	recovered, ended bool
	// further counts the causes that are announced while the failure alarm is already raised.
	further int
}

// compare returns the causes that are open now, and what to tell of them. Seen is when a new one was first met.
func compare(before []state.Cause, s Survey, seen, now time.Time) change {
	failures := map[state.CauseID][]Failure{}
	causes := slices.Clone(before)
	for _, f := range s.Failures {
		if !slices.ContainsFunc(causes, func(c state.Cause) bool { return c.CauseID == f.Cause }) {
			causes = append(causes, state.Cause{CauseID: f.Cause, Due: now})
		}
		failures[f.Cause] = append(failures[f.Cause], f)
	}

	var c change
	alarmed := slices.ContainsFunc(before, state.Cause.Announced)
	for _, cause := range causes {
		had, found := cause.Subjects, failures[cause.CauseID]
		cause.Subjects = subjectsOf(cause, found, s.Unsettled)
		stayed := count(had, func(subject string) bool { return slices.Contains(cause.Subjects, subject) })
		c.recovered = c.recovered || stayed < len(had)
		c.again = c.again || stayed < len(cause.Subjects)
		if len(cause.Subjects) == 0 {
			if cause.Announced() {
				c.notices = append(c.notices, state.Notice{CauseID: cause.CauseID, Since: cause.Since, Ended: now})
				c.ended = true
			}
			continue
		}
		if !cause.Announced() && stayed == 0 { // it is new, or a blip that follows another
			cause.Since, cause.Due = seen, now.Add(patience)
		}
		if !cause.Announced() && len(found) > 0 && (isVerdict(cause.CauseID) || !now.Before(cause.Due)) {
			cause.Due = time.Time{}
			c.notices = append(c.notices, state.Notice{CauseID: cause.CauseID, Since: cause.Since, Impact: impactOf(found)})
			if alarmed {
				c.further++
			}
		}
		c.open = append(c.open, cause)
	}
	return c
}

func count[T any](all []T, matches func(T) bool) int {
	n := 0
	for _, one := range all {
		if matches(one) {
			n++
		}
	}
	return n
}

// subjectsOf returns those that fail now, and those that did and have not been tried to the end since.
func subjectsOf(cause state.Cause, found []Failure, unsettled []string) []string {
	subjects := slices.DeleteFunc(slices.Clone(cause.Subjects), func(subject string) bool {
		return isVerdict(cause.CauseID) || !slices.Contains(unsettled, subject)
	})
	for _, f := range found {
		subjects = append(subjects, f.Subject)
	}
	slices.Sort(subjects)
	return slices.Compact(subjects)
}

func impactOf(failures []Failure) state.Impact {
	var impact state.Impact
	names, served := map[string]bool{}, map[string]bool{}
	for _, f := range failures {
		if f.Name != "" {
			names[f.Name] = true
		}
		maps.Copy(served, f.Served)
		impact.Example = cmp.Or(impact.Example, text.Truncate(f.Text, maxExample))
	}
	impact.Count, impact.Names = len(names), slices.Sorted(maps.Keys(names))[:min(len(names), maxNames)]
	for _, isServed := range served {
		if isServed {
			impact.Served++
		} else {
			impact.Missing++
		}
	}
	return impact
}
