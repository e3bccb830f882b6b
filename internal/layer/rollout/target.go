package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/restock/restock/internal/layer/versions"
)

// A Choice is a version to go to, in place of what the pointers name.
type Choice struct {
	// Number is the home region's.
	Number int64
	// SHA256 is that of its zip, in hex.
	SHA256 string
	// OnRecord has the same content's number in each region, as far as the record knows.
	OnRecord map[string]int64
	// CheckHold fails if a hold, as it is now, went back from that content.
	CheckHold func(context.Context) error
}

// target is where a region's functions should go.
type target struct {
	layer  Layer
	region Region
	// number is the version that the pointer names, or the chosen one. It is 0 if there is none.
	number int64
	// version is nil if it does not exist.
	version *lambda.GetLayerVersionOutput
}

// wanted is the version that needs no move. A pointer may lag behind it.
func (t target) wanted() int64 {
	if t.layer.Choice != nil {
		return t.number
	}
	return t.region.Current
}

// unusable says why nothing may be moved here, if that is so.
func (t target) unusable() Reason {
	switch {
	case t.layer.Choice != nil && t.version == nil:
		return Reason{Code: NotInRegion, Version: t.layer.Choice.Number}
	case t.layer.Choice != nil:
		return Reason{}
	case t.number == 0:
		return Reason{Code: NoPointer}
	case slices.Contains(t.region.RolledBack, t.number):
		return Reason{Code: PointerRolledBack, Version: t.number}
	case t.version == nil:
		return Reason{Code: PointerDeleted, Version: t.number}
	case t.number != t.region.Current: // it may be the very version that the current one replaced for being bad
		return Reason{Code: PointerNotCurrent, Version: t.number}
	}
	return Reason{}
}

// behind reports whether the target is a pointer that falls short of the current content.
func (t target) behind() bool {
	return t.layer.Choice == nil && (t.number == 0 || t.number != t.region.Current)
}

// layersFor returns a function's layers with the target in this layer's place.
func (t target) layersFor(f *configuration) []string {
	var arns []string
	for _, layer := range f.Layers {
		arns = append(arns, aws.ToString(layer.Arn))
	}
	arns[t.layer.position(f.Layers)] = aws.ToString(t.version.LayerVersionArn)
	return arns
}

func (c *Client) findTarget(ctx context.Context, l Layer, region Region) (t target, err error) {
	t = target{layer: l, region: region}
	if l.Choice != nil {
		t.version, err = c.findChoice(ctx, l, region.Name)
		if t.version != nil {
			t.number = t.version.Version
		}
		return t, err
	}
	if t.number, err = c.Pointer(ctx, l, region.Name); t.number != 0 {
		t.version, err = versions.Get(ctx, c.lambda(region.Name), l.Name, t.number)
	}
	return t, err
}

// findChoice returns the region's version with the chosen content, or nil.
func (c *Client) findChoice(ctx context.Context, l Layer, region string) (*lambda.GetLayerVersionOutput, error) {
	client := c.lambda(region)
	if number := l.Choice.OnRecord[region]; number != 0 {
		if v, err := versions.Get(ctx, client, l.Name, number); v != nil || err != nil {
			return v, err
		}
	}
	return versions.Find(ctx, client, l.Name, l.Choice.SHA256, nil)
}

// checkTarget catches a rollback that came during the rollout. Unless a version was chosen, it catches a publish too.
func (c *Client) checkTarget(ctx context.Context, t target) error {
	if t.layer.Choice != nil {
		return t.layer.Choice.CheckHold(ctx)
	}
	now, err := c.Pointer(ctx, t.layer, t.region.Name)
	if err != nil || now == t.number {
		return err
	}
	return fmt.Errorf("the pointer left version %d during the rollout; run it again", t.number)
}
