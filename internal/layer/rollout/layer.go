// Package rollout finds the functions that have a layer, and moves them and their
// aliases to one of its versions. It runs with the caller's own rights and keeps no state:
// Lambda's own answers say what is left to do.
package rollout

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/layer/pointer"
	"github.com/restock/restock/internal/layer/zipcheck"
)

const (
	// concurrency is how many regions, and how many functions in each, are worked on together.
	concurrency = 16
	// maxTries is above the SDK's three, since the rest of the account shares Lambda's quota.
	maxTries = 6
	// getFunctionRate is half of GetFunction's own quota for a second, which deploys use too.
	getFunctionRate = 50
)

// ARN names a layer in a region, and one of its versions unless Version is 0.
type ARN struct {
	Partition, Region, Account, Name string
	Version                          int64
}

// maxNameInARN is Lambda's limit. As a count in the pattern, it would slow the start of every command.
const maxNameInARN = 140

var arnPattern = regexp.MustCompile(`^arn:(aws[a-z-]*):lambda:([a-z0-9-]+):(\d{12}):layer:([a-zA-Z0-9_-]+)(?::([1-9]\d{0,17}))?$`)

// ParseARN reads the ARN of a layer or of a layer version.
func ParseARN(s string) (ARN, bool) {
	m := arnPattern.FindStringSubmatch(s)
	if m == nil || len(m[4]) > maxNameInARN {
		return ARN{}, false
	}
	version, _ := strconv.ParseInt(m[5], 10, 64) // 0 if there is none
	return ARN{Partition: m[1], Region: m[2], Account: m[3], Name: m[4], Version: version}, true
}

// Layer is what is known of a layer before Lambda is asked.
type Layer struct {
	Name, Owner string
	// Parameter is the name or ARN of its pointer.
	Parameter  string
	Regions    []Region
	SharedWith []string
	// Checks say how strict to be with its zips.
	Checks zipcheck.Options
	// Choice is nil unless a version was asked for.
	Choice *Choice
}

// Region is a layer in one region. Its numbers are the versions there.
type Region struct {
	Name string
	// Current is 0 if the region lacks the current content, or if that is Unknown.
	Current int64
	Unknown bool
	// Only, unless it is 0, is the one version to look for.
	Only int64
	// RolledBack have content that the layer's hold went back from.
	RolledBack []int64
	// EverRolledBack have content that any rollback went back from, even if its hold has ended.
	EverRolledBack []int64
	// Own are those that restock published.
	Own []int64
	// Dropped regions are no longer configured, so they never catch up.
	Dropped bool
}

// version returns which version of this layer an ARN names, or 0 for anything else.
func (l Layer) version(arn string) int64 {
	parsed, _ := ParseARN(arn)
	if parsed.Account != l.Owner || parsed.Name != l.Name {
		return 0
	}
	return parsed.Version
}

// position returns where a list has the layer, or -1. Lambda allows it only once.
func (l Layer) position(layers []types.Layer) int {
	return slices.IndexFunc(layers, func(layer types.Layer) bool { return l.version(aws.ToString(layer.Arn)) != 0 })
}

// versionIn returns which version of this layer a list has, or 0.
func (l Layer) versionIn(layers []types.Layer) int64 {
	if i := l.position(layers); i >= 0 {
		return l.version(aws.ToString(layers[i].Arn))
	}
	return 0
}

// A Problem is something that could not be found out.
type Problem struct {
	Region string `json:"region,omitempty"`
	Error  string `json:"error"`
}

// Client asks about one account's functions, within Lambda's rate limit.
type Client struct {
	account string
	lambda  func(region string) *lambda.Client
	// getFunction is for GetFunction alone, which has its own quota.
	getFunction func(region string) *lambda.Client
	ssm         func(region string) *ssm.Client
	http        aws.HTTPClient
	// Progress is told of work that takes a while, from several goroutines.
	Progress func(subject, news string)
}

// New returns a client for the account that cfg's credentials belong to.
func New(cfg aws.Config, account string) *Client {
	return &Client{
		account:     account,
		lambda:      pacedLambda(cfg, awsx.LambdaQuota),
		getFunction: pacedLambda(cfg, getFunctionRate),
		http:        awsx.HTTPClient(cfg),
		ssm:         awsx.PerRegion(cfg, func(cfg aws.Config) *ssm.Client { return ssm.NewFromConfig(cfg) }),
		Progress:    func(string, string) {},
	}
}

func pacedLambda(cfg aws.Config, callsPerSecond float64) func(region string) *lambda.Client {
	return awsx.PerRegion(cfg, func(cfg aws.Config) *lambda.Client {
		cfg.RetryMaxAttempts = maxTries
		return lambda.NewFromConfig(awsx.Paced(cfg, awsx.Share(callsPerSecond, 1)))
	})
}

// Pointer returns the version that a region's pointer names, or 0 if there is no pointer.
func (c *Client) Pointer(ctx context.Context, l Layer, region string) (int64, error) {
	arn, err := pointer.Parameter{SSM: c.ssm(region), Name: l.Parameter}.Read(ctx)
	if arn == "" {
		return 0, err
	}
	parsed, _ := ParseARN(arn)
	if l.version(arn) == 0 || parsed.Region != region {
		return 0, fmt.Errorf("%s holds %q, which is no version of %s in %s; delete it, and the next sweep writes it again",
			l.Parameter, arn, l.Name, region)
	}
	return parsed.Version, nil
}
