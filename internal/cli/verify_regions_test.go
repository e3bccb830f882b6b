package cli_test

import (
	"os"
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
	restock(0, pod, "verify", "-", "--region", Home)
	OK(t, os.WriteFile("restock.yaml", []byte(file), 0o644))
	Contains(t, restock(0, pod, "verify", "-"), w.Host, w.MirrorIn(oregon).Direct)
}
