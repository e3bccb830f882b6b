package config_test

import (
	"strings"
	"testing"

	"github.com/restock/restock/internal/config"
	. "github.com/restock/restock/internal/test/testbed"
)

func TestPlatformAndPlatformsReplaceEachOther(t *testing.T) {
	pin := "a@sha256:" + strings.Repeat("1", 64)
	for _, row := range []struct {
		defaults, image, platform, platforms string
		version                              int
	}{
		{defaults: "platforms: linux/amd64", image: "a", platforms: "linux/amd64", version: 1},
		{defaults: "platforms: linux/amd64", image: "{source: a, platform: linux/arm64}", platform: "linux/arm64", version: 2},
		{defaults: "platform: linux/arm64", image: "a", platform: "linux/arm64", version: 2},
		{defaults: "platform: linux/arm64", image: "{source: a, platforms: [linux/amd64]}", platforms: "linux/amd64", version: 2},
		{defaults: "platform: linux/arm64", image: "{source: a, platforms: []}", version: 2},
		{defaults: "platform: linux/arm64", image: pin, version: 2},
	} {
		cfg := Must(config.Decode(Config(t, "mirror: {defaults: {%s}, images: [%s]}", row.defaults, row.image).Encode()))(t)
		e := cfg.Mirror.Repositories[0].Entries[0]
		name := row.defaults + " under " + row.image
		Equal(t, name+": the platform", e.Platform, row.platform)
		Equal(t, name+": the platforms", strings.Join(e.Platforms, ","), row.platforms)
		Equal(t, name+": the version", cfg.Version, row.version)
	}
}

func TestPlatformIsRefusedWhereItHasNoOneMeaning(t *testing.T) {
	const arm, conflict = "linux/arm64", "with another `platform`"
	for _, row := range []struct {
		images []config.Image
		want   string
	}{
		{images: []config.Image{{Source: "a", Platform: "arm64"}}, want: "write it like linux/amd64"},
		{images: []config.Image{{Source: "a", Platform: arm, Platforms: []string{arm}}}, want: "does not go with `platforms`"},
		{images: []config.Image{{Source: "a@sha256:" + strings.Repeat("1", 64), Platform: arm}}, want: "is pinned by digest"},
		{images: []config.Image{{Source: "a:1", Platform: arm}, {Source: "a:1"}}, want: conflict},
		{images: []config.Image{{Source: "a:1", Platform: arm}, {Source: "a", Match: `\d`, Platform: "linux/amd64"}}, want: conflict},
		{images: []config.Image{{Source: "a", Semver: ">1", Platform: arm}, {Source: "a", Match: ".*"}}, want: conflict},
		{images: []config.Image{{Source: "a:edge", Platform: arm}, {Source: "a", Match: `\d`}, {Source: "a:1"}}},
	} {
		_, err := config.Resolve(config.File{Mirror: config.Mirror{Images: row.images}}, "")
		if row.want == "" {
			OK(t, err)
		} else {
			Contains(t, err, row.want)
		}
	}
}
