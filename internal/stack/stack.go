// Package stack decides everything in the deployed stack that depends on the configuration.
//
// It does not link the CDK. Package infra wires its answers into constructs,
// and package template writes them into the released template.
package stack

import (
	"fmt"
	"strconv"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/worker"
)

// Stack is a configuration, and the names of what it is deployed with.
// A name may stand for a value that only CloudFormation knows, as a CDK token
// does. So names are joined to other text, and never taken apart.
type Stack struct {
	Config *config.Config

	Partition, Region, Account, URLSuffix string
	// ConfigBucket and ConfigKey are where the deploy has put the configuration.
	ConfigBucket, ConfigKey string

	// Bucket holds the zips. OwnBucket is set if the stack creates it.
	Bucket, BucketARN string
	OwnBucket         bool
	// Encrypted is set if the bucket was given a KMS key. KeyARN is "" if only an alias names that key.
	Encrypted bool
	KeyARN    string

	Layers, Mirror, Lifecycle Function
}

// Function is the names of one function and its queue. stack-lifecycle has no queue.
type Function struct {
	Name, ARN          string
	QueueURL, QueueARN string
	// DeadLetterURL and DeadLetterARN name the queue's dead-letter queue.
	DeadLetterURL, DeadLetterARN string
}

// Function returns the names that belong to a spec.
func (s *Stack) Function(spec worker.Spec) *Function {
	switch spec.Name {
	case worker.LayerPublisher.Name:
		return &s.Layers
	case worker.ImageMirror.Name:
		return &s.Mirror
	}
	return &s.Lifecycle
}

// ARN returns the ARN of a resource in the stack's region and account.
func (s *Stack) ARN(service, resource string) string { return s.arnIn(service, s.Region, resource) }

func (s *Stack) arnIn(service, region, resource string) string {
	return fmt.Sprintf("arn:%s:%s:%s:%s:%s", s.Partition, service, region, s.Account, resource)
}

// S3ARN returns the ARN of a bucket or an object.
func (s *Stack) S3ARN(resource string) string { return "arn:" + s.Partition + ":s3:::" + resource }

// Registry returns the mirror's host in a region.
func (s *Stack) Registry(region string) string {
	if host := s.Config.Mirror.Registry; host != "" && region == s.Region {
		return host
	}
	return fmt.Sprintf("%s.dkr.ecr.%s.%s", s.Account, region, s.URLSuffix)
}

func (s *Stack) configLocation() string { return "s3://" + s.ConfigBucket + "/" + s.ConfigKey }

// Environment returns a function's environment variables.
func (s *Stack) Environment(spec worker.Spec) map[string]string {
	settings := worker.Settings{Name: s.Config.Name, Account: s.Account, Workers: strconv.Itoa(spec.Configured(s.Config).Workers)}
	settings.DeadLetters = s.Function(spec).DeadLetterURL
	switch spec.Name {
	case worker.LayerPublisher.Name:
		settings.Config, settings.Queue, settings.Bucket = s.configLocation(), s.Layers.QueueURL, s.Bucket
	case worker.ImageMirror.Name:
		settings.Config, settings.Queue, settings.Lifecycle = s.configLocation(), s.Mirror.QueueURL, s.Lifecycle.Name
	}
	return settings.Variables()
}

// Properties returns the custom resource's properties, which are the fields of state.Properties.
func (s *Stack) Properties() map[string]any {
	return map[string]any{
		"Protocol": state.Protocol,
		"Config":   s.configLocation(), "LayersOnDestroy": s.Config.Layers.OnDestroy, "MirrorOnDestroy": s.Config.Mirror.OnDestroy,
		"Bucket": s.Bucket, "OwnBucket": strconv.FormatBool(s.OwnBucket),
		"LayerFunction": s.Layers.Name, "MirrorFunction": s.Mirror.Name,
		"LayerQueue": s.Layers.QueueURL, "MirrorQueue": s.Mirror.QueueURL,
	}
}

// DeletesBucket reports whether a destroy shuts, empties and deletes the bucket for zips.
func (s *Stack) DeletesBucket() bool {
	return s.OwnBucket && s.Config.Layers.OnDestroy == config.Delete
}

// InVPC reports whether image-mirror runs in the subnets of mirror.network.
func (s *Stack) InVPC() bool { return len(s.Config.Mirror.Network.Subnets) > 0 }
