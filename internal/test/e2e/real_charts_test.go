//go:build real

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/test/wan"
)

func TestRealChartIsBumpedWithNoDeployAndOutlivesItsUpstreams(t *testing.T) {
	w := New(t)
	images, charts := w.Upstream(false), w.Charts()
	sh, crane := newShell(t).withRestock(), Tool(t, Crane)
	digests := map[string]string{}
	release := func(version string, refs ...string) {
		pod := "apiVersion: v1\nkind: Pod\nmetadata: {name: app}\nspec:\n  containers:\n"
		for i, ref := range refs {
			digests[ref] = images.Push(ref, sample.Release(ref))
			pod += fmt.Sprintf("  - {name: c%d, image: '%s/%s'}\n", i, images.Host, ref)
		}
		sh.write("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: "+version+"\n")
		sh.write("app/templates/pod.yaml", pod)
		sh.run("helm", "package", "app")
		file := "app-" + version + ".tgz"
		archive := charts.Publish("app", version, Must(os.ReadFile(filepath.Join(sh.dir, file)))(t))
		sh.write(file+".prov", string(ChartProvenance(archive)))
		charts.Put(file+".prov", Must(os.ReadFile(filepath.Join(sh.dir, file+".prov")))(t))
	}

	release("1.0.0", "team/app:1.0")
	sh.write("restock.yaml", fmt.Sprintf("mirror:\n  onRequest: ['%s/team']\n  charts: [{repository: '%s', name: app}]\n", images.Host, charts.URL))
	stop := sh.sandbox()
	sh.run("restock", "verify", "./app", "--copy")

	release("1.1.0+build.1", "team/app:1.1", "team/sidecar:2.0")
	_, _, code := sh.try("restock", "verify", "./app")
	Equal(t, "verify's exit code after the bump", code, 1)
	Contains(t, sh.run("restock", "verify", "./app", "--copy"), "2 of 2 images mirrored")
	sh.run("restock", "mirror")

	images.Reset(wan.Shape{Intercept: func(string, http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }})
	charts.Before(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
	inMirror := func(host string) string { return "$RESTOCK_REGISTRY/mirror/" + strings.Replace(host, ":", "-", 1) }
	sh.run("sh", "-c", "aws ecr get-login-password | helm registry login --plain-http -u AWS --password-stdin $RESTOCK_REGISTRY")
	sh.run("sh", "-c", "mkdir pulled && helm pull --plain-http --prov -d pulled --version 1.1.0+build.1 oci://"+inMirror(charts.Host)+"/stable/app")
	for _, file := range []string{"app-1.1.0+build.1.tgz", "app-1.1.0+build.1.tgz.prov"} {
		sh.run("cmp", file, filepath.Join("pulled", file))
	}
	sh.run("sh", "-c", "aws ecr get-login-password | "+crane+" auth login -u AWS --password-stdin $RESTOCK_REGISTRY")
	for ref, digest := range digests {
		sh.run("sh", "-c", "rm -rf image && "+crane+" pull --format oci "+inMirror(images.Host)+"/"+ref+" image")
		Contains(t, sh.run("cat", "image/index.json"), digest)
	}
	code, output := stop(syscall.SIGINT)
	Equal(t, "the sandbox's exit code", code, 0)
	Equal(t, "repositories that the destroy kept as the only copy", strings.Count(output, "kept repository"), 3)
}
