package main

import "github.com/restock/restock/internal/layer/zipcheck"

var verdicts = map[zipcheck.Verdict]string{
	zipcheck.AlwaysRefused: "Refused",
	zipcheck.Repairable:    "Repaired",
	zipcheck.RefusedIfSure: "Refused if sure",
	zipcheck.OnlyWarning:   "Only a warning",
}

type findingsPage struct {
	Lists   []findingList
	Systems []zipcheck.SystemSummary
}

// A findingList has the kinds that share a group and a verdict.
type findingList struct {
	Group, Verdict string
	Kinds          []zipcheck.Kind
}

func describeFindings() findingsPage {
	var lists []findingList
	for _, kind := range zipcheck.Kinds() {
		verdict := verdicts[kind.Verdict]
		if n := len(lists); n == 0 || lists[n-1].Group != kind.Group || lists[n-1].Verdict != verdict {
			lists = append(lists, findingList{Group: kind.Group, Verdict: verdict})
		}
		last := &lists[len(lists)-1]
		last.Kinds = append(last.Kinds, kind)
	}
	return findingsPage{Lists: lists, Systems: zipcheck.Systems()}
}
