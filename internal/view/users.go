package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/restock/restock/internal/layer/rollout"
)

func (p *Printer) printUserRows(users []rollout.User) {
	var rows [][]string
	for _, user := range users {
		rows = append(rows, []string{user.Region, user.Name(), describeKind(user), strconv.FormatInt(user.LayerVersion, 10), describeCurrent(user)})
	}
	p.table("REGION\tNAME\tKIND\tLAYER VERSION\tCURRENT", rows)
}

var kindsInPlural = map[rollout.Kind]string{rollout.Function: "functions", rollout.Version: "published versions", rollout.Alias: "aliases"}

// userGroups gathers the users that are alike. Published versions come last, since nothing can move them.
func userGroups(lead string, users []rollout.User, byVersion bool) []rowGroup {
	type key struct {
		kind     rollout.Kind
		version  int64
		standing string
	}
	alike := func(user rollout.User) key {
		k := key{kind: user.Kind, standing: describeStanding(user)}
		if byVersion {
			k.version = user.LayerVersion
		}
		return k
	}
	users = lastOf(users, func(user rollout.User) bool { return !user.RolledBack })
	users = lastOf(users, func(user rollout.User) bool { return user.Kind == rollout.Version })
	var groups []rowGroup
	for _, group := range groupBy(users, alike) {
		var members []member
		for _, user := range group {
			// A weighted alias is a user for each of its versions.
			if m := (member{user.Name(), user.Region}); !slices.Contains(members, m) {
				members = append(members, m)
			}
		}
		versions := "version " + versionRange(group, func(user rollout.User) int64 { return user.LayerVersion }) + describeStanding(group[0])
		groups = append(groups, newRowGroup(lead, kindsInPlural[group[0].Kind], versions, "", members, false))
	}
	return groups
}

// describeStanding returns what follows the number of a user's layer version.
func describeStanding(user rollout.User) string {
	var standing string
	switch {
	case user.Current != nil && *user.Current:
		standing = ", current"
	case user.RolledBack:
		standing = ", rolled back"
	case user.Current != nil:
		standing = ", not current"
	}
	if user.Weight != nil {
		standing += ", weighted"
	}
	return standing
}

// concludeUsers gives the sentences that follow the list to say.
func (p *Printer) concludeUsers(users *rollout.Users, say func(format string, args ...any)) {
	if len(users.Users)+len(users.Problems) == 0 {
		say("Users of %s: none in account %s (%s).", users.Layer, users.Account, strings.Join(users.Regions, ", "))
	}
	sayShared(users.SharedWith, say)
	for _, note := range users.Notes {
		p.logf("%s: %s", users.Layer, note)
	}
}

func sayShared(accounts []string, say func(format string, args ...any)) {
	if len(accounts) > 0 {
		say("It is shared with %s, whose functions cannot be seen from here. There, run `restock users` with the layer's ARN.",
			strings.Join(accounts, ", "))
	}
}

func (p *Printer) logProblems(problems []rollout.Problem) {
	for _, gap := range problems {
		p.logf("%s is incomplete: %s", cmp.Or(gap.Region, "the list"), gap.Error)
	}
}

func describeKind(user rollout.User) string {
	switch {
	case user.Kind != rollout.Alias:
		return string(user.Kind)
	case user.Weight != nil:
		return fmt.Sprintf("alias of %s (%.4g%%)", user.FunctionVersion, *user.Weight*100)
	}
	return "alias of " + user.FunctionVersion
}

func describeCurrent(user rollout.User) string {
	switch {
	case user.Current == nil:
		return "unknown"
	case *user.Current:
		return "yes"
	}
	return "no"
}

// Users prints who has a layer. More than a handful are grouped to fit one screen, unless all is set.
func (p *Printer) Users(users *rollout.Users, all bool) error {
	grouped := p.startListing(len(users.Users), all)
	p.logProblems(users.Problems)
	conclude := func(q *Printer) { q.concludeUsers(users, q.printf) }
	return p.verdict(len(users.Problems) == 0, users, func() {
		if grouped {
			p.printGroups(func(byVersion bool) []rowGroup { return userGroups("", users.Users, byVersion) }, conclude)
		} else {
			p.printUserRows(users.Users)
		}
		conclude(p)
	})
}
