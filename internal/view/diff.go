package view

import (
	"fmt"
	"strconv"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/layer/zipdiff"
	"github.com/restock/restock/internal/service"
)

func versionLabel(diff service.LayerDiff, number int64) string {
	label := "version " + strconv.FormatInt(number, 10)
	switch number {
	case diff.Current:
		return label + " (current)"
	case diff.RolledBack:
		return label + " (rolled back)"
	}
	return label
}

func (p *Printer) printDiff(r zipdiff.Report, all bool) {
	p.printFitted(all,
		func(q *Printer) { q.printDiffRows(r, all) },
		func(detailed bool) []rowGroup { return diffGroups(r, detailed) },
		func(q *Printer) { q.printDiffTotals(r) })
}

// diffGroups runs the packages of each kind together, and the folders, without their files.
// Unless they are detailed, the groups share the lines that a screen has for them.
func diffGroups(r zipdiff.Report, detailed bool) []rowGroup {
	type key struct {
		ecosystem string
		how       zipdiff.How
	}
	type list struct {
		heading string
		names   []string
	}
	var lists []list
	for _, group := range groupBy(r.Packages, func(c zipdiff.PackageChange) key { return key{c.Ecosystem, c.How} }) {
		lists = append(lists, list{text.Count(len(group), group[0].Ecosystem+" package"), each(group, zipdiff.PackageChange.String)})
	}
	if len(r.Folders) > 0 {
		names := each(r.Folders, func(f zipdiff.Folder) string { return fmt.Sprintf("%s (%s)", f.Path, f) })
		lists = append(lists, list{"Other files, in " + text.Count(len(names), "folder"), names})
	}
	var groups []rowGroup
	for _, l := range lists {
		most := max(handful/len(lists), 1)
		if detailed {
			most = len(l.names)
		}
		groups = append(groups, rowGroup{lines: append([]string{l.heading + ":"}, packed(l.names, most)...), rows: len(l.names)})
	}
	return groups
}

func (p *Printer) printDiffRows(r zipdiff.Report, all bool) {
	if r.Empty() {
		p.printf("The files are the same.")
	}
	if len(r.Packages) > 0 {
		p.printf("Packages:")
	}
	for _, c := range r.Packages {
		p.printf("  %-6s  %s", c.Ecosystem, c)
		if c.How == zipdiff.FilesChanged {
			p.printChanges("            ", c.Files, all)
		}
	}
	if len(r.Folders) > 0 {
		p.printf("Other files:")
	}
	for _, folder := range r.Folders {
		p.printf("  %s  %s", folder.Path, folder)
		p.printChanges("    ", folder.Files, all)
	}
}

func (p *Printer) printDiffTotals(r zipdiff.Report) {
	if r.Caches > 0 {
		p.printf("Caches, such as bytecode: %s added or removed", text.Count(r.Caches, "file"))
	}
	if r.Recompiled > 0 {
		p.printf("Bytecode that changed with its source: %s", text.Count(r.Recompiled, "file"))
	}
	if flaws := (zipcheck.Difference{Mended: r.Mended, Broken: r.Broken}); !flaws.Empty() {
		p.printf("Flaws: %s", flaws)
	}
	p.printf("Size: %s -> %s unzipped, %s -> %s zipped, %d -> %s", text.Size(r.From.Unzipped), text.Size(r.To.Unzipped),
		text.Size(r.From.Zipped), text.Size(r.To.Zipped), r.From.Files, text.Count(r.To.Files, "file"))
	for _, setting := range r.Settings {
		p.printf("Setting %s: %q -> %q", setting.Name, setting.From, setting.To)
	}
	for _, side := range []zipdiff.Side{r.From, r.To} {
		for _, unread := range side.Unread {
			p.printf("warning: %q in %s could not be read: %s", unread.Path, side.Name, unread.Reason)
		}
		if more := side.UnreadCount - len(side.Unread); more > 0 {
			p.printf("warning: %s in %s could not be read", text.Count(more, "more file"), side.Name)
		}
	}
}

func (p *Printer) printChanges(indent string, changes []zipcheck.Change, all bool) {
	shown := len(changes)
	if !all {
		shown = min(shown, toldInFull)
	}
	for _, c := range changes[:shown] {
		p.printf("%s%s %q", indent, c.How, c.Path)
	}
	if len(changes) > shown {
		p.printf("%sand %d more, which --all lists", indent, len(changes)-shown)
	}
}

// LayerDiff prints how two versions of a layer differ.
func (p *Printer) LayerDiff(diff service.LayerDiff, all bool) error {
	return p.result(diff, func() {
		p.printf("%s in %s: %s -> %s", diff.Layer, diff.Region, versionLabel(diff, diff.From.Version), versionLabel(diff, diff.To.Version))
		p.printDiff(diff.Report, all)
	})
}

// ZipDiff prints how two zips differ.
func (p *Printer) ZipDiff(report zipdiff.Report, all bool) error {
	return p.result(report, func() {
		p.printf("%s -> %s", report.From.Name, report.To.Name)
		p.printDiff(report, all)
	})
}
