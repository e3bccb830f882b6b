// Package status sums up a deployment from its records, as data. Package view/notice words what it finds.
package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	awsecr "github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/oci/ecr"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/service"
	"github.com/restock/restock/internal/state"
)

// Report is the state of a deployment, or of a mirror that has none.
type Report struct {
	Name   string `json:"name"`
	Region string `json:"region,omitempty"`
	Bucket string `json:"bucket,omitempty"`
	// Registry is set in place of those two, and of Jobs, if there is no deployment.
	Registry string `json:"registry,omitempty"`
	// Findings has what needs a person first, then what is only worth knowing.
	Findings []Finding     `json:"-"`
	Layers   []Layer       `json:"layers"`
	Images   []Image       `json:"images"`
	History  state.History `json:"history,omitempty"`
	// Unwanted counts the tags at home that are stored, and neither selected nor held.
	Unwanted int `json:"unwanted"`
	// Jobs is set by ReadJobs.
	Jobs []Job `json:"jobs,omitempty"`

	// sources maps each repository to its upstream.
	sources map[string]string
}

func newReport() *Report {
	return &Report{Layers: []Layer{}, Images: []Image{}, sources: map[string]string{}}
}

// Layer is one layer's row.
type Layer struct {
	Name      string            `json:"name"`
	State     string            `json:"state"`
	Key       string            `json:"key,omitempty"`
	ETag      string            `json:"etag,omitempty"`
	Versions  map[string]int64  `json:"versions"` // by region
	ARNs      map[string]string `json:"arns"`
	Published time.Time         `json:"published,omitzero"`
}

// Image is one mirrored tag's row.
type Image struct {
	Name     string    `json:"name"` // REPOSITORY:TAG
	State    string    `json:"state"`
	Source   string    `json:"source"`
	Digest   string    `json:"digest,omitempty"`
	Upstream string    `json:"upstream,omitempty"`
	Checked  time.Time `json:"checked,omitzero"`
	// Behind has the further regions that do not have it as home does.
	Behind []string `json:"behind,omitempty"`
}

// NeedsPerson reports whether anything will not get better by itself.
func (r *Report) NeedsPerson() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.NeedsPerson })
}

// Read reports on a whole deployment or, with its history, on one layer,
// repository or REPOSITORY:TAG.
func Read(ctx context.Context, d *service.Deployment, only string) (*Report, error) {
	r := newReport()
	r.Name, r.Region, r.Bucket = d.Name, d.AWS.Region, d.Properties.Bucket
	if err := cmp.Or(r.readLayers(ctx, d, only), r.readImages(ctx, d, only)); err != nil {
		return nil, err
	}
	if only == "" {
		r.add(d.Name, lostRecord(RecordLost, state.DeploymentKey, d.Record.Header, problem.Run("mirror"))...)
		r.advise(ctx, d)
	} else if r.empty() {
		all, _ := Read(ctx, d, "") // after an error there is only no suggestion
		return nil, unknownName(all, only)
	}
	r.sortFindings()
	return r, nil
}

func (r *Report) empty() bool { return len(r.Layers)+len(r.Images)+len(r.Findings) == 0 }

// unknownName suggests a name from the whole report, which may be nil.
func unknownName(all *Report, name string) error {
	var names []string
	if all != nil {
		for _, l := range all.Layers {
			names = append(names, l.Name)
		}
		for _, repository := range slices.Sorted(maps.Keys(all.sources)) {
			names = append(names, repository, all.sources[repository])
		}
		for _, i := range all.Images {
			_, tag, _ := strings.Cut(i.Name, ":")
			names = append(names, i.Name, i.Source+":"+tag)
		}
	}
	near := text.Near(name, names)
	if near == name {
		near = ""
	}
	return service.SuggestName(fmt.Errorf("there is no layer or image %q", name), near)
}

// FailingRepositories counts those that fail as a whole. Their tags are still served, and may be ok.
func (r *Report) FailingRepositories() int {
	failing := map[string]bool{}
	for _, f := range r.Findings {
		if f.State == stateFailing && r.sources[f.Name] != "" {
			failing[f.Name] = true
		}
	}
	return len(failing)
}

// add adds findings about one row, and returns the row's state.
func (r *Report) add(name string, findings ...Finding) string {
	for _, f := range findings {
		f.Name = name
		r.Findings = append(r.Findings, f)
	}
	if len(findings) == 0 {
		return stateOK
	}
	return findings[0].State
}

func (r *Report) sortFindings() {
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return cmp.Compare(a.rank(), b.rank()) })
}

// advise suggests settings that restock never changes itself. If one cannot be
// read, it says nothing.
func (r *Report) advise(ctx context.Context, d *service.Deployment) {
	if d.Record.Destroying {
		r.add(d.Name, Finding{Code: Destroying, State: stateStopped, NeedsPerson: true})
	}
	out, err := d.Work.Client.GetBucketNotificationConfiguration(ctx, &s3.GetBucketNotificationConfigurationInput{
		Bucket: &r.Bucket,
	})
	if err == nil && out.EventBridgeConfiguration == nil {
		r.add(r.Bucket, Finding{Code: EventBridgeOff, State: stateAdvice, Text: d.Deployed.Layers.Schedule})
	}
	if len(d.Deployed.Mirror.Repositories) > 1 && (ecr.Client{ECR: awsecr.NewFromConfig(d.AWS)}).MountsDisabled(ctx) {
		r.add("ECR", Finding{Code: BlobMountingOff, State: stateAdvice})
	}
}
