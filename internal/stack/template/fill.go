// Package template fills in the template that the CDK synthesized at release,
// so that any configuration can be deployed without the CDK.
//
// What to write is decided by package stack. This package knows only where it goes.
package template

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/stack"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/worker"
)

// NamePlaceholder is the deployment's name in the released template.
const NamePlaceholder = "name-placeholder"

// ErrNotReleased means that the template is not the one that was released with this program.
var ErrNotReleased = errors.New("not the template of this release")

// scopes has the ID of each function's construct.
var scopes = map[string]string{
	worker.LayerPublisher.Name: "LayerPublisher", worker.ImageMirror.Name: "ImageMirror", worker.StackLifecycle.Name: "StackLifecycle",
}

// Filled is the template for one configuration.
type Filled struct {
	JSON []byte
	// Warnings are those that a synth would print.
	Warnings []string
}

type filler struct {
	*document
	stack    *stack.Stack
	warnings []string
}

// Fill returns the released template as the CDK would have synthesized it for cfg.
// The configuration and the functions' code are named by parameters. Any error wraps ErrNotReleased.
func Fill(released []byte, cfg *config.Config) (*Filled, error) {
	// A configuration cannot contain its own hash.
	f := &filler{document: &document{mark: fmt.Sprintf("%x", sha256.Sum256(cfg.Encode()))}}
	if !bytes.Contains(released, []byte(NamePlaceholder)) {
		return nil, ErrNotReleased
	}
	if err := json.Unmarshal(bytes.ReplaceAll(released, []byte(NamePlaceholder), []byte(cfg.Name)), f.document); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotReleased, err)
	}
	for _, warning := range cfg.Warnings() {
		f.warnings = append(f.warnings, warning.String())
	}
	f.name(cfg)
	f.fillBucket()
	for _, spec := range worker.All {
		f.fillFunction(spec)
	}
	f.fillNetwork()
	f.fillCustomResource()
	f.fillInterface()
	filled, err := f.encode()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotReleased, err)
	}
	return &Filled{JSON: filled, Warnings: f.warnings}, nil
}

// name gives package stack a reference for each name.
func (f *filler) name(cfg *config.Config) {
	s := &stack.Stack{
		Config: cfg, ConfigBucket: f.ref("ArtifactsBucket"), ConfigKey: f.ref("ConfigKey"),
		Partition: f.ref("AWS::Partition"), Region: f.ref("AWS::Region"), Account: f.ref("AWS::AccountId"), URLSuffix: f.ref("AWS::URLSuffix"),
	}
	if existing := cfg.Layers.Bucket; existing != "" {
		s.Bucket, s.BucketARN = existing, s.S3ARN(existing)
	} else {
		s.Bucket, s.BucketARN, s.OwnBucket = f.ref(f.id("Zips")), f.arn("Zips"), true
	}
	for _, spec := range worker.All {
		names, scope := s.Function(spec), scopes[spec.Name]
		names.Name, names.ARN = f.ref(f.id(scope+"/Function")), f.arn(scope+"/Function")
		if isJob(spec) {
			names.QueueURL, names.QueueARN = f.ref(f.id(scope+"/Queue")), f.arn(scope+"/Queue")
			names.DeadLetterURL, names.DeadLetterARN = f.ref(f.id(scope+"/DeadLetters")), f.arn(scope+"/DeadLetters")
		}
	}
	f.stack = s
}

func isJob(spec worker.Spec) bool { return spec.Name != worker.StackLifecycle.Name }

func (f *filler) fillBucket() {
	if pattern, ok := f.at("LayerPublisher/Uploads").Properties["EventPattern"].(object); ok {
		pattern["detail"] = f.stack.UploadDetail()
	}
	switch {
	case !f.stack.OwnBucket:
		f.remove("Zips/Policy")
		f.remove("Zips")
	case f.stack.DeletesBucket():
		bucket := f.at("Zips")
		bucket.DeletionPolicy, bucket.UpdateReplacePolicy = "Delete", "Delete"
	}
}

func (f *filler) fillFunction(spec worker.Spec) {
	scope := scopes[spec.Name]
	function := f.at(scope + "/Function").Properties
	function["Architectures"] = []string{f.stack.Config.Architecture}
	function["Code"] = object{"S3Bucket": f.ref("ArtifactsBucket"), "S3Key": f.ref(scope + "Key")}
	function["Environment"] = object{"Variables": f.stack.Environment(spec)}

	grants := []stack.Grant{stack.WriteLogs(f.arn(scope + "/Logs"))}
	if isJob(spec) {
		// The CDK adds this one itself, for a function with a dead-letter queue.
		grants = append(grants, stack.Grant{Actions: "sqs:SendMessage", On: []string{f.arn(scope + "/DeadLetters")}})
		f.fillJob(spec)
	}
	f.setGrants(scope, slices.Concat(grants, f.stack.Grants(spec)))
}

func (f *filler) fillJob(spec worker.Spec) {
	scope := scopes[spec.Name]
	f.at(scope + "/Mapping").Properties["ScalingConfig"] = object{"MaximumConcurrency": spec.Configured(f.stack.Config).Workers}
	f.at(scope + "/Schedule").Properties["ScheduleExpression"] = f.stack.Schedule(spec)

	alarm, silence := scope+"/SilenceAlarm", f.stack.Silence(spec)
	if silence.Warning == "" {
		properties := f.at(alarm).Properties
		properties["Period"], properties["EvaluationPeriods"] = silence.Step.Seconds(), silence.Steps
		return
	}
	f.warnings = append(f.warnings, silence.Warning)
	// The dashboard's body is JSON in a string, with this alarm last in a list.
	dashboard := f.at("Dashboard").Properties
	dashboard["DashboardBody"] = strings.Replace(f.flatten(dashboard["DashboardBody"]), `,"`+f.arn(alarm)+`"`, "", 1)
	f.remove(alarm)
}

func (f *filler) fillNetwork() {
	function, network := f.at("ImageMirror/Function").Properties, f.stack.Config.Mirror.Network
	if f.stack.InVPC() {
		function["VpcConfig"] = object{"SubnetIds": network.Subnets, "SecurityGroupIds": network.SecurityGroups}
		return
	}
	delete(function, "VpcConfig")
	f.remove("ImageMirror/NetworkInterfaces")
}

func (f *filler) fillCustomResource() {
	f.at("StackLifecycle/InvokeSelf").Properties["PolicyDocument"] = policyDocument(f.stack.LifecycleInvokes())
	custom := f.at("Lifecycle")
	maps.Copy(custom.Properties, f.stack.Properties())
	if f.stack.DeletesBucket() {
		custom.DependsOn = append(custom.DependsOn, f.id("Zips/Policy"))
	}
}

// fillInterface adds the parameters that the Terraform module passes, and the outputs that it reads.
func (f *filler) fillInterface() {
	text := object{"Type": "String"}
	// Nothing refers to TemplateHash. A rollback restores it, which tells Terraform that the update is still to do.
	f.Parameters = object{"ArtifactsBucket": text, "ConfigKey": text, "TemplateHash": text}
	for _, scope := range scopes {
		f.Parameters[scope+"Key"] = text
	}
	f.Outputs = object{}
	for name, value := range map[string]string{
		"Bucket": f.stack.Bucket, "AlarmTopic": f.ref(f.id("Alarms")), "NoticeTopic": f.ref(f.id("Notices")),
		"Registry": f.stack.Registry(f.stack.Region), "ParameterPrefix": state.Parameter(f.stack.Config.Name, ""),
		"LayerFunction": f.stack.Layers.Name, "MirrorFunction": f.stack.Mirror.Name,
	} {
		f.Outputs[name] = object{"Value": value}
	}
}
