//go:build deploy

package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/test/wan"
)

const (
	stackUpdate = "aws_cloudformation_stack.restock will be updated in-place"
	fontsARN    = "arn:aws:lambda:us-east-1:000000000000:layer:fonts:"
)

// mirrored has a repository for each thing that befalls an image.
var mirrored = []string{"late", "young", "held", "blocked"}

// TestTerraformModule is one deployment's life. Each step starts where the one before it ended.
func TestTerraformModule(t *testing.T) {
	w := newWorkspace(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"fmt, validate and the module's own tests", w.staticChecks},
		{"a bad configuration fails the plan", w.badConfiguration},
		{"a first create that fails", w.failedCreate},
		{"a missing image fails each apply", w.missingImage},
		{"a saved plan applies elsewhere, and an unchanged zip stays one version", w.savedPlan},
		{"a refused zip fails the apply, and an image that went missing comes back", w.refusedZip},
		{"a new zip is the next version, and an image may wait, be held or be blocked", w.newZip},
		{"a second plan shows no change, with upstream down", w.secondPlan},
		{"a new name is refused", w.newName},
		{"an upgrade that rolled back is planned again", w.failedUpgrade},
		{"a configuration that rolled back removes nothing", w.failedUpdate},
		{"a revert and an upgrade, with upstream down", w.revertAndUpgrade},
		{"a stack without its function can be planned", w.damagedStack},
		{"a destroy with full repositories", w.destroy},
	} {
		finished := false
		t.Run(step.name, func(t *testing.T) {
			w.t = t
			step.run(t)
			finished = true
		})
		if !finished {
			return
		}
	}
}

func (w *workspace) staticChecks(t *testing.T) {
	source := filepath.Join(Must(root())(t), "infra", "terraform")
	w.run("tofu", "fmt", "-check", "-diff", "-recursive", source)
	w.tofu("validate")
	module := w.copy()
	module.dir = filepath.Join(module.dir, "restock", "terraform")
	OK(t, os.CopyFS(filepath.Join(module.dir, "tests"), os.DirFS(filepath.Join(source, "tests"))))
	module.run("tofu", "init", "-plugin-dir", w.providers)
	Contains(t, module.run("tofu", "test", "-var", "config={name: mocked, architecture: "+w.architecture+"}"), "4 passed, 0 failed")
}

func (w *workspace) badConfiguration(t *testing.T) {
	w.write("restock.yaml", "mirror:\n  onDestroy: destroy\n")
	Contains(t, w.tofuFails("plan"), "restock.yaml:2", "onDestroy")
}

func (w *workspace) failedCreate(t *testing.T) {
	// A deploy refuses a repository that is someone else's. For a new one with no tags, it would first wait two minutes.
	theirs := &ecr.CreateRepositoryInput{RepositoryName: new("theirs"), Tags: []types.Tag{{Key: new("owner"), Value: new("them")}}}
	Must(w.ecr.CreateRepository(t.Context(), theirs))(t)
	w.configure("theirs")
	Contains(t, w.tofuFails("apply", "-auto-approve"), "ROLLBACK_COMPLETE", "theirs")
	w.tofu("plan", "-destroy")
}

func (w *workspace) missingImage(t *testing.T) {
	for _, repository := range []string{"young", "held", "blocked"} {
		w.upstream.Push(repository+":1", sample.Release(repository))
	}
	w.configure(mirrored...)
	out := w.tofuFails("apply", "-auto-approve")
	Contains(t, out, "aws_lambda_invocation.ensure", "late:1")
	w.expectShortPlan(out)
	Equal(t, "the layer, in the apply that created the stack", w.layerVersions(), []int64{1})
	Contains(t, w.tofuFails("apply", "-auto-approve"), "aws_lambda_invocation.ensure", "late:1")
}

func (w *workspace) savedPlan(t *testing.T) {
	late := w.upstream.Push("late:1", sample.Release("late"))
	before := w.lambdaLink.invocations.Load()
	w.tofu("plan", "-out", "saved", "-replace", "aws_s3_object.fonts")
	Equal(t, "invocations by the plan", w.lambdaLink.invocations.Load()-before, 0)
	w.moveElsewhere()
	w.tofu("apply", "saved")
	Equal(t, "the image after the apply", w.lateDigest(), late)
	Equal(t, "the layer's versions", w.layerVersions(), []int64{1})

	got := w.outputs()
	image := got.Restock.Value.Images[w.upstream.Host+"/late:1"]
	platform := Must(sample.Release("late").IndexManifest())(t).Manifests[0]
	Equal(t, "the image's URI", image.URI, got.Restock.Value.Registry+"/late:1")
	Equal(t, "its digest", image.Digest, late)
	Equal(t, "a platform's digest", image.Platforms[platform.Platform.String()], platform.Digest.String())
	Equal(t, "the layer's ARN", got.Fonts.Value.ARN, fontsARN+"1")
	Equal(t, "its ARNs", got.Fonts.Value.ARNs, map[string]string{"us-east-1": fontsARN + "1"})
	Contains(t, got.Restock.Value.AlarmTopic, "arn:aws:sns:us-east-1:")
	Contains(t, got.Restock.Value.NoticeTopic, "arn:aws:sns:us-east-1:")
	Equal(t, "the two topics are one", got.Restock.Value.NoticeTopic == got.Restock.Value.AlarmTopic, false)
	Equal(t, "the parameters' prefix", got.Restock.Value.ParameterPrefix, "/restock/layers/")
}

func (w *workspace) refusedZip(t *testing.T) {
	gone := &ecr.BatchDeleteImageInput{RepositoryName: new("late"), ImageIds: []types.ImageIdentifier{{ImageTag: new("1")}}}
	Must(w.ecr.BatchDeleteImage(t.Context(), gone))(t)
	Equal(t, "the deleted image", w.lateDigest(), "")
	w.write("fonts.zip", "not a zip")
	Contains(t, w.tofuFails("apply", "-auto-approve"), "aws_lambda_invocation.await", "not a zip")
	Equal(t, "the image after the apply", w.lateDigest(), w.upstream.Digest("late:1"))
}

// newZip leaves the three images so. The upgrade later calls ensure on them.
// The held one's digest cannot be checked: asked to delete its was- tag, MiniStack deletes the image.
func (w *workspace) newZip(t *testing.T) {
	w.upstream.Push("young:1", sample.Release("younger"))
	w.upstream.Push("held:1", sample.Release("bad"))
	Contains(t, w.run("restock/restock", "mirror"), "1 copied", "1 waiting")
	w.run("restock/restock", "rollback", "held:1")
	w.run("restock/restock", "block", "blocked:1", "--apply")

	w.write("fonts.zip", string(sample.Python("new fonts")))
	w.tofu("apply", "-auto-approve")
	got := w.outputs()
	Equal(t, "the new zip's ARN", got.Fonts.Value.ARN, fontsARN+"2")
	Equal(t, "the blocked image", got.Restock.Value.Images[w.upstream.Host+"/blocked:1"].Digest, "")
}

func (w *workspace) secondPlan(t *testing.T) {
	w.upstream.Reset(wan.Shape{Intercept: func(_ string, reply http.ResponseWriter, _ *http.Request) bool {
		reply.WriteHeader(http.StatusServiceUnavailable)
		return true
	}})
	if state := w.read("terraform.tfstate"); strings.Contains(state, w.machines) {
		t.Errorf("the state names a folder under %s", w.machines)
	}
	w.moveElsewhere()
	Contains(t, w.tofu("plan", "-detailed-exitcode"), "No changes.")
}

func (w *workspace) newName(t *testing.T) {
	before := w.read("restock.yaml")
	w.write("restock.yaml", "name: other\n"+before)
	Contains(t, w.tofuFails("plan"), `name is "other", but this deployment is "restock"`)
	w.write("restock.yaml", before)
}

// failedUpgrade changes only the template, which the provider does not notice rolling back.
func (w *workspace) failedUpgrade(t *testing.T) {
	const file = "restock/terraform/template.json"
	released := w.read(file)
	var template map[string]any
	OK(t, json.Unmarshal([]byte(released), &template))
	template["Resources"].(map[string]any)["Broken"] = map[string]any{
		"Type": "Custom::Broken", "Properties": map[string]any{"ServiceToken": "arn:aws:lambda:us-east-1:000000000000:function:none"},
	}
	w.write(file, string(Must(json.Marshal(template))(t)))
	Contains(t, w.tofuFails("apply", "-auto-approve"), "UPDATE_ROLLBACK_COMPLETE")
	Contains(t, w.tofu("plan"), stackUpdate)
	w.write(file, released)
}

func (w *workspace) failedUpdate(t *testing.T) {
	w.configure(append([]string{"theirs"}, mirrored...)...)
	for range 2 {
		out := w.tofuFails("apply", "-auto-approve")
		Contains(t, out, stackUpdate, "UPDATE_ROLLBACK_COMPLETE", "theirs")
		w.expectShortPlan(out)
		w.expectLiveArtifacts()
	}
}

func (w *workspace) revertAndUpgrade(t *testing.T) {
	w.configure(mirrored...)
	file := fmt.Sprintf("restock/terraform/functions/%s/image-mirror.zip", w.architecture)
	w.write(file, withComment(t, w.read(file), "the next release"))
	before := w.parameters()
	out := w.tofu("apply", "-auto-approve")
	after := w.parameters()
	Equal(t, "the changed function has a new key", after["ImageMirrorKey"] != before["ImageMirrorKey"], true)
	Equal(t, "an unchanged function's key", after["LayerPublisherKey"], before["LayerPublisherKey"])
	w.expectLiveArtifacts()
	Equal(t, "how many artifacts are left", len(w.artifacts()), 5)
	Equal(t, "the plan replaces the zip", strings.Contains(out, "aws_s3_object.fonts must be replaced"), false)
	Equal(t, "the layer's ARN", w.outputs().Fonts.Value.ARN, fontsARN+"2")
	w.upstream.Reset(wan.Shape{})
}

// withComment returns a zip with the same files, and other bytes.
func withComment(t *testing.T, original, comment string) string {
	var out bytes.Buffer
	writer := zip.NewWriter(&out)
	for _, file := range Must(zip.NewReader(strings.NewReader(original), int64(len(original))))(t).File {
		OK(t, writer.Copy(file))
	}
	OK(t, writer.SetComment(comment))
	OK(t, writer.Close())
	return out.String()
}

func (w *workspace) damagedStack(t *testing.T) {
	w.lambdaLink.functionsGone.Store(true)
	defer w.lambdaLink.functionsGone.Store(false)
	Contains(t, w.tofu("plan"), "data.aws_lambda_invocation.found will be read during apply")
}

func (w *workspace) destroy(t *testing.T) {
	w.expectShortPlan(w.tofu("plan", "-destroy", "-out", "saved"))
	Equal(t, "the image before the destroy", w.lateDigest(), w.upstream.Digest("late:1"))
	w.endLeases()
	before := w.lambdaLink.invocations.Load()
	out := w.tofu("apply", "saved")
	Equal(t, "invocations by the destroy", w.lambdaLink.invocations.Load()-before, 0)
	untilStackIsGone, _, found := strings.Cut(out, "aws_cloudformation_stack.restock: Destruction complete")
	Equal(t, "the stack goes before its artifacts", found && !strings.Contains(untilStackIsGone, "aws_s3_object.artifact"), true)
	Equal(t, "the repositories that stay", w.repositories(), []string{"held", "theirs"})
	Equal(t, "the artifacts", w.artifacts(), nil)
	Equal(t, "the layer's versions, which are kept by default", w.layerVersions(), []int64{2, 1})
}
