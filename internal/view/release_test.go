package view

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/service/status"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/test/testbed"
)

func screenOf(records ...*state.Repository) string {
	slices.SortFunc(records, func(a, b *state.Repository) int { return strings.Compare(a.Name, b.Name) })
	var cfg config.MirrorConfig
	for _, rec := range records {
		cfg.Repositories = append(cfg.Repositories, config.Repository{Name: rec.Name})
	}
	r := status.OfMirror(&cfg, records, "")
	r.Registry = "mirror.test"
	return screenText(new(Printer).statusScreen(r))
}

func withTag(repository, name string, tag state.Tag) *state.Repository {
	return &state.Repository{Name: repository, Checked: time.Now(), Tags: map[string]*state.Tag{name: &tag}}
}

func TestAReleaseTagThatWasPushedAgainIsNeverHidden(t *testing.T) {
	old, now := state.Image{Digest: "old", Upstream: "old"}, state.Image{Digest: "new", Upstream: "new"}
	moved := state.Tag{Image: now, Previous: []state.Image{old}, Copied: time.Now()}
	filtered := state.Tag{Image: state.Image{Digest: "part", Upstream: "old"}, Previous: []state.Image{old}, Copied: time.Now()}
	kept := state.Tag{Image: old, Condition: state.Kept, Seen: "new"}
	records := []*state.Repository{
		withTag("busybox", "1.36", moved), withTag("nginx", "stable", moved), withTag("platforms", "1.2.3", filtered),
		withTag("traefik", "v2.12.4", moved), withTag("valkey", "8.1.0-alpine", moved),
		withTag("kept", "latest", kept), withTag("kept-too", "1.0.0", kept),
	}
	fitsAndIsGolden(t, "status-releases", screenOf(records...))

	for i := range 30 {
		records = append(records, &state.Repository{Name: fmt.Sprint("app", i), Failure: fmt.Sprint("cause ", i)})
	}
	testbed.Contains(t, screenOf(records...), "Not shown: ", "traefik:v2.12.4", "kept-too:1.0.0", "`restock rollback traefik:v2.12.4`")
}

func TestTheSummaryLeavesOutARepositoryThatHasHadOnlyRequests(t *testing.T) {
	rec := withTag("web", "1", state.Tag{Image: state.Image{Digest: "a"}})
	rec.Checked = time.Time{}
	rec.Requested = map[string]time.Time{"1": time.Now()}
	if screen := screenOf(rec); strings.Contains(screen, "pending") {
		t.Errorf("got:\n%s", screen)
	}
}
