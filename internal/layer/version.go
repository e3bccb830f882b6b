package layer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/smithy-go"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/worker/telemetry"
)

const (
	// SettlingTime is how long after its intent was written a
	// PublishLayerVersion call is taken to have landed, if it ever will.
	SettlingTime = 5 * time.Minute
	// callTimeout is how much of that the call itself may take.
	callTimeout = 2 * time.Minute
	// maxAdoptable is how far back a taken-over layer is searched for a match.
	maxAdoptable = 50
)

// A rejection is a reason not to publish that trying again will not change.
type rejection struct {
	reason  string
	foreign bool
}

func (e *rejection) Error() string { return e.reason }

// A versionPublisher makes Lambda versions of the current release, at most one in each region.
type versionPublisher struct {
	*record
	zips *zipStore
}

// publish gives the current release a version in one region.
//
// Publishing is not idempotent. So the intent is saved first and the call is
// made once: a crash anywhere after the save leaves the intent to be settled.
func (p versionPublisher) publish(ctx context.Context, region string) error {
	release, client := p.current(), p.lambda(region)
	existing, err := versions.List(ctx, client, p.spec.Name)
	if err != nil {
		return err
	}
	highest, ours := p.highestRecorded(region)
	highest = slices.Max(append(existing, highest))
	if len(existing) > 0 && !ours && !p.spec.Named {
		return &rejection{foreign: true, reason: fmt.Sprintf(
			"the layer %q exists in %s and restock did not create it; "+
				"rename the zip, or add the layer under layers.named to take it over", p.spec.Name, region)}
	}
	if region == p.home && !ours {
		p.rec.NoteFirst(region, highest)
	}
	same, err := versions.Match(ctx, client, p.spec.Name, p.adoptable(region, existing, ours), release.SHA256)
	if err != nil {
		return err
	}
	if same != nil {
		p.rec.Adopt(release, region, versions.ForRecord(same))
		return nil
	}
	if err := p.zips.ensureStaged(ctx, region, release); err != nil {
		return err
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < callTimeout/4 {
		return &retry.Later{Reason: "too little time is left to publish"}
	}

	p.rec.BeginPublish(region, state.Intent{
		Release: release.ID,
		After:   highest,
		Settles: state.Now().Add(SettlingTime),
	})
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := p.handle.Save(call); err != nil {
		p.rec.CancelPublish(region)
		return err
	}
	once := func(o *lambda.Options) { o.Retryer = aws.NopRetryer{} }
	out, err := client.PublishLayerVersion(call, p.publishInput(region, release), once)
	switch status := awsx.Status(err); {
	case err == nil:
		p.rec.FinishPublish(region, &state.Version{Number: out.Version, ARN: aws.ToString(out.LayerVersionArn)})
		p.afterPublish(ctx, region, release)
		return nil
	case status < http.StatusBadRequest || status >= http.StatusInternalServerError || status == http.StatusRequestTimeout:
		p.log.WarnContext(ctx, "the outcome of publishing is unknown", "region", region, "error", err)
		p.rec.History.Add("publishing in %s may have failed: %v", region, err)
		return p.settle(ctx, region)
	}
	p.rec.CancelPublish(region) // Lambda said no, so nothing landed
	// Lambda reports its own trouble with S3 under the same code, and that is no fault of the zip.
	api, ok := errors.AsType[smithy.APIError](err)
	invalid := ok && awsx.IsCode(err, "InvalidParameterValueException", "ValidationException")
	if invalid && !strings.Contains(api.ErrorMessage(), "S3 Error") {
		return &rejection{reason: "Lambda refused it: " + api.ErrorMessage()}
	}
	return fmt.Errorf("publishing: %w", err)
}

func (p versionPublisher) publishInput(region string, release *state.Release) *lambda.PublishLayerVersionInput {
	in := &lambda.PublishLayerVersionInput{
		LayerName:   &p.spec.Name,
		Content:     &types.LayerVersionContentInput{S3Bucket: new(p.work(region).Name), S3Key: p.zips.stagedKey(release.SHA256)},
		Description: awsx.Optional(release.Settings.Description),
		LicenseInfo: awsx.Optional(release.Settings.License),
	}
	for _, runtime := range release.Settings.Runtimes {
		in.CompatibleRuntimes = append(in.CompatibleRuntimes, types.Runtime(runtime))
	}
	for _, arch := range release.Settings.Architectures {
		in.CompatibleArchitectures = append(in.CompatibleArchitectures, types.Architecture(arch))
	}
	return in
}

// highestRecorded returns the last version on record in a region, since a listing may lag behind our own last publish.
func (p versionPublisher) highestRecorded(region string) (highest int64, found bool) {
	if at := p.rec.Regions[region]; at != nil && at.Highest > 0 {
		return at.Highest, true
	}
	for _, release := range p.rec.Releases {
		if v := release.Versions[region]; v != nil {
			highest, found = max(highest, v.Number), true
		}
	}
	return highest, found
}

// adoptable returns those of a region's versions that the current release takes for its own, if one has its bytes.
// An upload takes one only where restock has no version yet, since zips A, B and A are three versions.
func (p versionPublisher) adoptable(region string, existing []int64, ours bool) []int64 {
	switch release := p.current(); {
	case release.Foreign:
		// A version serves one release, or a prune of the other could delete it.
		return slices.DeleteFunc(slices.Clone(existing), func(number int64) bool { return p.rec.ReleaseOf(region, number) != nil })
	case ours || release.Force != "":
		return nil
	}
	return existing[:min(len(existing), maxAdoptable)]
}

// afterPublish reports a new version, and clears up after it.
func (p versionPublisher) afterPublish(ctx context.Context, region string, release *state.Release) {
	p.log.InfoContext(ctx, "published", "region", region, "arn", release.Versions[region].ARN,
		"etag", release.ETag, "changes", release.Changes)
	p.report.Count(telemetry.Changed, 1)
	if region != p.home {
		_ = p.zips.unstage(ctx, region, release.SHA256) // a destroy removes what is left
	}
}

func (p versionPublisher) settleAll(ctx context.Context) error {
	var errs []error
	for _, region := range p.regions() {
		if nextStep(p.rec, p.spec, region) == stepSettle {
			errs = append(errs, p.settle(ctx, region))
		}
	}
	return retry.Join(ctx, errs...)
}

// settle settles a region's open intent, and reports the version if there is one.
func (p versionPublisher) settle(ctx context.Context, region string) error {
	release, err := versions.Settle(ctx, p.lambda(region), p.rec, region)
	if release != nil {
		p.afterPublish(ctx, region, release)
	}
	return err
}
