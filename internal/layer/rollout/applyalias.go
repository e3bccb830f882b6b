package rollout

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
)

// publishFor publishes $LATEST once, and moves these aliases to that version.
func (u *updater) publishFor(ctx context.Context, latest *configuration, steps []Step) error {
	if len(steps) == 0 {
		return nil
	}
	// Someone may have changed $LATEST while its update was waited for. The steps' versions are alike, so one speaks for all.
	if len(u.target.shortfall(latest, steps[0].config)) > 0 {
		return errChanged
	}
	published, err := u.api.PublishVersion(ctx, &lambda.PublishVersionInput{
		FunctionName: &u.function, CodeSha256: latest.CodeSha256, RevisionId: latest.RevisionId,
	})
	if err != nil {
		return err
	}
	for _, step := range steps {
		step.ToVersion = aws.ToString(published.Version)
		u.record(step)
		if err := u.moveAlias(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// moveAlias points an alias to its new version, once that is active and is seen to be what was planned.
// Lambda may answer a publish with an earlier version, if it sees no change.
func (u *updater) moveAlias(ctx context.Context, step Step) error {
	v, err := u.waitForRest(ctx, step.ToVersion, "")
	if err != nil {
		return err
	}
	if v.State != types.StateActive {
		state := strings.TrimSuffix(string(v.State)+": "+aws.ToString(v.StateReason), ": ")
		return halt{Failed, Reason{Code: VersionNotActive, Subject: step.ToVersion, Detail: state}}
	}
	if fields := u.target.shortfall(v, step.config); len(fields) > 0 {
		return halt{Failed, Reason{Code: PublishedDiffers, Subject: step.ToVersion, Names: fields}}
	}
	if err := u.begin(ctx, step); err != nil {
		return err
	}
	_, err = u.api.UpdateAlias(ctx, &lambda.UpdateAliasInput{
		FunctionName: &u.function, Name: &step.Alias, FunctionVersion: &step.ToVersion, RevisionId: step.revision,
	})
	if err != nil {
		return err
	}
	return u.confirmAlias(ctx, step)
}

// confirmAlias waits until all of an alias's traffic goes to its new version.
// With provisioned concurrency, Lambda is reported to keep a weight on the old one until the new one is ready.
func (u *updater) confirmAlias(ctx context.Context, step Step) error {
	var now types.AliasConfiguration
	err := poll(ctx, "the shift of traffic", func() (bool, error) {
		aliases, err := u.listAliases(ctx, step.Region, u.function)
		now = findAlias(aliases, step.Alias)
		stale := aws.ToString(now.RevisionId) == aws.ToString(step.revision)
		return !stale && len(routesOf(now)) <= 1, err
	})
	if err != nil {
		return fmt.Errorf("the alias %s was updated, and the end of that was not seen: %w", step.Alias, err)
	}
	if aws.ToString(now.FunctionVersion) != step.ToVersion {
		return halt{Failed, Reason{Code: ChangedAfter}}
	}
	u.record(step.with(Moved, Reason{}))
	return nil
}
