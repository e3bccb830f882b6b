package importer_test

import (
	"testing"

	"github.com/restock/restock/internal/config/importer"
	. "github.com/restock/restock/internal/test/testbed"
)

func TestPlatformIsCarriedOverAndOnlyALostEntryMakesAnImportIncomplete(t *testing.T) {
	const first = "sync:\n- {source: up.example/app:1, target: ours.example/app:1, type: image, platform: linux/arm64}\n- "
	for _, row := range []struct {
		second     string
		images     int
		incomplete bool
	}{
		{second: "{source: up.example/app:2, target: ours.example/app:2, type: image, interval: 1h}", images: 2},
		{second: "{source: up.example/app:1, target: ours.example/app:x, type: image, platform: linux/amd64}", images: 1, incomplete: true},
		{second: "{source: up.example/web:1, target: ours.example/web:1, type: image, platform: local}", images: 1, incomplete: true},
		{second: "up.example/web", images: 1, incomplete: true},
	} {
		imported := Must(importer.Import("regsync.yml", []byte(first+row.second), ""))(t)
		Equal(t, row.second+": the platform", imported.Images[0].Platform, "linux/arm64")
		Equal(t, row.second+": images", len(imported.Images), row.images)
		Equal(t, row.second+": incomplete", imported.Incomplete, row.incomplete)
	}
}
