package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The most that AWS takes, in bytes. Only restock's statements are measured against these, so others' leave less room.
const (
	maxLayerPolicy      = 20480
	maxRepositoryPolicy = 10240
)

const nameAnOrganization = "name their organization, such as o-a1b2c3d4e5, in place of its accounts"

// IsOrganization reports whether an entry of shareWith is an organization, and not an account.
func IsOrganization(grantee string) bool { return strings.HasPrefix(grantee, "o-") }

// GrantID names the statement that shares a layer version with a grantee. It is stored, so it cannot change.
func GrantID(grantee string) string { return "restock-" + grantee }

// layerGrantsFit checks each layer's shareWith. The defaults must suit any zip, so they are measured with the longest name.
func (c *checker) layerGrantsFit(written Layers, out LayerConfig) {
	check := func(at, name string, spec LayerSpec) {
		size := func(grantees []string) int { return layerPolicySize(name, spec.Regions, grantees) }
		if fit := howManyFit(spec.ShareWith, size, maxLayerPolicy); fit < len(spec.ShareWith) {
			c.report(c.at(at+".shareWith"), "has %d entries, and Lambda's policy for a version holds %d of them; %s",
				len(spec.ShareWith), fit, nameAnOrganization)
		}
	}
	check("layers.defaults", strings.Repeat("x", MaxLayerName), out.Defaults)
	for _, name := range slices.Sorted(maps.Keys(out.Named)) {
		if own := written.Named[name]; own.ShareWith != nil || own.Regions != nil {
			check("layers.named."+name, name, out.Named[name])
		}
	}
}

func (c *checker) pullPolicyFits(m MirrorConfig) {
	size := func(grantees []string) int { return pullPolicySize(partitionOfAll(m.Regions), grantees) }
	if fit := howManyFit(m.ShareWith, size, maxRepositoryPolicy); fit < len(m.ShareWith) {
		c.report(c.at("mirror.shareWith"), "has %d entries, and ECR's policy for a repository holds %d of them; %s",
			len(m.ShareWith), fit, nameAnOrganization)
	}
}

// howManyFit counts the grantees, from the first, whose policy is within a limit.
func howManyFit(grantees []string, size func([]string) int, limit int) int {
	n := 0
	for n < len(grantees) && size(grantees[:n+1]) <= limit {
		n++
	}
	return n
}

// partitionOfAll returns the partition of these regions. The file does not name the home region, so with none it assumes aws.
func partitionOfAll(regions []string) string {
	if len(regions) == 0 {
		return "aws"
	}
	return partitionOf(regions[0])
}

// layerPolicySize is the size of the policy that Lambda writes, with a long region name and a version of five digits.
func layerPolicySize(name string, regions, grantees []string) int {
	const (
		document  = `{"Version":"2012-10-17","Id":"default","Statement":[%s]}`
		statement = `{"Sid":"%s","Effect":"Allow",%s,"Action":"lambda:GetLayerVersion",` +
			`"Resource":"arn:%s:lambda:ap-southeast-1:123456789012:layer:%s:99999"}`
	)
	partition := partitionOfAll(regions)
	var statements []string
	for _, grantee := range grantees {
		who := fmt.Sprintf(`"Principal":{"AWS":"arn:%s:iam::%s:root"}`, partition, grantee)
		if IsOrganization(grantee) {
			who = fmt.Sprintf(`"Principal":"*","Condition":{"StringEquals":{"aws:PrincipalOrgID":"%s"}}`, grantee)
		}
		statements = append(statements, fmt.Sprintf(statement, GrantID(grantee), who, partition, name))
	}
	return len(fmt.Sprintf(document, strings.Join(statements, ",")))
}

// pullPolicySize is the length of ecr.PullPolicy, which this package may not import. A test holds the two together.
func pullPolicySize(partition string, grantees []string) int {
	const (
		document = `{"Statement":[%s],"Version":"2012-10-17"}`
		allow    = `"Action":["ecr:BatchCheckLayerAvailability","ecr:BatchGetImage","ecr:GetDownloadUrlForLayer","ecr:ListImages"],` +
			`"Effect":"Allow"`
		forAccounts      = `{` + allow + `,"Principal":{"AWS":[%s]},"Sid":"RestockAccounts"}`
		forOrganizations = `{` + allow + `,"Condition":{"StringEquals":{"aws:PrincipalOrgID":[%s]}},"Principal":"*","Sid":"RestockOrganizations"}`
	)
	var accounts, organizations, statements []string
	for _, grantee := range grantees {
		if IsOrganization(grantee) {
			organizations = append(organizations, `"`+grantee+`"`)
		} else {
			accounts = append(accounts, fmt.Sprintf(`"arn:%s:iam::%s:root"`, partition, grantee))
		}
	}
	if accounts != nil {
		statements = append(statements, fmt.Sprintf(forAccounts, strings.Join(accounts, ",")))
	}
	if organizations != nil {
		statements = append(statements, fmt.Sprintf(forOrganizations, strings.Join(organizations, ",")))
	}
	return len(fmt.Sprintf(document, strings.Join(statements, ",")))
}
