package infra

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"
)

// A grant is one statement of a policy.
type grant struct {
	actions string // separated by spaces
	on      []string
	when    conditions
	// why is the reason for a wildcard in on. It goes into the template.
	why string
}

type conditions = map[string]any

func equals(key, value string) conditions {
	return conditions{"StringEquals": map[string]string{key: value}}
}

func list(values ...string) []string { return values }

func (g grant) statement() awsiam.PolicyStatement {
	props := &awsiam.PolicyStatementProps{Actions: jsii.Strings(strings.Fields(g.actions)...), Resources: jsii.Strings(g.on...)}
	if g.when != nil {
		props.Conditions = &g.when
	}
	return awsiam.NewPolicyStatement(props)
}

// role is a function's role. The CDK's own Grant methods are not used: they
// bring wildcard actions and more than a function needs.
type role struct {
	awsiam.Role
	reasons []suppression
}

var token = regexp.MustCompile(`\$\{Token\[[^\]]+\]\}`)

func (r *role) allow(g grant) {
	if len(g.on) == 0 {
		return
	}
	r.AddToPolicy(g.statement())
	if g.why == "" {
		return
	}
	// The reason covers these resources only, so a new wildcard is still a finding.
	var findings []map[string]string
	for _, resource := range g.on {
		parts := token.Split(resource, -1)
		for i, part := range parts {
			parts[i] = regexp.QuoteMeta(part)
		}
		findings = append(findings, map[string]string{"regex": "/^Resource::" + strings.Join(parts, ".*") + "$/"})
	}
	r.reasons = append(r.reasons, suppression{"id": "AwsSolutions-IAM5", "reason": g.why, "applies_to": findings})
	suppress(r.Node().FindChild(new("DefaultPolicy")).Node().DefaultChild().(awscdk.CfnResource), r.reasons...)
}

func (p *Publisher) arn(service, resource string) string {
	return p.arnIn(service, *p.stack.Region(), resource)
}

func (p *Publisher) arnIn(service, region, resource string) string {
	return fmt.Sprintf("arn:%s:%s:%s:%s:%s", *p.stack.Partition(), service, region, *p.stack.Account(), resource)
}

func (p *Publisher) s3ARN(resource string) string {
	return "arn:" + *p.stack.Partition() + ":s3:::" + resource
}
