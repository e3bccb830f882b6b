package cli

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/restock/restock/internal/oci/tags"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/test/testbed"
)

// project writes NAME.yaml, which mirrors some of app. It returns the flag that picks the file.
func (m *machines) project(name, selection string) string {
	m.write(name+".yaml", fmt.Sprintf("name: %s\nmirror:\n  images: [{source: %s/app, target: app, %s}]\n", name, m.up.Host, selection))
	return " --config " + name + ".yaml"
}

func (m *machines) releaseTags(names ...string) {
	for _, tag := range names {
		m.up.Push("app:"+tag, sample.Image("amd64", sample.Layer(tag, 64)))
	}
}

// takeTurns checks that the projects' runs write nothing, twice each.
func (m *machines) takeTurns(projects ...string) {
	m.t.Helper()
	m.count()
	for range 2 {
		for _, project := range projects {
			m.fresh(0, "mirror"+project)
		}
	}
	if counts := m.ours.Counts(); counts["manifest PUT"]+counts["manifest DELETE"] > 0 {
		m.t.Errorf("unchanged runs sent %v", counts)
	}
}

func TestProjectsThatTakeTurnsWriteNothing(t *testing.T) {
	for name, c := range map[string]struct{ otherName, ours, theirs, request string }{
		"a tag each":             {otherName: "blog", ours: "tags: [1.0.0]", theirs: "tags: [2.0.0]"},
		"one has no name":        {otherName: "restock", ours: "tags: [1.0.0, 2.0.0]", theirs: "tags: [2.0.0, 3.0]"},
		"one has a note":         {otherName: "blog", ours: "newest: 1", theirs: "tags: [1.0.0]"},
		"one requests our tag":   {otherName: "blog", ours: "tags: [1.0.0]", theirs: "tags: [2.0.0]", request: "UP/app:1.0.0"},
		"one requests a new tag": {otherName: "blog", ours: "tags: [1.0.0]", theirs: "tags: [2.0.0]", request: "UP/app:3.0"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachines(t, registryKinds[0])
			m.releaseTags("1.0.0", "2.0.0", "3.0", "4.0.0-r1") // newest passes over the last, with a note
			ours, theirs := m.project("shop", c.ours), m.project(c.otherName, c.theirs)
			m.fresh(0, "mirror"+ours)
			m.fresh(0, "mirror"+theirs)
			if c.request != "" {
				m.fresh(0, "mirror "+c.request+theirs)
			}
			m.takeTurns(ours, theirs)
		})
	}
}

func TestTheLastProjectToWantATagPrunesIt(t *testing.T) {
	const prune = "prune --images --older-than 0s --apply"
	m := newMachines(t, registryKinds[0])
	m.releaseTags("both", "shop", "blog")
	m.fresh(0, "mirror"+m.project("shop", "tags: [both, shop]"))
	blog := m.project("blog", "tags: [both, blog]")
	m.fresh(0, "mirror"+blog)

	shop := m.project("shop", "tags: [shop]")
	m.fresh(0, "mirror"+shop)
	m.takeTurns(blog, shop)
	said := m.fresh(0, "status --all"+shop)
	if !strings.Contains(said, "app:shop") || strings.Contains(said, "app:b") || strings.Contains(said, "No longer wanted") {
		t.Errorf("status should show the project's own tag alone:\n%s", said)
	}
	testbed.Contains(t, m.fresh(0, prune+shop), "another project may want it", "deleted 0, spared 2")

	m.fresh(0, "mirror"+m.project("blog", "tags: [blog]"))
	testbed.Contains(t, m.fresh(0, prune+blog), "app:both", "deleted 1, spared 1")
	testbed.Contains(t, m.fresh(0, prune+" --unshared"+shop), "app:blog", "deleted 1, spared 0")
}

func TestAnEqualSelectorPrunesNoTagThatTheOtherProjectWantsOtherwiseToo(t *testing.T) {
	for _, otherwise := range []string{"tags: [1.0.0]", "semver: 1.x"} {
		m := newMachines(t, registryKinds[0])
		m.releaseTags("1.0.0")
		blog := m.project("blog", fmt.Sprintf("newest: 1}, {source: %s/app, target: app, %s", m.up.Host, otherwise))
		shop := m.project("shop", "newest: 1")
		m.fresh(0, "mirror"+blog)
		m.fresh(0, "mirror"+shop)

		m.releaseTags("2.0.0")
		m.fresh(0, "mirror"+shop)
		testbed.Contains(t, m.fresh(0, "prune --images --older-than 0s --apply"+shop), "deleted 0, spared 1")
	}
}

func TestAResumeRefusesWhatAnInterruptedRollbackTookAway(t *testing.T) {
	for name, selection := range map[string]string{"whole": "tags: ['1']", "filtered": "tags: ['1'], platforms: [linux/arm64]"} {
		t.Run(name, func(t *testing.T) {
			m := newMachines(t, registryKinds[0])
			shop := m.project("shop", selection)
			m.up.Push("app:1", sample.Release("good"))
			m.fresh(0, "mirror"+shop)
			good := m.ours.Digest("app:1")

			// The tag moves, and another project's run replaces the record of that.
			m.up.Push("app:1", sample.Release("bad"))
			m.releaseTags("2.0.0")
			var overtaken, wroteTag atomic.Bool
			m.whenWriting(func(tag string, _ []byte, _ http.ResponseWriter) bool {
				if tags.IsRecord(tag) && overtaken.CompareAndSwap(false, true) {
					m.fresh(0, "mirror"+shop)
				}
				return false
			})
			m.fresh(0, "mirror"+m.project("blog", "tags: [2.0.0]"))

			m.whenWriting(func(tag string, _ []byte, w http.ResponseWriter) bool {
				wroteTag.CompareAndSwap(false, tag == "1")
				return tags.IsRecord(tag) && wroteTag.Load() && refuse(w, http.StatusForbidden, "DENIED")
			})
			m.fresh(1, "rollback app:1"+shop)
			m.serves("after the interrupted rollback", good)
			m.whenWriting(func(string, []byte, http.ResponseWriter) bool { return false })

			m.fresh(0, "rollback app:1"+shop)
			m.serves("after a repeat", good)
			m.fresh(1, "resume app:1"+shop)
			m.serves("after a resume", good)
		})
	}
}

// One project's whole run comes between another's reading of the record and its write.
func TestARollbackAfterSimultaneousRunsGoesBackOneImage(t *testing.T) {
	onEachKind(t, func(_ *testing.T, m *machines) {
		m.mirrored("first")
		second, bad := m.mirrored("second"), m.release("bad")
		m.releaseTags("2.0.0")
		var overtaken atomic.Bool
		m.whenWriting(func(tag string, _ []byte, _ http.ResponseWriter) bool {
			if tags.IsRecord(tag) && overtaken.CompareAndSwap(false, true) {
				m.fresh(0, "mirror")
			}
			return false
		})
		m.fresh(0, "mirror"+m.project("blog", "tags: [2.0.0]"))
		m.serves("after both runs", bad)

		m.fresh(0, "rollback app:1")
		m.serves("after the rollback", second)
		m.fresh(1, "resume app:1")
		m.serves("after a resume that was refused", second)
	})
}
