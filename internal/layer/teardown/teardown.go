// Package teardown deletes what restock made for a layer. A prune, a retirement
// and a destroy all go through it, and so spare a version by the same rules.
package teardown

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/layer/pointer"
	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/state"
)

// Kind is a kind of Part.
type Kind string

// The kinds of Part.
const (
	Share     Kind = "pointer share"
	Pointer   Kind = "pointer"
	Version   Kind = "version"
	StagedZip Kind = "staged zip"
)

// A Part is something of a layer's that a teardown deletes or spares.
type Part struct {
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	Region string `json:"region"`
	// Reason says why it stays, if it does. Spared is the same in words.
	Reason  Reason `json:"reason,omitzero"`
	Spared  string `json:"spared,omitempty"`
	Deleted bool   `json:"deleted"`
}

// A Teardown works on one layer. It takes what goes off the record in memory, even in a preview.
// The caller keeps other writers out, and saves the record unless it is a preview.
type Teardown struct {
	Record  *state.Layer
	Lambda  func(region string) *lambda.Client
	Pointer func(region string) pointer.Parameter
	Users   *versions.UserCache

	Apply         bool // without it, this is a preview
	IncludeShared bool // also deletes versions that other accounts may use

	// Parts are those dealt with so far.
	Parts []Part
	// Unsettled are the regions in which a preview did not wait for the outcome of a publish.
	Unsettled []string
}

// Prune deletes the old versions that nothing needs. It deletes none unless it can count them all.
func (t *Teardown) Prune(ctx context.Context, r Retention) error {
	if r.Keep <= 0 {
		return nil
	}
	inv := inventory{t.Record, map[string]bool{}}
	for _, region := range r.Regions {
		deleted, err := t.survey(ctx, region)
		if err != nil {
			return fmt.Errorf("the versions in %s cannot be counted: %w", region, err)
		}
		maps.Copy(inv.deleted, deleted)
	}
	for _, region := range t.Record.RegionsUsed() {
		if !slices.Contains(r.Regions, region) {
			_, _ = t.listDropped(ctx, region) // nothing is deleted there, so it need not be counted
		}
	}
	t.forgetDeleted(ctx, inv.deleted)
	for _, c := range inv.planPrune(r) {
		number := c.release.Versions[c.region].Number
		gone, err := t.removeVersion(ctx, c)
		if err != nil {
			return err
		}
		if gone {
			t.Record.History.Add("pruned version %d in %s", number, c.region)
		}
	}
	return nil
}

// EndShare ends other accounts' access to a region's pointer. Deleting the parameter is not counted on to do so.
func (t *Teardown) EndShare(ctx context.Context, region string) error {
	at := t.Record.Regions[region]
	if at == nil || !at.Shared() {
		return nil
	}
	p := t.Pointer(region)
	return t.remove(Part{Kind: Share, Name: p.Name, Region: region}, func() error {
		if err := p.SetReaders(ctx, nil); err != nil {
			return err
		}
		at.FinishShare(nil)
		return nil
	})
}

// RemoveRegion deletes a region's pointer, and every version there that is not spared.
// The pointer goes first, so that it never names a version that is gone.
func (t *Teardown) RemoveRegion(ctx context.Context, region string) error {
	if t.Record.Regions[region] != nil {
		if err := t.removePointer(ctx, region); err != nil {
			return err
		}
		if err := t.settlePublish(ctx, region); err != nil {
			return err
		}
	}
	// If Lambda will not list the versions, all on record are tried: deleting one that is gone does no harm.
	deleted, err := t.survey(ctx, region)
	if retry.AsLater(ctx, err) != nil {
		return err
	}
	for _, release := range t.Record.Releases {
		v := release.Versions[region]
		if v == nil || deleted[v.ARN] {
			release.ForgetVersion(region)
			continue
		}
		if _, err := t.removeVersion(ctx, candidate{release: release, region: region}); err != nil {
			return err
		}
	}
	return nil
}

// SpareRegion reports what is left in a region where restock may only list versions.
// If even that fails, it reports all that are on record.
func (t *Teardown) SpareRegion(ctx context.Context, region string) {
	reason := Reason{Code: NoRights}
	if t.Record.MayHavePointer(region) {
		t.report(Part{Kind: Pointer, Name: t.Pointer(region).Name, Region: region, Reason: reason})
	}
	listed, err := t.listDropped(ctx, region)
	for _, release := range t.Record.Releases {
		v := release.Versions[region]
		if v == nil || err == nil && listed[v.Number] == "" {
			continue
		}
		part := Part{Kind: Version, Name: v.ARN, Region: region, Reason: reason}
		if v.Adopted {
			part.Reason = Reason{Code: Adopted}
		}
		t.report(part)
	}
}

// RemoveStaged deletes the layer's zips from a region's work bucket.
// It goes by a listing, since a crash can leave a zip that is on no record.
func (t *Teardown) RemoveStaged(ctx context.Context, region string, work state.Bucket) error {
	objects, err := work.List(ctx, state.StagedPrefix+t.Record.Name+"/")
	if err != nil {
		return err
	}
	for _, o := range objects {
		part := Part{Kind: StagedZip, Name: "s3://" + work.Name + "/" + o.Key, Region: region}
		err := t.remove(part, func() error {
			in := &s3.DeleteObjectInput{Bucket: &work.Name, ExpectedBucketOwner: &work.Owner, Key: &o.Key}
			_, err := work.Client.DeleteObject(ctx, in)
			return err
		})
		if err != nil {
			return fmt.Errorf("deleting %s: %w", part.Name, err)
		}
	}
	return nil
}

// removePointer deletes a region's pointer, if there is one. If it cannot be read, the record says whether there is.
func (t *Teardown) removePointer(ctx context.Context, region string) error {
	p := t.Pointer(region)
	arn, err := p.Read(ctx)
	if retry.AsLater(ctx, err) != nil {
		return err
	}
	if arn != "" || err != nil && t.Record.MayHavePointer(region) {
		part := Part{Kind: Pointer, Name: p.Name, Region: region}
		if err := t.remove(part, func() error { return p.Delete(ctx) }); err != nil {
			return err
		}
	}
	t.Record.ForgetPointer(region)
	return nil
}

// settlePublish finds the version of a publish that was cut short, so that it goes too.
func (t *Teardown) settlePublish(ctx context.Context, region string) error {
	if t.Record.Regions[region].Intent == nil {
		return nil
	}
	_, err := versions.Settle(ctx, t.Lambda(region), t.Record, region)
	if _, unsettled := errors.AsType[*retry.Later](err); unsettled && !t.Apply {
		t.Record.CancelPublish(region)
		t.Unsettled = append(t.Unsettled, region)
		return nil
	}
	return err
}

// removeVersion deletes a version unless it is spared, and reports whether it goes.
// It looks up the use just before deleting, so that a run which is cut short has made progress.
func (t *Teardown) removeVersion(ctx context.Context, c candidate) (goes bool, err error) {
	v := c.release.Versions[c.region]
	part := Part{Kind: Version, Name: v.ARN, Region: c.region, Reason: c.reason}
	if !part.Reason.Spares() {
		u := t.findUse(ctx, c.region, v)
		if retry.AsLater(ctx, u.err) != nil {
			return false, u.err
		}
		part.Reason = u.reason()
	}
	err = t.remove(part, func() error { return versions.Delete(ctx, t.Lambda(c.region), t.Record.Name, v.Number) })
	if err != nil || part.Reason.Spares() {
		return false, err
	}
	c.release.ForgetVersion(c.region)
	return true, nil
}

// findUse asks who depends on a version. It stops at the first reason to spare it.
func (t *Teardown) findUse(ctx context.Context, region string, v *state.Version) use {
	if v.Adopted {
		return use{adopted: true}
	}
	users, err := t.Users.Users(ctx, t.Lambda(region), v.ARN)
	if err != nil || len(users) > 0 || t.IncludeShared {
		return use{users: users, err: err}
	}
	statements, err := versions.Statements(ctx, t.Lambda(region), t.Record.Name, v.Number)
	return use{shared: len(statements) > 0, err: err}
}

// remove reports a part, and deletes it unless it is spared or this is a preview.
func (t *Teardown) remove(part Part, deletePart func() error) error {
	if t.Apply && !part.Reason.Spares() {
		if err := deletePart(); err != nil {
			return err
		}
		part.Deleted = true
	}
	t.report(part)
	return nil
}

func (t *Teardown) report(part Part) {
	part.Spared = part.Reason.String()
	t.Parts = append(t.Parts, part)
}
