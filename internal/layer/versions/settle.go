package versions

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/state"
)

// Settle closes a region's open intent, in memory. If the call landed, it puts
// the version on record and returns its release. If the call can no longer land
// it returns nil, and until then a *retry.Later.
func Settle(ctx context.Context, client *lambda.Client, layer *state.Layer, region string) (*state.Release, error) {
	intent := layer.Regions[region].Intent
	tooLateToLand := time.Now().After(intent.Settles) // judged before looking, which may be slow
	cameBefore := func(number int64) bool { return number <= intent.After }
	v, err := Find(ctx, client, layer.Name, layer.Release(intent.Release).SHA256, cameBefore)
	switch {
	case err != nil:
		return nil, err
	case v != nil:
		return layer.FinishPublish(region, ForRecord(v)), nil
	case tooLateToLand:
		layer.CancelPublish(region)
		return nil, nil
	}
	return nil, &retry.Later{
		Reason: "waiting to see whether an earlier call to publish landed",
		Until:  intent.Settles.Add(time.Second),
	}
}
