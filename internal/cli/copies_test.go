package cli_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

func TestAReferenceKeepsTheCopyThatItNames(t *testing.T) {
	const region = "us-west-2"
	w := New(t)
	up, west := w.Upstream(false), w.MirrorIn(region)
	for _, tag := range []string{"v1", "v2", "v3"} {
		up.Push("app:"+tag, sample.Release(tag))
	}
	file := fmt.Sprintf(`mirror: {regions: [%s], onRequest: ['%s'], images: [
  {source: '%[2]s/app', tags: [v1, v2], target: index},
  {source: '%[2]s/app', tags: [v1], platform: linux/arm64, target: lambda}]}`, region, up.Host)
	w.Deploy("%s", file)
	restock := commandIn(t, w)
	lambda, upstream := podWith(w.Host+"/lambda:v1"), podWith(up.Host+"/app:v1")
	both := lambda + "\n---\n" + upstream

	Equal(t, "rewritten for a region", restock(0, both, "rewrite", "--region", region),
		podWith(west.Direct+"/lambda:v1")+"\n---\n"+podWith(west.Direct+"/index:v1"))

	Contains(t, restock(0, both, "verify", "-"), "2 of 2 images")
	Contains(t, restock(0, podWith(w.Host+"/index:v1")+"\n---\n"+upstream, "verify", "-"), "1 of 1 image")
	for _, in := range []string{Home, region} {
		Must(ecr.NewFromConfig(w.User(in)).BatchDeleteImage(t.Context(), &ecr.BatchDeleteImageInput{
			RepositoryName: new("lambda"), ImageIds: []types.ImageIdentifier{{ImageTag: new("v1")}},
		}))(t)
	}
	Contains(t, restock(1, both, "verify", "-"), "lambda has no v1", "--copy", "1 of 2 images")
	restock(0, both, "verify", "-", "--copy")

	// A request would put an index into Lambda's repository.
	for _, tag := range []string{"v2", "v3"} {
		unlisted := podWith(w.Host + "/lambda:" + tag)
		Contains(t, restock(1, unlisted, "verify", "-"), "lambda has no "+tag, "`target: lambda`")
		Contains(t, restock(1, unlisted, "verify", "-", "--copy"), "lambda has no "+tag, "`target: lambda`")
		Contains(t, restock(1, "", "mirror", "lambda:"+tag), "`target: lambda`")
	}
	restock(0, podWith(w.Host+"/index:v3"), "verify", "-", "--copy")

	OK(t, os.WriteFile("restock.yaml", []byte(file), 0o600))
	Equal(t, "rewritten for home", restock(0, lambda, "rewrite"), lambda)
	renames := restock(0, both, "scan", "-", "--format", "kustomize")
	Contains(t, renames, "name: "+up.Host+"/app\n    newName: "+w.Host+"/index")
	Equal(t, "Lambda's copy is renamed", strings.Contains(renames, "/lambda"), false)
	Equal(t, "the list", restock(0, both, "scan", "-", "--to", w.Host), up.Host+"/app:v1\n")
}

func TestAdviceAndPruneFollowTheNamedCopy(t *testing.T) {
	g := newGitOps(t)
	up := g.world.Upstream(false)
	for _, tag := range []string{"v1", "v2", "v3"} {
		up.Push("app:"+tag, sample.Release(tag))
	}
	configure := func(tags string) {
		OK(t, os.WriteFile("restock.yaml", fmt.Appendf(nil, `mirror: {images: [
  {source: '%s/app', tags: [%s]},
  {source: '%[1]s/app', tags: [%[2]s], platform: linux/arm64, target: lambda}]}`, up.Host, tags), 0o600))
	}
	configure("v1, v2")
	v1, v2 := podWith(g.mirror+"/lambda:v1"), podWith(g.mirror+"/lambda:v2")
	Contains(t, g.run(1, v1, "verify", "-"), "`restock mirror --to "+g.mirror+" lambda:v1`")
	g.run(0, "", "mirror", "lambda:v1")
	g.run(0, v1, "verify", "-")

	g.run(0, "", "mirror")
	configure("v3")
	g.run(0, "", "mirror")
	Contains(t, g.run(0, v1, "prune", "--images", "--older-than", "0s", "--in-use", "-", "--apply", "--unshared"), "in use at")
	g.run(0, v1, "verify", "-")
	g.run(1, v2, "verify", "-")
}

func TestAChartKeepsTheCopyThatItNames(t *testing.T) {
	g := newGitOps(t).withStandIn()
	OK(t, os.WriteFile("restock.yaml", fmt.Appendf(nil, `mirror: {images: ['%s/app:v1'], charts: [
  {repository: '%s', name: web, versions: [1.0.0], target: first/web},
  {repository: '%[2]s', name: web, versions: [1.0.0], target: second/web}]}`, g.images, g.charts.URL), 0o600))
	app := strings.Replace(g.application("1.0.0", "valuesObject: {tag: v1}"), g.charts.URL, g.mirror+"/second", 1)
	Equal(t, "the rewritten release", g.run(0, app, "rewrite"), app)

	g.run(0, "", "mirror", "first/web", g.images+"/app:v1")
	Contains(t, g.run(1, app, "verify", "-"), "second/web has no 1.0.0")
	Contains(t, g.run(0, app, "verify", "-", "--copy"), "1 of 1 image mirrored", "1 of 1 chart mirrored")
}
