package main

import (
	"fmt"
	"strings"

	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/test/wan"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/queue"
	"github.com/restock/restock/internal/worker/telemetry"
)

// US dollars in us-east-1, with no free tier. Check them against AWS's price lists.
const (
	s3Write      = 0.005 / 1e3
	s3Read       = 0.0004 / 1e3
	sqsRequest   = 0.40 / 1e6
	invocation   = 0.20 / 1e6
	gbSecond     = 0.0000133334 // arm64
	logGB        = 0.50
	monitoring   = 8*0.10 + 3.00 // alarms and the dashboard
	monthHours   = 30 * 24
	metricHour   = 0.30 / monthHours        // a metric is billed only for the hours in which it is sent
	idlePolls    = 2 * 5 * 3 * 60 * 24 * 30 // two queues, five pollers each, a poll every 20 s
	requestTakes = 0.1                      // seconds of a function's time, assumed
)

// cost counts one unchanged run of each job with its review, for 150 images and 25 layers, and prices a month of them.
func (b *bench) cost() {
	w, images := testbed.New(b), testbed.Tiny(150, 1)
	from, invocations := w.Upstream(false), countInvocations(w)
	from.Seed(images)
	w.Deploy("%s", images.Images(from.Host))
	for i := range 25 {
		w.Upload(fmt.Sprintf("layers/l%d.zip", i), sample.Python(fmt.Sprint(i)))
	}
	total := monitoring + idlePolls*sqsRequest
	fmt.Printf("CloudWatch alarms and dashboard: $%.2f\npolling two idle queues: $%.2f\n", monitoring, idlePolls*sqsRequest)
	for _, job := range []struct {
		spec         worker.Spec
		queue        *cloud.Queue
		runs, pieces float64
	}{{worker.LayerPublisher, w.Stack.LayerQueue, 30 * 96, 25}, {worker.ImageMirror, w.Stack.MirrorQueue, 30 * 4, 150}} {
		w.Sweep() // the first review after a change reads every record
		w.Calls()
		from.Reset(wan.Shape{})
		invocations[job.spec.Name].Store(0)
		logged := len(w.Output.String())
		job.queue.Send(queue.Sweep, 0)
		w.Settle()
		calls := w.Calls()
		count := func(part string) float64 { return float64(testbed.Count(calls, part)) }
		writes, requests := count("s3 Put")+count("s3 List"), float64(len(calls))+float64(from.Counts()[wan.Requests])
		invoked := float64(invocations[job.spec.Name].Load())
		run := writes*s3Write + (count("s3 ")-writes)*s3Read + (count("sqs ")+2*(job.pieces+1))*sqsRequest + invoked*invocation +
			requests*requestTakes*float64(job.spec.MemoryMiB)/1024*gbSecond + float64(len(w.Output.String())-logged)/1e9*logGB
		total += run * job.runs
		fmt.Printf("%s, %.0f runs of %.0f invocations and %.0f requests (%.0f S3 writes or lists, %.0f S3 reads): $%.2f\n",
			job.spec.Name, job.runs, invoked, requests, writes, count("s3 ")-writes, run*job.runs)

		metrics, hours := metricsIn(w.Output.String()[logged:]), min(job.runs, monthHours)
		billed := float64(metrics) * hours * metricHour
		total += billed
		fmt.Printf("%s, %d of its metrics in %.0f hours: $%.2f\n", job.spec.Name, metrics, hours, billed)
	}
	fmt.Printf("a month, without storage: $%.2f\n", total)
}

// metricsIn returns how many different metrics a job's log sends.
func metricsIn(log string) int {
	sent := 0
	for _, metric := range []string{telemetry.Finished, telemetry.Changed, telemetry.Failed, telemetry.Causes} {
		if strings.Contains(log, fmt.Sprintf(`"Name":%q`, metric)) {
			sent++
		}
	}
	return sent
}
