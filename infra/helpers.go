package infra

import (
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsssm"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/stack"
	"github.com/restock/restock/internal/state"
)

func allow(grantee awsiam.IGrantable, grants []stack.Grant) {
	for _, g := range grants {
		grantee.GrantPrincipal().AddToPrincipalPolicy(statement(g))
	}
}

// GrantUpload lets grantee upload layers' zips, and nothing else.
func (p *Publisher) GrantUpload(grantee awsiam.IGrantable) {
	allow(grantee, p.plan.Upload())
}

// GrantPull lets grantee list and pull every mirrored image in every region, and so run `restock verify`.
// It may also read the deployed configuration, which names those regions and holds no secret.
func (p *Publisher) GrantPull(grantee awsiam.IGrantable) {
	allow(grantee, p.plan.Pull())
}

// CurrentLayer returns the version of a layer that is current whenever scope's
// stack is deployed. The layer must have been published by then, so use it in
// another stack than the publisher's, and deploy that again to take up a new version.
func (p *Publisher) CurrentLayer(scope constructs.Construct, id, layer string) awslambda.ILayerVersion {
	arn := awsssm.StringParameter_ValueForStringParameter(scope, new(state.Parameter(p.config.Name, layer)), nil)
	return awslambda.LayerVersion_FromLayerVersionArn(scope, &id, arn)
}

// ImageURI returns the mirror's name for an upstream image, such as
// "grafana/grafana:9.0.5". It fails if the configuration does not select it.
func (p *Publisher) ImageURI(image string) (*string, error) {
	return p.ImageURIIn(p.plan.Region, image)
}

// ImageURIIn is ImageURI for the copy in a region, which must be the stack's own
// or be written in mirror.regions.
func (p *Publisher) ImageURIIn(region, image string) (*string, error) {
	home := region == p.plan.Region
	if !home && *awscdk.Token_IsUnresolved(&region) {
		return nil, errors.New("restock: the region is not known at synth; give its stack an Env, or write the region out")
	}
	if !home && !slices.Contains(p.config.Mirror.Regions, region) {
		return nil, fmt.Errorf("restock: the mirror is not in the region %q; add it to mirror.regions", region)
	}
	ref, err := imageref.Parse(image)
	if err != nil {
		return nil, fmt.Errorf("restock: the image %q %w", image, err)
	}
	target, selected := p.config.Mirror.Target(ref)
	if !selected {
		return nil, fmt.Errorf("restock: %s is not mirrored; add it to mirror.images", ref.OrLatest())
	}
	return new(p.plan.Registry(region) + "/" + target + ref.OrLatest().Version()), nil
}
