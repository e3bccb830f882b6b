package view

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/layer"
	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/service/status"
	"github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/test/wan"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func screenText(lines []screenLine) string {
	var out strings.Builder
	(&Printer{Stdout: &out}).printScreen(lines)
	return out.String()
}

func TestStatusOfALargeDeployment(t *testing.T) {
	testbed.Run(t, func(t *testing.T, w *testbed.World) {
		up := w.Upstream(false)
		var images []string
		for i := range 150 {
			up.Push(fmt.Sprintf("team/app%03d:v1", i), testbed.Artifact("one"))
			images = append(images, fmt.Sprintf("{source: '%s/team/app%03d:v1', target: app%03[2]d}", up.Host, i))
		}
		w.Deploy("layers: {}\nmirror: {images: [%s]}", strings.Join(images, ", "))
		for i := range 25 {
			w.Put(fmt.Sprintf("layers/lib%02d.zip", i), sample.Python("one"))
		}
		w.Settle()
		golden := func(name string) {
			t.Helper()
			r := w.Status().Report
			testbed.OK(t, r.ReadJobs(t.Context(), w.Deployment()))
			got, file := screenText(new(Printer).statusScreen(r)), filepath.Join("testdata", "status", name+".golden")
			if *update {
				testbed.OK(t, os.WriteFile(file, []byte(got), 0o644))
			}
			testbed.Equal(t, name, got, string(testbed.Must(os.ReadFile(file))(t)))

			var all strings.Builder
			(&Printer{Stdout: &all}).printStatusOfAll(r)
			testbed.Contains(t, all.String(), "\nlib24 ", "\napp149:v1 ")
			for line := range strings.Lines(all.String()) {
				if len(line) > text.Width+1 {
					t.Errorf("--all has a line of %d columns: %s", len(line), line)
				}
			}
		}
		golden("healthy")

		w.Upload("layers/lib03.zip", []byte("not a zip"))
		w.Upload("layers/lib07.zip", sample.Python("two"))
		testbed.Must(w.AskLayers(layer.ActionRollback, layer.Request{Layer: "lib07", Version: 1}))(t)
		up.Push("team/app042:v1", testbed.Artifact("two"))
		testbed.Must(w.AskMirror("app042", mirror.Options{}))(t)
		golden("troubled")

		up.Reset(wan.Shape{Intercept: func(_ string, w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != "/v2/" {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			return r.URL.Path != "/v2/"
		}})
		began := time.Now()
		w.Sweep()
		time.Sleep(time.Until(began.Add(14 * time.Minute))) // the retries take about ten minutes, with jitter
		golden("outage")
	})
}

func TestStatusAlwaysFitsTheScreenAndLosesNoNotice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := &status.Report{Name: "restock", Jobs: make([]status.Job, 2)}
		for i := range rapid.IntRange(0, 30).Draw(t, "notices") {
			name := fmt.Sprint(strings.Repeat("n", rapid.IntRange(1, 120).Draw(t, "name")), i)
			word := rapid.SampledFrom([]string{"word ", "x", "漢", "\x1b[31m\n"}).Draw(t, "word")
			r.Findings = append(r.Findings, status.Finding{
				Code: status.Failed, Name: name, State: "failing", NeedsPerson: rapid.Bool().Draw(t, "urgent"),
				Failure: fmt.Sprint(i, " ", strings.Repeat(word, rapid.IntRange(0, 300).Draw(t, "length"))),
				Command: problem.Run("resume", name+" it's"),
			})
		}
		lines := new(Printer).statusScreen(r)
		out := screenText(lines)
		if heightOf(lines) > screenLines || strings.Contains(out, "\x1b") {
			t.Fatalf("too high, or with an escape:\n%s", out)
		}
		left := 0
		if _, rest, found := strings.Cut(out, "Not shown: "); found {
			_, _ = fmt.Sscan(rest, &left) // the sum below tells
		}
		shown := 0
		for _, f := range r.Findings {
			shown += strings.Count(out, problem.Target{}.Format(f.Command))
		}
		if shown+left != len(r.Findings) {
			t.Fatalf("%d whole commands and %d counted, of %d:\n%s", shown, left, len(r.Findings), out)
		}
	})
}

func TestColour(t *testing.T) {
	for setting, want := range map[string]bool{"TERM=xterm": true, "NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		key, value, _ := strings.Cut(setting, "=")
		getenv := func(name string) string { return map[string]string{key: value}[name] }
		testbed.Equal(t, setting, colourWanted(getenv), want)
	}
	testbed.Equal(t, "a painted escape", red.paint("a\x1b[2J", true), "\x1b[31m"+`a\x1b[2J`+"\x1b[0m")
}
