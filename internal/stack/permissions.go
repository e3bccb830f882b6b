package stack

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/state"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/telemetry"
)

const (
	pullActions  = "ecr:BatchGetImage ecr:BatchCheckLayerAvailability ecr:GetDownloadUrlForLayer"
	emptyActions = "ecr:DescribeImages ecr:BatchDeleteImage"
	purgeActions = "s3:ListBucketVersions s3:DeleteObject s3:DeleteObjectVersion"
)

func (s *Stack) workBucket(region string) string {
	return s.S3ARN(state.WorkBucket(s.Config.Name, s.Account, region))
}

// readDeployment allows reading deployment.json, its copy, and the configuration that it names.
func (s *Stack) readDeployment() Grant {
	home := s.workBucket(s.Region) + "/"
	return Grant{
		Actions: "s3:GetObject", On: list(home+state.DeploymentKey, home+state.CopyKey(state.DeploymentKey), home+worker.ConfigPrefix+"*"),
		Why: "A stored configuration is named by its hash.",
	}
}

// permitConfigAsset allows reading each version of this deployment's configuration, and no other asset.
func (s *Stack) permitConfigAsset(r *policy) {
	bucket := s.S3ARN(s.ConfigBucket)
	versions := bucket + "/*" + worker.AssetExtension(s.Config.Name)
	r.allow(Grant{
		Actions: "s3:GetObject", On: list(versions),
		Why: "The configuration is named by its hash. A grant for one would race IAM at each update and rollback.",
	})
	// With an S3 Bucket Key, the encryption context is the bucket.
	r.allow(s.decryptVia("s3", "aws:s3:arn", list(bucket, versions),
		"The key of the CDK's bucket is not known. The conditions limit this to reading from that bucket."))
}

func (s *Stack) owned() Conditions {
	return Equals("aws:ResourceTag/"+state.OwnerTag, s.Config.Name)
}

func (s *Stack) parameters(region string) string {
	return s.arnIn("ssm", region, "parameter"+state.Parameter(s.Config.Name, "*"))
}

// zipARNs returns the keys that can be a layer's zip.
func (s *Stack) zipARNs() []string {
	arns := list(s.BucketARN + "/" + s.Config.Layers.Prefix + "*")
	for _, key := range s.Config.Layers.Keys() {
		if !strings.HasPrefix(key, s.Config.Layers.Prefix) {
			arns = append(arns, s.BucketARN+"/"+key)
		}
	}
	return arns
}

// decryptVia allows a key that is not known at synth to be used only through one service, for some resources.
func (s *Stack) decryptVia(service, contextKey string, resources []string, why string) Grant {
	return Grant{
		Actions: "kms:Decrypt", On: list("arn:" + s.Partition + ":kms:*:*:key/*"), Why: why,
		When: Conditions{"StringLike": map[string]any{
			// Whether a service's name here takes the partition's suffix is not documented alike everywhere.
			"kms:ViaService": list(service+".*.amazonaws.com", service+".*."+s.URLSuffix), "kms:EncryptionContext:" + contextKey: resources,
		}},
	}
}

// permitState lets a worker keep its own records, mark its sweeps, and read the destroy marker.
func (s *Stack) permitState(r *policy, job worker.Spec, prefixes ...string) {
	home := s.workBucket(s.Region)
	var records []string
	for _, prefix := range prefixes {
		records = append(records, home+"/"+prefix+"*")
	}
	r.allow(Grant{Actions: "s3:GetObject s3:PutObject", On: records, Why: "There is one record for each layer, repository or blob."})
	r.allow(s.readDeployment())
	r.allow(Grant{Actions: "s3:PutObject", On: list(home + "/" + state.SweepPrefix + job.Name)})
	// S3 tells only those who may list a bucket that a key is missing.
	r.allow(Grant{Actions: "s3:ListBucket", On: list(home)})
}

// causesOf returns the prefix of a job's record of causes, and of that record's copy.
func causesOf(job string) string { return state.ObjectsPrefix(state.CausesKey(job)) }

func (s *Stack) permitLayers(r *policy) {
	s.permitState(r, worker.LayerPublisher, state.LayerPrefix, causesOf(telemetry.LayersJob))
	zips := s.BucketARN
	r.allow(Grant{Actions: "s3:ListBucket", On: list(zips)})
	r.allow(Grant{Actions: "s3:GetObject", On: s.zipARNs(), Why: "Every zip under the prefix is a layer."})
	if s.Encrypted || !s.OwnBucket {
		r.allow(s.useKey("kms:Decrypt"))
	}

	var buckets, staged, layers, parameters []string
	for _, region := range (config.LayerSpec{Regions: s.Config.Layers.Regions()}).RegionsFrom(s.Region) {
		buckets = append(buckets, s.workBucket(region))
		staged = append(staged, s.workBucket(region)+"/"+state.StagedPrefix+"*")
		layers = append(layers, s.arnIn("lambda", region, "layer:*"))
		parameters = append(parameters, s.parameters(region))
	}
	r.allow(Grant{Actions: "s3:ListBucket", On: buckets[1:]})
	r.allow(Grant{Actions: "s3:GetObject s3:PutObject s3:DeleteObject", On: staged, Why: "Staged zips are named by their hash."})
	r.allow(Grant{
		Actions: "lambda:PublishLayerVersion lambda:GetLayerVersion lambda:DeleteLayerVersion",
		On:      layers, Why: "A layer's name comes from its zip's, and layers cannot be tagged.",
	})
	r.allow(Grant{
		Actions: "lambda:GetLayerVersionPolicy lambda:AddLayerVersionPermission lambda:RemoveLayerVersionPermission",
		On:      list(s.arnIn("lambda", "*", "layer:*")), Why: "Shared versions follow shareWith after their region is dropped.",
	})
	r.allow(listLambda)
	r.allow(Grant{
		Actions: "ssm:GetParameter ssm:PutParameter ssm:DeleteParameter", On: parameters,
		Why: "There is one pointer for each layer.",
	})
	r.allow(s.sharePointers())
}

// sharePointers does not depend on the configuration, which no longer names a
// share by the time that it has to end. Ending one takes PutResourcePolicy too,
// if someone has added a statement to restock's policy.
func (s *Stack) sharePointers() Grant {
	return Grant{
		Actions: "ssm:GetParameter ssm:GetResourcePolicies ssm:PutResourcePolicy ssm:DeleteResourcePolicy", On: list(s.parameters("*")),
		Why: "A pointer's share must be ended after sharePointer is turned off, or its region is dropped.",
	}
}

var (
	listLambda = Grant{Actions: "lambda:ListLayerVersions lambda:ListFunctions", On: list("*"), Why: "These two actions take no resource."}
	ecrLogin   = Grant{Actions: "ecr:GetAuthorizationToken", On: list("*"), Why: "This action takes no resource."}
)

func (s *Stack) permitMirror(r *policy) {
	s.permitState(r, worker.ImageMirror, state.MirrorPrefix, state.BlobPrefix, causesOf(telemetry.MirrorJob))
	r.allow(ecrLogin)
	r.allow(Grant{
		Actions: pullActions + " ecr:ListImages ecr:InitiateLayerUpload ecr:UploadLayerPart ecr:CompleteLayerUpload ecr:PutImage",
		On:      s.configuredRepositories(), When: s.owned(), Why: "The condition limits this to the deployment's own repositories.",
	})
	if s.KeepsIrreplaceable() {
		r.allow(Grant{
			Actions: "ecr:BatchGetImage", On: list(s.arnIn("ecr", "*", "repository/*")), When: s.owned(),
			Why: "For a destroy it reads the manifests of the deployment's own repositories, in dropped regions too.",
		})
	}
	sources := map[string]bool{}
	for _, upstream := range s.Config.Mirror.UpstreamRepositories() {
		host, path, _ := strings.Cut(upstream, "/")
		if account, region, ok := imageref.ECR(host); ok && s.Config.Mirror.Credentials[host] == "" {
			sources["arn:"+s.Partition+":ecr:"+region+":"+account+":repository/"+path] = true
		}
	}
	r.allow(Grant{Actions: pullActions + " ecr:ListImages", On: slices.Sorted(maps.Keys(sources))})
	r.allow(Grant{
		Actions: pullActions + " ecr:ListImages", On: s.requestableECR(),
		Why: "Any repository under a prefix of mirror.onRequest may be requested.",
	})

	var secrets []string
	for _, id := range slices.Sorted(maps.Values(s.Config.Mirror.Credentials)) {
		// Secrets Manager adds six characters to a name. An ARN may lack them too.
		if arn.IsARN(id) {
			secrets = append(secrets, id, id+"-??????")
		} else {
			secrets = append(secrets, s.ARN("secretsmanager", "secret:"+id+"-??????"))
		}
	}
	// A statement must fit in one managed policy, and a condition cannot be split later.
	for some := range slices.Chunk(secrets, 16) {
		r.allow(Grant{Actions: "secretsmanager:GetSecretValue", On: some})
		r.allow(s.decryptVia("secretsmanager", "SecretARN", some,
			"The secrets' keys are not known. The conditions limit this to reading those secrets."))
	}
}

func (s *Stack) permitLifecycle(r *policy) {
	const everyRegion = "There is a work bucket in each region that was ever configured."
	work, home := s.workBucket("*"), s.workBucket(s.Region)
	r.allow(Grant{
		Actions: "s3:CreateBucket s3:DeleteBucket s3:GetBucketTagging s3:PutBucketTagging s3:PutBucketPolicy " +
			"s3:PutBucketPublicAccessBlock s3:PutEncryptionConfiguration s3:ListBucket " + purgeActions,
		On: list(work), Why: everyRegion, // the wildcard covers its objects too
	})
	r.allow(Grant{
		Actions: "s3:GetObject s3:PutObject", On: list(home + "/*"),
		Why: "It reads every record's lease, and updates the records of what stays.",
	})
	r.allow(Grant{Actions: "sqs:SendMessage", On: list(s.Layers.QueueARN, s.Mirror.QueueARN)})
	r.allow(Grant{
		Actions: "cloudformation:DescribeStacks cloudformation:DescribeStackEvents", On: list(s.ARN("cloudformation", "stack/*")),
		Why: "It reads the status of its root stack, and of any other stack that claims its name.",
	})

	s.permitConfigAsset(r)
	s.permitRepositories(r)
	s.permitRepositoryKeys(r)
	r.allow(s.sharePointers())

	if s.Config.Layers.OnDestroy != config.Delete {
		return
	}
	r.allow(listLambda)
	r.allow(Grant{
		Actions: "lambda:GetLayerVersion lambda:GetLayerVersionPolicy lambda:DeleteLayerVersion", On: list(s.arnIn("lambda", "*", "layer:*")),
		Why: "Layers cannot be tagged, and a destroy covers every region that was ever configured.",
	})
	r.allow(Grant{
		Actions: "ssm:DeleteParameter", On: list(s.parameters("*")),
		Why: "There is one pointer for each layer, in every region that was ever configured.",
	})
	if zips := s.BucketARN; s.DeletesBucket() {
		r.allow(Grant{
			Actions: purgeActions + " s3:PutBucketPolicy s3:ListBucketMultipartUploads s3:AbortMultipartUpload s3:DeleteBucket",
			On:      list(zips, zips+"/*"), Why: "It shuts, empties and deletes the stack's own bucket.",
		})
	}
}
