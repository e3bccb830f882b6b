package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/test/wan"
	"github.com/restock/restock/internal/worker"
)

const replayed = `
layers: {bucket: my-artifacts}
mirror:
  images: [{source: '127.0.0.1:1001/grafana/grafana:9.0.5', target: mirror/docker.io/grafana/grafana}]
`

func samples(t *testing.T, folder string) map[string][]byte {
	all := map[string][]byte{}
	for _, path := range Must(filepath.Glob(filepath.Join("..", "..", "..", "events", folder, "*.json")))(t) {
		all[filepath.Base(path)] = Must(os.ReadFile(path))(t)
	}
	if len(all) == 0 {
		t.Fatalf("events/%s has no samples", folder)
	}
	return all
}

func invoke(w *World, spec worker.Spec, event []byte) string {
	out := Must(w.Lambda(Home).Invoke(w.T.Context(), &lambda.InvokeInput{FunctionName: new(w.Stack.FunctionName(spec)), Payload: event}))(w.T)
	Equal(w.T, "the function's error", out.FunctionError, nil)
	return string(out.Payload)
}

func TestEveryWorkerSampleIsReplayed(t *testing.T) {
	tmpl := synthesize(t, replayed)
	for _, spec := range []worker.Spec{worker.LayerPublisher, worker.ImageMirror} {
		for name, event := range samples(t, spec.Name) {
			t.Run(spec.Name+"/"+name, func(t *testing.T) {
				Run(t, func(t *testing.T, w *World) {
					// There is work for both jobs, and nothing but the sample says so.
					upstream := w.Upstream(false)
					upstream.Push("grafana/grafana:9.0.5", sample.Release("old"))
					w.CreateBucket("my-artifacts", cloud.BucketOptions{Region: Home})
					deploy(w, tmpl, replayed)
					digest := upstream.Push("grafana/grafana:9.0.5", sample.Release("new"))
					w.Put("layers/web fonts.zip", sample.Python(""))

					reply := invoke(w, spec, event)
					w.Settle()
					Equal(t, "published", len(w.Versions(Home, "web-fonts")) == 1, spec == worker.LayerPublisher && name != "s3-test-event.json")
					Equal(t, "mirrored", w.Mirror().Digest("mirror/docker.io/grafana/grafana:9.0.5") == digest, spec == worker.ImageMirror)
					if name == "sqs-partial-failure.json" {
						Equal(t, "the reply", reply, `{"batchItemFailures":[{"itemIdentifier":"message-2"}]}`)
					} else if strings.HasPrefix(name, "sqs-") {
						Equal(t, "the reply", reply, `{"batchItemFailures":[]}`)
					}
				})
			})
		}
	}
}

func TestEveryCustomResourceSampleIsReplayed(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		OK(t, w.Stack.Stage(Config(t, replayed)))
		all, p := samples(t, worker.StackLifecycle.Name), w.Stack.Properties
		for _, step := range []struct {
			name, status string
			repositories int
		}{{"create.json", "CREATE_IN_PROGRESS", 1}, {"update.json", "UPDATE_COMPLETE", 1}, {"delete.json", "DELETE_IN_PROGRESS", 0}} {
			url, answers := w.ResponseURL()
			w.Stack.SetStatus(step.status)
			invoke(w, worker.StackLifecycle, []byte(strings.NewReplacer(
				"https://example.com/presigned", url, "s3://cdk-assets/config.json", p.Config,
				cloud.ARN("cloudformation", Home, "stack/restock/5b918d10-cd98-11ea-90d5-0a9cd3354c18"), w.Stack.ID,
				"https://sqs.us-east-1.amazonaws.com/123456789012/restock-layers", p.LayerQueue,
				"https://sqs.us-east-1.amazonaws.com/123456789012/restock-mirror", p.MirrorQueue,
			).Replace(string(all[step.name]))))
			Contains(t, string(<-answers), `"Status":"SUCCESS"`, `"PhysicalResourceId":"restock-RestockLifecycleD5A66A90"`)
			Equal(t, "repositories after "+step.name, len(w.Held("repository")), step.repositories)
			delete(all, step.name)
		}
		Equal(t, "samples that were not replayed", slices.Collect(maps.Keys(all)), nil)
	})
}

// eventful brings about each event and metric.
func eventful(w *World, tmpl *template, upstream *Registry) {
	upstream.Push("grafana/grafana:9.0.5", sample.Release("old"))
	deploy(w, tmpl, replayed)
	w.Upload("layers/fonts.zip", sample.Python(""))
	w.Upload("layers/fonts.zip", []byte("not a zip"))
	w.Upload("layers/fonts.zip", sample.Python("mended"))
	upstream.Push("grafana/grafana:9.0.5", sample.Release("new"))
	w.Sweep()
	upstream.Delete("grafana/grafana:9.0.5")
	w.Sweep()

	key := filepath.Join(w.T.(testing.TB).TempDir(), "grafana.pub")
	OK(w.T, os.WriteFile(key, []byte(NewKey(w.T).PEM()), 0o644))
	w.Deploy(replayed+"  signers: {'127.0.0.1:1001': {key: %q}}", key)
	w.Sweep()
}

func TestEmittedEventsHaveTheShapeOfTheirSamples(t *testing.T) {
	tmpl := synthesize(t, replayed)
	Run(t, func(t *testing.T, w *World) {
		eventful(w, tmpl, w.Upstream(false))
		shape := func(source string, detail []byte) map[string]string {
			var fields map[string]any
			OK(t, json.Unmarshal(detail, &fields))
			types := map[string]string{"(source)": source}
			for name, value := range fields {
				types[name] = fmt.Sprintf("%T", value)
			}
			return types
		}
		emitted, documented := map[string]map[string]string{}, map[string]map[string]string{}
		for _, e := range w.Events() {
			emitted[e.DetailType] = shape(e.Source, []byte(e.Detail))
		}
		for _, data := range samples(t, "emitted") {
			var e struct {
				Source     string
				DetailType string `json:"detail-type"`
				Detail     json.RawMessage
			}
			OK(t, json.Unmarshal(data, &e))
			documented[e.DetailType] = shape(e.Source, e.Detail)
		}
		Equal(t, "the events", emitted, documented)
	})
}

func TestEveryAlarmWatchesSomethingThatIsEmitted(t *testing.T) {
	tmpl := synthesize(t, replayed)
	Run(t, func(t *testing.T, w *World) {
		upstream := w.Upstream(false)
		eventful(w, tmpl, upstream)
		w.Stack.MirrorQueue.Send("not an event", 0)
		// Each job gets a cause while it has another.
		w.Upload("layers/a.zip", []byte("not a zip"))
		w.Upload("layers/b.zip", []byte("not a zip"))
		upstream.Reset(wan.Shape{Intercept: func(_ string, rw http.ResponseWriter, _ *http.Request) bool {
			rw.WriteHeader(http.StatusServiceUnavailable)
			return true
		}})
		w.Sweep()

		emitted := map[string]bool{}
		for line := range strings.Lines(w.Output.String()) {
			var fields map[string]any
			OK(t, json.Unmarshal([]byte(line), &fields)) // every line is JSON
			for _, m := range convert[struct {
				CloudWatchMetrics []struct {
					Namespace  string
					Dimensions [][]string
					Metrics    []struct{ Name string }
				}
			}](t, fields["_aws"]).CloudWatchMetrics {
				key := m.Namespace + " " + m.Metrics[0].Name
				for _, dimension := range m.Dimensions[0] {
					key += fmt.Sprintf(" %s=%s", dimension, fields[dimension])
				}
				emitted[key] = emitted[key] || fields[m.Metrics[0].Name].(float64) > 0
			}
		}
		Equal(t, "how many metrics there are, whatever is configured", len(emitted), 10)

		alarms := 0
		for id, resource := range tmpl.Resources {
			if resource.Type != "AWS::CloudWatch::Alarm" {
				continue
			}
			alarms++
			alarm := convert[struct {
				Namespace, MetricName string
				AlarmActions          []any
				Dimensions            []struct{ Name, Value any }
			}](t, resource.Properties)
			key := alarm.Namespace + " " + alarm.MetricName
			for _, d := range alarm.Dimensions {
				key += fmt.Sprintf(" %s=%v", d.Name, d.Value)
			}
			// SQS emits the one about dead letters.
			deadLetters := strings.HasPrefix(key, "AWS/SQS ApproximateNumberOfMessagesVisible ") && strings.Contains(key, "DeadLetters")
			if !emitted[key] && !deadLetters || len(alarm.AlarmActions) != 1 {
				t.Errorf("%s watches %s, and tells %v", id, key, alarm.AlarmActions)
			}
		}
		Equal(t, "alarms", alarms, 8)
	})
}
