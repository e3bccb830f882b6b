package cli_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/restock/restock/internal/sandbox"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

func TestVerifyDoesNotPassWhenItCannotTellTheRegions(t *testing.T) {
	w := New(t)
	up, restock := w.Upstream(false), commandIn(t, w)
	up.Push("app:v1", sample.Release("one"))
	file := "mirror: {regions: [us-west-2], images: ['" + up.Host + "/app:v1']}"
	w.Deploy("%s", file)
	pod := podWith(up.Host + "/app:v1")

	t.Setenv("AWS_REGION", oregon)
	Contains(t, restock(1, pod, "verify", "-"), "cannot tell which regions", "no deployment")
	t.Setenv("AWS_REGION", Home)

	w.Authorize(func(c cloud.Call) bool { return c.Principal != sandbox.User || c.Operation != "GetObject" })
	Contains(t, restock(1, pod, "verify", "-"), "cannot tell which regions", "--config", "--region "+Home)
	Contains(t, restock(1, pod, "verify", "-", "--region", oregon), "cannot tell which regions")
	restock(0, pod, "verify", "-", "--region", Home)
	OK(t, os.WriteFile("restock.yaml", []byte(file), 0o644))
	Contains(t, restock(0, pod, "verify", "-"), w.Host, w.MirrorIn(oregon).Direct)
}

func TestVerifyNeedsNoMoreOfTheDeploymentThanGrantPullGives(t *testing.T) {
	w := New(t)
	up, restock := w.Upstream(false), commandIn(t, w)
	up.Push("app:v1", sample.Release("one"))
	w.Deploy("mirror: {regions: [us-west-2], images: ['%s/app:v1']}", up.Host)
	granted := regexp.MustCompile(`/(deployment(\.copy)?\.json|configs/.*)$`)
	w.Authorize(func(c cloud.Call) bool {
		return c.Principal != sandbox.User || c.Service == "ecr" || c.Service == "sts" ||
			c.Operation == "GetObject" && granted.MatchString(c.Resource)
	})

	Contains(t, restock(0, podWith(up.Host+"/app:v1"), "verify", "-"), w.Host, w.MirrorIn(oregon).Direct)
	restock(0, podWith(up.Host+"/app:v1"), "verify", "-", "--region", oregon)
	Contains(t, restock(1, podWith(up.Host+"/app:v2"), "verify", "-"), "0 of 1 image mirrored")
}
