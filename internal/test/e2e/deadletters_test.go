package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/test/wan"
)

func TestDeadLettersClearAfterAnOutageUnderTheTemplatesPolicies(t *testing.T) {
	const yaml = "mirror: {images: [{source: '127.0.0.1:1001/app:1', target: app}, {source: '127.0.0.1:1001/lost:1', target: lost}]}"
	tmpl := synthesize(t, yaml)
	Run(t, func(t *testing.T, w *World) {
		upstream := w.Upstream(false)
		upstream.Push("app:1", sample.Release("app"))
		upstream.Push("lost:1", sample.Release("lost"))
		deploy(w, tmpl, yaml)
		failing := func(path string) wan.Shape {
			return wan.Shape{Intercept: func(_ string, w http.ResponseWriter, req *http.Request) bool {
				if !strings.Contains(req.URL.Path, path) {
					return false
				}
				w.WriteHeader(http.StatusServiceUnavailable)
				return true
			}}
		}

		upstream.Inject(failing("/"))
		for range 4 {
			w.Sweep()
		}
		if letters := len(w.Dead()); letters < 2 || letters > 4 {
			t.Errorf("four sweeps of two repositories left %d letters; want each one's newest, and perhaps the one before", letters)
		}

		upstream.Reset(failing("/lost/"))
		w.Sweep()
		Equal(t, "letters of the repository that works again", Count(w.Dead(), `"app"`), 0)
		Contains(t, w.Dead(), `"lost"`)

		// What Lambda and EventBridge give up is the event itself.
		w.Stack.LayerQueue.SendDead(string(samples(t, "layer-publisher")["s3-test-event.json"]))
		w.Stack.LayerQueue.SendDead(`{"version":"0","source":"aws.events","detail-type":"Scheduled Event","detail":{}}`)
		w.Stack.MirrorQueue.SendDead(`{"version":"0","source":"aws.events","detail-type":"Scheduled Event","detail":{}}`)
		upstream.Reset(wan.Shape{})
		w.Sweep()
		Equal(t, "letters after a clean sweep", w.Dead(), nil)
	})
}

func TestTheSandboxCommandShowsNotices(t *testing.T) {
	upstream := New(t).Upstream(false)
	sh := newShell(t).withRestock()
	sh.write("restock.yaml", fmt.Sprintf("mirror: {images: {source: '%s/app:v1', target: app}}", upstream.Host))
	var output Buffer
	cmd := sh.start(&output, "", "restock", "sandbox", "--env-file", "sandbox.env")
	Eventually(t, "a notice that the tag is missing", func() bool { return strings.Contains(output.String(), "\nNoticeTopic: \"") })
	OK(t, cmd.Process.Signal(syscall.SIGINT))
	OK(t, cmd.Wait())
	_, notice, _ := strings.Cut(output.String(), "NoticeTopic: ")
	notice, _, _ = strings.Cut(notice, "\n")
	Contains(t, notice, "app")
}
