package scan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/restock/restock/internal/scan"
	. "github.com/restock/restock/internal/test/testbed"
)

func TestComposeOverridesAreRead(t *testing.T) {
	const base, newer = "services: {web: {image: 'a.example/web:1'}}", "services: {web: {image: 'a.example/web:2'}}"
	const built = "services: {web: {image: 'a.example/web:1', build: .}}"
	const dockerfile = "ARG V=1\nFROM a.example/base:$V\n"
	for name, c := range map[string]struct {
		files             map[string]string
		pulled, unchecked string
	}{
		"another image":   {files: map[string]string{"compose.override.yaml": newer}, pulled: "web:1 web:2"},
		"an older name":   {files: map[string]string{"docker-compose.override.yml": newer}, pulled: "web:1 web:2"},
		"another service": {files: map[string]string{"compose.override.yml": "services: {db: {image: 'a.example/db:1'}}"}, pulled: "db:1 web:1"},
		"no image":        {files: map[string]string{"compose.override.yaml": "services: {web: {ports: [80]}}"}, pulled: "web:1"},
		"only a comment":  {files: map[string]string{"compose.override.yaml": "# none\n"}, pulled: "web:1"},
		"the only image": {
			files: map[string]string{"compose.yaml": "services: {web: {ports: [80]}}", "compose.override.yaml": newer}, pulled: "web:2",
		},
		"a list in .env": {
			files: map[string]string{".env": "COMPOSE_FILE=compose.yaml:prod.yaml\n", "prod.yaml": newer}, pulled: "web:1 web:2",
		},
		"a build's argument": {
			files: map[string]string{
				"compose.yaml": built, "Dockerfile": dockerfile, "compose.override.yaml": "services: {web: {build: {args: {V: 2}}}}",
			},
			pulled: "base:1 base:2",
		},
		"a pull for a build": {
			files: map[string]string{
				"compose.yaml": built, "Dockerfile": dockerfile, "compose.override.yaml": "services: {web: {build: !reset null}}",
			},
			pulled: "base:1 web:1",
		},
		"a broken file": {files: map[string]string{"compose.override.yaml": "services: ["}, pulled: "web:1", unchecked: "the override"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.files["compose.yaml"] == "" {
				c.files["compose.yaml"] = base
			}
			inFolder(t, c.files)
			found := Must(scanPath(t, "compose.yaml"))(t)
			Equal(t, "what is pulled", pulledIn(found), c.pulled)
			if c.unchecked != "" {
				Contains(t, uncheckedIn(found), c.unchecked)
				return
			}
			Equal(t, "what is unchecked", uncheckedIn(found), "")
			Equal(t, "what the folder pulls", pulledIn(Must(scanPath(t, "."))(t)), c.pulled)
		})
	}
}

// pulledIn lists each sure mention, without its host.
func pulledIn(r scan.Result) string {
	var images []string
	for _, hit := range r.Hits {
		if hit.Doubt == "" {
			images = append(images, strings.TrimPrefix(hit.Text, "a.example/"))
		}
	}
	slices.Sort(images)
	return strings.Join(images, " ")
}
