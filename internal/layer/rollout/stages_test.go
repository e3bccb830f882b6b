package rollout_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/restock/restock/internal/layer/rollout"
	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/view"
)

func tag(w *World, function, key, value string) {
	Must(w.Lambda(Home).TagResource(w.T.Context(), &lambda.TagResourceInput{
		Resource: new(cloud.ARN("lambda", Home, "function:"+function)), Tags: map[string]string{key: value},
	}))(w.T)
}

func TestTagsPickAStage(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		twoVersions(w, "")
		for name, tags := range map[string]map[string]string{
			"dev-api": {"env": "dev", "team": "a=b"}, "dev-web": {"env": "dev"}, "prod": {"env": "prod", "team": "a=b"}, "bare": nil,
		} {
			in := FunctionInput(name, python, arn(Home, "a:1"))
			in.Tags = tags
			Must(w.Lambda(Home).CreateFunction(t.Context(), in))(t)
		}
		w.CreateAlias(Home, "prod", "live", w.PublishFunction(Home, "prod"), nil)
		dev := []string{"env=dev"}
		for says, o := range map[string]rollout.Options{
			`the tags ["env=Dev"]`:       {Tags: []string{"env=Dev"}},
			`the tags ["env="]`:          {Tags: []string{"env="}},
			`["env=dev" "env=prod"]`:     {Tags: []string{"env=dev", "env=prod"}},
			"no function that you named": {Tags: dev, Functions: []string{"prod"}},
			`an alias "live"`:            {Tags: dev, Aliases: []string{"live"}},
			`an alias "lvie"`:            {Aliases: []string{"live", "lvie"}},
		} {
			o.Apply = true
			_, err := operator(w).Rollout(t.Context(), "a", o)
			Contains(t, err, says, "nothing was changed")
		}
		Equal(t, "updates", Count(w.Calls(), "UpdateFunctionConfiguration"), 0)

		expect(t, roll(w, rollout.Options{Tags: dev, Functions: []string{"dev-web", "prod"}}), true, "move dev-web")
		result := roll(w, rollout.Options{Tags: []string{"env=dev", "team=a=b"}, Apply: true})
		expect(t, result, true, "moved dev-api")
		Contains(t, printed(result), "--tag left out 3 functions")

		w.Authorize(func(c cloud.Call) bool { return c.Operation != "ListTags" || !strings.HasSuffix(c.Resource, "dev-web") })
		result = roll(w, rollout.Options{Tags: dev, Apply: true})
		expect(t, result, false, "current dev-api")
		Contains(t, printed(result), "left out 1 function whose tags cannot be read", "lambda:ListTags")
	})
}

func TestAChosenVersionIsTheSameContentInEveryRegion(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		twoVersions(w, "")
		w.Deploy("layers: {defaults: {regions: %s}}", west) // where 1 is home's 2
		w.Upload("layers/a.zip", sample.Python("three"))
		w.PublishByHand(Home, "a", sample.Python("theirs")) // 4
		w.PublishByHand(west, "a", sample.Python("theirs")) // 3
		w.PublishByHand(west, "a", sample.Python("other"))
		w.CreateFunction(Home, "f", python, arn(Home, "a:3"))
		w.CreateFunction(west, "g", python, arn(west, "a:2"))
		goTo := func(version int64, home, there string) *rollout.Result {
			result := roll(w, rollout.Options{Version: version, Apply: true})
			Equal(t, fmt.Sprint("the layers for ", version), append(w.LayersOf(Home, "f"), w.LayersOf(west, "g")...),
				[]string{arn(Home, home), arn(west, there)})
			return result
		}
		expect(t, goTo(2, "a:2", "a:1"), true, "moved f", "moved g")
		result := goTo(1, "a:1", "a:1")
		expect(t, result, false, "moved f", "skip g")
		Contains(t, printed(result), "no version in this region has the content")
		expect(t, goTo(4, "a:4", "a:3"), true, "moved f", "moved g")
		Equal(t, "the pointer", w.Pointer(Home, "a"), arn(Home, "a:3"))

		_, err := operator(w).Rollout(t.Context(), "a", rollout.Options{Version: 9})
		Contains(t, err, "a has no version 9")
	})
}

func TestAHoldAppliesToAChosenVersion(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		oldFunction(w)
		onFirst(w, "GetFunctionConfiguration", func() { Must(w.Deployment().Rollback(t.Context(), "a", 1, ""))(t) })
		expect(t, roll(w, rollout.Options{Version: 2, Apply: true}), false, "failed f")

		w.PublishByHand(Home, "a", w.Content(Home, "a", 2))
		for _, version := range []int64{2, 3} {
			_, err := operator(w).Rollout(t.Context(), "a", rollout.Options{Version: version, Apply: true})
			Contains(t, err, "has content that was rolled back")
		}
		Equal(t, "f", standing(w), "$LATEST=a:1")
	})
}

func TestGoingBackFromSomeoneElsesVersionIsSaidFirst(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		twoVersions(w, "")
		w.PublishByHand(Home, "a", sample.Python("hotfix"))
		w.CreateFunction(Home, "f", python, arn(Home, "a:3"))
		w.CreateFunction(Home, "own", python, arn(Home, "a:2"))
		const warning = "going back from the newer version 3, which restock did not publish"
		Contains(t, printed(roll(w, rollout.Options{Version: 1})), warning)

		var log Buffer
		w.Intercept(func(c cloud.Call) error {
			if c.Operation == "UpdateFunctionConfiguration" && strings.Contains(c.Resource, "/f/") && log.String() == "" {
				t.Error("f was updated before the warning")
			}
			return nil
		})
		result := roll(w, rollout.Options{Version: 1, Apply: true, BeforeMove: (&view.Printer{Stderr: &log}).BeforeMove})
		expect(t, result, true, "moved f", "moved own")
		Equal(t, "the log", log.String(), "f in us-east-1: "+warning+"\n")
		Contains(t, printed(result), warning)
	})
}

// nativeZip is only for Python 3.12 on x86_64.
func nativeZip(more ...sample.File) []byte {
	module := sample.ELF{Machine: elf.EM_X86_64, Exports: []string{"PyInit__fast"}}
	return sample.Zip(append(more,
		sample.File{Name: "python/fast/__init__.py", Body: "from fast._fast import run\n"},
		sample.File{Name: "python/fast/_fast.cpython-312-x86_64-linux-gnu.so", Body: string(module.Bytes())},
	)...)
}

// mixedFleet makes functions on a:1, of which nativeZip suits only those named fit.
func mixedFleet(w *World) {
	arm := FunctionInput("arm", "python3.12", arn(Home, "a:1"))
	arm.Architectures = []types.Architecture{types.ArchitectureArm64}
	Must(w.Lambda(Home).CreateFunction(w.T.Context(), arm))(w.T)
	w.CreateFunction(Home, "fit", "python3.12", arn(Home, "a:1"))
	w.CreateFunction(Home, "old", "python3.11", arn(Home, "a:1"))
}

// watchDownloads returns a rollout whose downloads are counted, and fail if broken is an error.
func watchDownloads(w *World, broken error) (apply func() *rollout.Result, downloads *atomic.Int64) {
	d, downloads := w.Deployment(), &atomic.Int64{}
	next := d.AWS.HTTPClient
	d.AWS.HTTPClient = clientFunc(func(r *http.Request) (*http.Response, error) {
		if strings.HasPrefix(r.URL.Path, "/_sandbox/") && downloads.Add(1) > 0 && broken != nil {
			return nil, broken
		}
		return next.Do(r)
	})
	return func() *rollout.Result { return Must(d.Rollout(w.T.Context(), "a", rollout.Options{Apply: true}))(w.T) }, downloads
}

func TestAFunctionThatTheZipDoesNotSuitIsSkipped(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("layers: {defaults: {regions: %s}}", west)
		w.Upload("layers/a.zip", sample.Python("one"))
		w.Upload("layers/a.zip", nativeZip())
		mixedFleet(w)
		w.CreateFunction(west, "far", "python3.12", arn(west, "a:1"))
		expect(t, roll(w, rollout.Options{}), true, "skip arm", "move fit", "skip old", "move far")

		applyAll, _ := watchDownloads(w, errors.New("the proxy is down"))
		result := applyAll()
		expect(t, result, false, "failed arm", "failed fit", "failed old", "failed far")
		Contains(t, printed(result), "could not be checked", "the proxy is down")

		applyAll, downloads := watchDownloads(w, nil)
		result = applyAll()
		expect(t, result, false, "skip arm", "moved fit", "skip old", "moved far")
		Contains(t, printed(result), "does not suit python3.12, arm64", "does not suit python3.11, x86_64", "must run on python3.11")
		Equal(t, "downloads", downloads.Load(), 1)

		w.Deploy("layers: {defaults: {regions: %s, checks: warn}}", west)
		expect(t, apply(w), true, "moved arm", "current fit", "moved old", "current far")
		applyAll()
		Equal(t, "downloads, once nothing is to move", downloads.Load(), 1)
	})
}

func TestARefusalThatIsNotThePlatformsDoingBlocksNothing(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("")
		w.Upload("layers/a.zip", sample.Python("one"))
		mixedFleet(w)
		flawed := nativeZip(sample.File{Name: "python/link", Body: "../../../outside", Mode: fs.ModeSymlink | 0o777})
		undeclared := zipcheck.Check(bytes.NewReader(flawed), int64(len(flawed)), zipcheck.Options{})
		Equal(t, "whether the zip is refused anyway", undeclared.Has(zipcheck.Refused), true)
		w.PublishByHand(Home, "a", flawed)
		expect(t, roll(w, rollout.Options{Version: 2, Apply: true}), false, "skip arm", "moved fit", "skip old")
	})
}
