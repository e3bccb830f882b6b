package scan_test

import (
	"testing"

	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/scan"
	. "github.com/restock/restock/internal/test/testbed"
)

func TestCollateListsEachImageOnceUnderItsSource(t *testing.T) {
	hit := func(text, doubt string) scan.Hit {
		return scan.Hit{Ref: Must(imageref.Parse(text))(t), Text: text, Doubt: doubt}
	}
	short, long := hit("redis", ""), hit("docker.io/library/redis:latest", "")
	mirrored := hit("ours.test/mirror/docker.io/library/redis", "")
	app, unsure := hit("a.test/app:1", ""), hit("team/tool:2", "a guess")
	result := scan.Result{Hits: []scan.Hit{short, unsure, long, hit("redis:latest", "a guess"), mirrored, app, unsure}}

	cfg := Config(t, "").Mirror
	listing := result.Collate(cfg.Upstream)
	var lines []string
	for _, image := range listing.Images {
		for _, hit := range image.Found {
			lines = append(lines, image.Name+" as "+hit.Text)
		}
	}
	for _, hit := range listing.Doubtful {
		lines = append(lines, "review "+hit.Text)
	}
	Equal(t, "the listing", lines, []string{
		"a.test/app:1 as a.test/app:1",
		"docker.io/library/redis:latest as redis",
		"docker.io/library/redis:latest as docker.io/library/redis:latest",
		"docker.io/library/redis:latest as ours.test/mirror/docker.io/library/redis",
		"review team/tool:2",
	})

	renames := listing.Renames(func(ref imageref.Ref) string { return "ours.test/mirror/" + cfg.Upstream(ref).Repository() })
	Equal(t, "the renames", renames, []scan.Rename{
		{Name: "a.test/app", NewName: "ours.test/mirror/a.test/app"},
		{Name: "docker.io/library/redis", NewName: "ours.test/mirror/docker.io/library/redis"},
		{Name: "redis", NewName: "ours.test/mirror/docker.io/library/redis"},
	})
}
