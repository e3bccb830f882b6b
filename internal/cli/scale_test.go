package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/test/wan"
)

func TestFortyImagesInTwoRegionsFitAScreen(t *testing.T) {
	Slow(t)
	const images = 40
	w := New(t)
	up, ours, restock := w.Upstream(false), w.Upstream(false), commandIn(t, w)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	var names []string
	list := ""
	for i := range images {
		names = append(names, fmt.Sprintf("app%02d", i))
		up.Push(names[i]+":v1", sample.Release("one"))
		list += up.Host + "/" + names[i] + ":v1\n"
	}
	OK(t, os.WriteFile("list.txt", []byte(list), 0o644))
	file := configure(t, up, "regions: [us-west-2]", names...)

	fits := func(exit int, command string, parts ...string) {
		t.Helper()
		out := restock(exit, "", strings.Fields(command)...)
		Contains(t, out, parts...)
		if lines := strings.Count(out, "\n"); lines > 23 {
			t.Errorf("%s prints %d lines:\n%s", command, lines, out)
		}
	}
	namesAll := func(exit int, command string) {
		t.Helper()
		named := map[string]bool{}
		for _, name := range regexp.MustCompile(`app\d\d`).FindAllString(restock(exit, "", strings.Fields(command)...), -1) {
			named[name] = true
		}
		Equal(t, "the images that "+command+" names", len(named), images)
	}

	fits(0, "plan", "40 tags to copy: app00:v1, ", "--all")
	fits(1, "verify list.txt", "40 missing: ", "To add each")
	namesAll(1, "verify list.txt --all")
	fits(0, "mirror --to "+ours.Host, "40 tags copied: app00:v1, ")

	w.Deploy("%s", file)
	fits(1, "verify list.txt --platform linux/s390x", "40 missing: ", "the platform linux/s390x is missing")
	for _, name := range names[1:] {
		up.Push(name+":v1", sample.Release("two"))
	}
	up.Delete("app00:v1")
	fits(0, "plan", "app00:v1 listed gone upstream", "39 tags to move")
	namesAll(0, "plan --all")
	namesAll(0, "mirror --all --to "+ours.Host)

	w.Deploy("%s", configure(t, up, "regions: [us-west-2]", names[0]))
	up.Reset(wan.Shape{Intercept: func(_ string, w http.ResponseWriter, r *http.Request) bool {
		down := strings.Contains(r.URL.Path, "/manifests/")
		if down {
			w.WriteHeader(http.StatusGone) // an outage that is not worth a retry
		}
		return down
	}})
	fits(0, "prune --images --older-than 0s", "spared 39 images: app01:v1, ", "may be the only copy")
	fits(0, "plan --destroy", "keep 80 repositories: ", "not confirmed by upstream")
	namesAll(0, "plan --destroy --all")
}
