// Package notice words what status finds, for the screen and for --json.
package notice

import (
	"fmt"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service/status"
)

// named is how many tags or functions a notice lists.
const named = 3

// A Notice is a finding in words.
type Notice struct {
	Name        string `json:"name"`
	State       string `json:"state"`
	Detail      string `json:"detail"`
	Do          string `json:"do,omitempty"`
	NeedsPerson bool   `json:"needsPerson"`
	// Problem is the failure that Detail tells of, if it does.
	Problem *problem.Problem `json:"problem,omitempty"`
	// Region is set if it is about a further region of the mirror.
	Region string `json:"region,omitempty"`
	// Functions counts those that run a layer version that was rolled back.
	Functions int `json:"functions,omitempty"`
	// Repushed is set if upstream has pushed a release tag again.
	Repushed bool `json:"repushed,omitempty"`
}

// A Report is a status.Report with its findings in words, as --json prints it.
type Report struct {
	*status.Report
	Attention []Notice `json:"attention"`
}

// OfReport words a report's findings, with commands that act on target.
func OfReport(r *status.Report, target problem.Target) *Report {
	notices := make([]Notice, len(r.Findings))
	for i, f := range r.Findings {
		notices[i] = Of(f, target)
	}
	return &Report{Report: r, Attention: notices}
}

// Of words a finding, with commands that act on target.
func Of(f status.Finding, target problem.Target) Notice {
	detail, do := sentences(f, format(target, f.Command), format(target, f.Rollback), target.To == "")
	if f.Code == status.RunsRolledBack {
		detail, do = runsRolledBack(f, target)
	}
	if f.Repushed {
		detail = "upstream pushed this release tag again, which is unusual; " + detail
	}
	if len(f.Behind) > 0 {
		detail = "it is behind in " + someOf(f.Behind) + ": " + detail
	}
	if f.Region != "" {
		detail = "in " + f.Region + ", " + detail
	}
	return Notice{
		Name: f.Name, State: f.State, Detail: detail, Do: do, NeedsPerson: f.NeedsPerson,
		Problem: f.Problem, Region: f.Region, Functions: f.Functions, Repushed: f.Repushed,
	}
}

// runsRolledBack words the one finding that has any number of commands.
func runsRolledBack(f status.Finding, target problem.Target) (detail, do string) {
	var commands []string
	for _, command := range f.Rollouts {
		commands = append(commands, target.Format(command))
	}
	do = "run " + strings.Join(commands, ", then ") + "; add --apply once the preview has only what should move"
	if f.Weighted {
		do += "; first end the weighted routing, since a rollout skips such an alias"
	}
	return "a version that was rolled back still runs in " + text.Count(f.Functions, "function") + ": " + someOf(f.Items), do
}

// format returns "" for no command.
func format(target problem.Target, c problem.Command) string {
	if c.Name == "" {
		return ""
	}
	return target.Format(c)
}

func someOf(names []string) string {
	if len(names) <= named {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:named], ", "), len(names)-named)
}
