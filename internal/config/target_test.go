package config_test

import (
	"fmt"
	"testing"

	"github.com/restock/restock/internal/oci/imageref"
)

func TestOfTwoCopiesTheTargetIsNotTheOneForASinglePlatform(t *testing.T) {
	const images = `mirror: {images: [
  {source: example.com/app, tags: [both, single, '1.2'], platform: linux/arm64, target: %s},
  {source: example.com/app, tags: [both], semver: '>=1', newest: 3, target: index}]}`
	for _, single := range []string{"a-lambda", "z-lambda"} {
		cfg, err := load(t, fmt.Sprintf(images, single))
		if err != nil {
			t.Fatal(err)
		}
		for tag, want := range map[string]string{"both": "index", "1.2": "index", "unlisted": "index", "single": single} {
			if got, _ := cfg.Mirror.Target(imageref.Ref{Host: "example.com", Path: "app", Tag: tag}); got != want {
				t.Errorf("beside %s, the tag %s goes to %s; want %s", single, tag, got, want)
			}
		}
	}
}
