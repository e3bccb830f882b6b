package causes

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

func TestWhichProblemsShareACause(t *testing.T) {
	groups := [][]problem.Problem{
		{
			{Code: problem.Unavailable, Host: "a", Status: 503}, {Code: problem.Unavailable, Host: "a", Status: 502},
			{Code: problem.Unreachable, Host: "a"}, {Code: problem.Other, Host: "a", Cause: "EOF"},
		},
		{{Code: problem.Unavailable, Host: "b"}},
		{{Code: problem.Denied, Host: "a", Status: 401}, {Code: problem.Denied, Host: "a", Status: 403}},
		{{Code: problem.QuotaSpent, Host: "a"}},
		{{Code: problem.Denied, Service: "ECR", Op: "ListImages"}, {Code: problem.Denied, Service: "ECR", Op: "PutImage"}},
		{{Code: problem.Unsigned}, {Code: problem.ServesUnsigned}},
		{{Code: problem.LostSignature}},
		{{Code: problem.NoSuchImage}},
	}
	groupOf := map[state.CauseID]int{}
	for i, group := range groups {
		for _, p := range group {
			groupOf[Of(&p, "app", "")] = i
		}
		if len(groupOf) != i+1 {
			t.Fatalf("%d causes after %d groups: %v", len(groupOf), i+1, groupOf)
		}
	}
}

func TestWhatSuccessiveReviewsTell(t *testing.T) {
	type look struct {
		minute             int
		failing, unsettled []string
	}
	a, b, both := []string{"a"}, []string{"b"}, []string{"a", "b"}
	for _, c := range []struct {
		name  string
		code  state.CauseCode
		looks []look
		want  []string
	}{
		{name: "a blip", looks: []look{{failing: a}, {minute: 1, failing: a}, {minute: 2}}},
		{name: "two blips", looks: []look{{failing: a}, {minute: 2, failing: b}, {minute: 4}}},
		{
			name:  "subjects come and go",
			looks: []look{{failing: a}, {minute: 2, failing: both}, {minute: 3, failing: b}, {minute: 9}},
			want:  []string{"2: started for 2", "9: ended"},
		},
		{
			name: "a wait is no recovery",
			looks: []look{
				{failing: a}, {minute: 2, failing: a}, {minute: 3, unsettled: a}, {minute: 4, failing: a}, {minute: 5, unsettled: b},
			},
			want: []string{"2: started for 1", "5: ended"},
		},
		{name: "a refusal", code: state.CauseZipRefused, looks: []look{{failing: a}}, want: []string{"0: started for 1"}},
	} {
		var open []state.Cause
		var told []string
		for _, l := range c.looks {
			survey, now := Survey{Unsettled: l.unsettled}, time.Date(2026, 1, 1, 0, l.minute, 0, 0, time.UTC)
			for _, name := range l.failing {
				survey.Failures = append(survey.Failures, Failure{Cause: state.CauseID{Code: c.code}, Subject: name, Name: name})
			}
			change := compare(open, survey, now, now)
			open = change.open
			for _, n := range change.notices {
				what := "ended"
				if n.Ended.IsZero() {
					what = fmt.Sprint("started for ", n.Count)
				}
				told = append(told, fmt.Sprintf("%d: %s", l.minute, what))
			}
		}
		if !slices.Equal(told, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, told, c.want)
		}
	}
}
