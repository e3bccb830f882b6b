package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

func TestRecipeRenovatesAliasesUndoTheMirrorsNames(t *testing.T) {
	var renovate struct{ RegistryAliases map[string]string }
	OK(t, json.Unmarshal([]byte(recipe(t, "github/renovate.json")), &renovate))
	Equal(t, "the aliases", len(renovate.RegistryAliases), 2)
	for inMirror, upstream := range renovate.RegistryAliases {
		_, folder, _ := strings.Cut(inMirror, "/")
		repositories := Config(t, "mirror: {images: ['%s/team/app:1']}", upstream).Mirror.Repositories
		Equal(t, "the repository", repositories[0].Name, folder+"/team/app")
	}
}

func TestRecipeCopiesWhatRenovateBumps(t *testing.T) {
	w := New(t)
	up := w.Upstream(false)
	digest := up.Push("team/app:2", sample.Release("app"))
	w.Deploy("mirror: {onRequest: ['%s/team']}", up.Host)
	sh := newShell(t, w.Environ("Recipe")...).withRestock()
	bumped := mirrorOf(up.Host) + "/team/app:2"
	sh.write("manifests/pod.yaml", fmt.Sprintf("{apiVersion: v1, kind: Pod, spec: {containers: [{image: '%s/%s'}]}}", w.Mirror().Host, bumped))

	Contains(t, sh.run("restock", "verify", "manifests", "--copy"), "1 of 1 image mirrored")
	Equal(t, "the image", w.Mirror().Digest(bumped), digest)
}
