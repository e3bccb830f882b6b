package stack

import (
	"strings"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/state"
)

// inMirrorRegions returns an ARN for home, and for each of mirror.regions.
func (s *Stack) inMirrorRegions(arnIn func(region string) string) []string {
	home := s.Region
	arns := list(arnIn(home))
	for _, region := range s.Config.Mirror.FurtherRegions(home) {
		arns = append(arns, arnIn(region))
	}
	return arns
}

func (s *Stack) configuredRepositories() []string {
	return s.inMirrorRegions(func(region string) string { return s.arnIn("ecr", region, "repository/*") })
}

// KeepsIrreplaceable reports whether a destroy has image-mirror ask upstream about the images.
func (s *Stack) KeepsIrreplaceable() bool {
	return s.Config.Mirror.OnDestroy == config.DeleteReplaceable
}

// permitRepositories lets stack-lifecycle create in the configured regions, and
// clean up in any: the template cannot know which were configured before.
func (s *Stack) permitRepositories(r *policy) {
	anywhere := list(s.arnIn("ecr", "*", "repository/*"))
	r.allow(Grant{
		Actions: "ecr:DescribeRepositories ecr:ListTagsForResource", On: anywhere,
		Why: "It must be able to tell whose a repository is, in every region that was ever configured.",
	})
	r.allow(Grant{
		Actions: "ecr:CreateRepository ecr:TagResource", On: s.configuredRepositories(),
		When: Equals("aws:RequestTag/"+state.OwnerTag, s.Config.Name),
		Why:  "A list of names could outgrow a policy. Each new repository must carry the owner's tag.",
	})
	// These are granted without mirror.repositories too, to undo what it said before.
	r.allow(Grant{
		Actions: "ecr:TagResource ecr:UntagResource ecr:PutImageScanningConfiguration", On: s.configuredRepositories(),
		When: s.owned(), Why: "The condition limits this to the deployment's own repositories.",
	})
	owned := "ecr:GetRepositoryPolicy ecr:SetRepositoryPolicy ecr:DeleteRepositoryPolicy " +
		"ecr:GetLifecyclePolicy ecr:PutLifecyclePolicy ecr:DeleteLifecyclePolicy"
	// Under retain, it cannot delete even by mistake.
	if config.DeletesRepositories(s.Config.Mirror.OnDestroy) {
		owned += " ecr:DeleteRepository " + emptyActions
	}
	if s.KeepsIrreplaceable() {
		owned += " ecr:TagResource" // to say why a repository was kept
	}
	r.allow(Grant{
		Actions: owned, On: anywhere, When: s.owned(),
		Why: "The condition covers dropped repositories and regions too, and never another deployment's.",
	})
}

// permitRepositoryKeys allows the calls that ECR makes to KMS as whoever creates or deletes a repository.
// Those who push and pull need nothing on the key.
func (s *Stack) permitRepositoryKeys(r *policy) {
	viaECR := Conditions{"StringLike": map[string]any{"kms:ViaService": list("ecr.*.amazonaws.com", "ecr.*."+s.URLSuffix)}}
	const toCreate = "kms:DescribeKey kms:CreateGrant kms:RetireGrant"
	switch settings := s.Config.Mirror.Settings; {
	case settings.KeyIsAlias():
		keys := s.inMirrorRegions(func(region string) string { return s.arnIn("kms", region, "key/*") })
		r.allow(Grant{Actions: toCreate, On: keys, When: viaECR, Why: "The key is known only by an alias. The condition limits this to ECR."})
	case settings.KMSKey != "":
		r.allow(Grant{Actions: toCreate, On: s.inMirrorRegions(settings.KeyIn), When: viaECR})
	}
	if config.DeletesRepositories(s.Config.Mirror.OnDestroy) {
		r.allow(Grant{
			Actions: "kms:RetireGrant", On: list("arn:" + s.Partition + ":kms:*:*:key/*"), When: viaECR,
			Why: "A repository keeps its key when the configuration changes. The condition limits this to ECR.",
		})
	}
}

// requestableECR returns the ECR repositories that image-mirror's own role may be asked to read.
func (s *Stack) requestableECR() []string {
	var arns []string
	for _, prefix := range s.Config.Mirror.OnRequest {
		host, path, _ := strings.Cut(prefix, "/")
		account, region, isECR := imageref.ECR(host)
		if !isECR || s.Config.Mirror.Credentials[host] != "" {
			continue
		}
		repositories := "arn:" + s.Partition + ":ecr:" + region + ":" + account + ":repository/"
		if path == "" {
			arns = append(arns, repositories+"*")
		} else {
			arns = append(arns, repositories+path, repositories+path+"/*")
		}
	}
	return arns
}
