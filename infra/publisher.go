// Package infra is restock as a CDK construct: a publisher of Lambda layers and
// mirrored images that cleans up after itself.
//
// The IDs of its children are part of its API, since changing one would
// replace a deployed resource.
package infra

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3assets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/config/strict"
	"github.com/restock/restock/internal/stack"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/build"
)

// The configuration as Go types. Each field is the key of the same name in
// restock.yaml, which docs/configuration.md describes.
type (
	// Config is the whole of restock.yaml.
	Config = config.File
	// Layers is its layers section.
	Layers = config.Layers
	// Layer is one named layer, or the defaults.
	Layer = config.Layer
	// Mirror is its mirror section.
	Mirror = config.Mirror
	// Image is one entry of mirror.images.
	Image = config.Image
	// ImageDefaults is mirror.defaults.
	ImageDefaults = config.ImageDefaults
	// Repositories is mirror.repositories.
	Repositories = config.Repositories
	// Chart is one entry of mirror.charts.
	Chart = config.Chart
	// Signer is one of mirror.signers.
	Signer = config.Signer
)

// Props configure a Publisher. All are optional.
type Props struct {
	// ConfigFile is the path of a restock.yaml. Set it or Config, not both.
	// With neither, every default applies.
	ConfigFile string
	// Config is the configuration in code. Its paths are relative to the working directory.
	Config *Config

	// Bucket holds the zips. It must be in the stack's region, and is never
	// changed or emptied, so turn on its EventBridge delivery yourself.
	// Default: layers.bucket, or a new bucket.
	Bucket awss3.IBucket
	// Key encrypts the new bucket, or is the key of the existing one. It may be an alias.
	// An ARN that is unknown until the deploy must be the key's own, since an alias's grants nothing.
	// Staged zips and records always use S3's own keys.
	// Default: S3's own keys for a new bucket, and any key for an existing one.
	Key awskms.IKey
	// AlarmTopic receives the alarms. Its policy must let CloudWatch publish. Default: a new topic.
	AlarmTopic awssns.ITopic
	// LogRetention defaults to a month.
	LogRetention awslogs.RetentionDays
	// FunctionsDir holds prebuilt functions, as ARCHITECTURE/NAME/bootstrap.
	// Default: they are built with the go command, but a module with vendor/ must set this.
	FunctionsDir string
}

// Publisher is one restock deployment.
//
// A destroy has image-mirror ask upstream which images could be copied again. The Publisher
// keeps its stack's VPC until then. If image-mirror needs anything else in the stack, such
// as a proxy or a secret, pass that to Node().AddDependency.
//
// To grant image-mirror more, such as signer:SignPayload for ECR's managed signing,
// take its awsiam.Role, which is the child "Role" of the child "ImageMirror".
type Publisher struct {
	constructs.Construct

	stack  awscdk.Stack
	props  Props
	config *config.Config
	// plan decides what depends on config. It is told each name as its resource is added.
	plan   *stack.Stack
	bucket awss3.IBucket
	// topic has the alarms, and notices the sentences about causes.
	topic, notices awssns.ITopic
	// layers and mirror are the two jobs, and cleaner is stack-lifecycle.
	layers, mirror *job
	cleaner        *lambdaFunction
	resource       awscdk.CfnResource
	handedOver     []*string
}

// ConfigName returns the `name` in a configuration file, for naming the stack.
// A bad file gives the error that `restock validate` prints.
func ConfigName(file string) (string, error) {
	cfg, err := strict.Load(file)
	if err != nil {
		return "", err
	}
	return cfg.Name, nil
}

// NewPublisher adds restock to a stack. A bad configuration gives the error
// that `restock validate` prints.
func NewPublisher(scope constructs.Construct, id string, props Props) (*Publisher, error) {
	p := &Publisher{stack: awscdk.Stack_Of(scope), props: props}
	if err := p.configure(); err != nil {
		return nil, err
	}
	// The CDK copies each asset as it is added.
	scratch, err := os.MkdirTemp("", "restock-synth-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	configFile := filepath.Join(scratch, "config"+worker.AssetExtension(p.config.Name))
	if err := errors.Join(p.findFunctions(scratch), os.WriteFile(configFile, p.config.Encode(), 0o644)); err != nil {
		return nil, err
	}

	p.Construct = constructs.NewConstruct(scope, &id)
	for _, warning := range p.config.Warnings() {
		awscdk.Annotations_Of(p.Construct).AddWarningV2(new("restock:"+warning.Key), new(warning.String()), nil)
	}
	asset := awss3assets.NewAsset(p.Construct, new("Config"), &awss3assets.AssetProps{Path: &configFile})
	p.plan = &stack.Stack{
		Config: p.config, ConfigBucket: *asset.S3BucketName(), ConfigKey: *asset.S3ObjectKey(),
		Partition: *p.stack.Partition(), Region: *p.stack.Region(), Account: *p.stack.Account(), URLSuffix: *p.stack.UrlSuffix(),
	}
	p.addBucket()
	p.addFunctions()
	p.addResource()
	p.addTriggers()
	p.addMonitoring()
	p.addNotices()
	return p, nil
}

func (p *Publisher) configure() (err error) {
	switch props := p.props; {
	case props.ConfigFile != "" && props.Config != nil:
		return errors.New("restock: both ConfigFile and Config are set; keep one")
	case props.ConfigFile != "":
		p.config, err = strict.Load(props.ConfigFile)
	case props.Config != nil:
		p.config, err = strict.Resolve(*props.Config, ".")
	default:
		p.config, err = config.Resolve(Config{}, ".")
	}
	if err != nil {
		return err
	}
	if err := p.checkHome(); err != nil {
		return err
	}
	if p.props.Bucket != nil && p.config.Layers.Bucket != "" {
		return fmt.Errorf("restock: both Bucket and layers.bucket (%q) are set; keep one", p.config.Layers.Bucket)
	}
	// A deploy cannot tell this from a renamed construct, so it is caught here.
	claim := "RestockName-" + p.config.Name
	if p.stack.Node().TryFindChild(&claim) != nil {
		return fmt.Errorf("restock: this stack already has a Publisher named %q; give each its own `name`", p.config.Name)
	}
	constructs.NewConstruct(p.stack, &claim)
	return nil
}

// checkHome leaves the check to the deploy if the stack has no region yet.
func (p *Publisher) checkHome() error {
	if *awscdk.Token_IsUnresolved(p.stack.Region()) {
		return nil
	}
	if err := p.config.Mirror.CheckHome(*p.stack.Region()); err != nil {
		return fmt.Errorf("restock: %w", err)
	}
	return nil
}

func (p *Publisher) findFunctions(scratch string) error {
	if p.props.FunctionsDir == "" {
		dir, err := build.ModuleDir(context.Background())
		if err != nil {
			return fmt.Errorf("restock: %w; or set FunctionsDir to the functions folder of a release archive", err)
		}
		p.props.FunctionsDir = scratch
		return build.Functions(context.Background(), dir, p.config.Architecture, scratch)
	}
	for _, spec := range worker.All {
		if _, err := os.Stat(filepath.Join(p.codeDir(spec), "bootstrap")); err != nil {
			return fmt.Errorf("restock: FunctionsDir is incomplete (%w); point it at the functions folder of a release archive", err)
		}
	}
	return nil
}

func (p *Publisher) codeDir(spec worker.Spec) string {
	return build.FunctionDir(p.props.FunctionsDir, p.config.Architecture, spec)
}

// Bucket returns the bucket for zips.
func (p *Publisher) Bucket() awss3.IBucket { return p.bucket }

// AlarmTopic returns the topic that the alarms go to.
func (p *Publisher) AlarmTopic() awssns.ITopic { return p.topic }

// NoticeTopic returns the topic that tells, in plain sentences, when a cause of failure starts and when it ends.
func (p *Publisher) NoticeTopic() awssns.ITopic { return p.notices }
