// Package config reads restock.yaml and turns it into what the functions run on.
//
// A File is the configuration as it is written. Resolving it checks it, fills
// in defaults and reads the files it names; the result is a Config.
package config

// File is restock.yaml. Every field is optional.
type File struct {
	Name         string `json:"name,omitempty" jsonschema:"Names the stack and its parameters. Default: restock."`
	Architecture string `json:"architecture,omitempty" enum:"arm64 x86_64" jsonschema:"What restock's own functions run on. Default: arm64."`
	Layers       Layers `json:"layers,omitzero" jsonschema:"Zips that become Lambda layers."`
	Mirror       Mirror `json:"mirror,omitzero" jsonschema:"Images that are copied into ECR."`
}

// Layers says which zips become layers, and how.
type Layers struct {
	OnDestroy string           `json:"onDestroy,omitempty" enum:"retain delete" jsonschema:"What a destroy does with versions, pointers and zips. Default: retain."`
	Bucket    string           `json:"bucket,omitempty" jsonschema:"An existing bucket in the stack's region. Default: a new one."`
	Prefix    *string          `json:"prefix,omitempty" jsonschema:"Every zip under this folder becomes a layer. Default: layers/."`
	Schedule  string           `json:"schedule,omitempty" jsonschema:"How often the bucket is swept. Default: rate(15 minutes)."`
	Defaults  Layer            `json:"defaults,omitzero" jsonschema:"Settings for every layer."`
	Named     map[string]Layer `json:"named,omitempty" jsonschema:"Settings for single layers, by layer name."`
}

// Layer holds the settings of one layer.
type Layer struct {
	Key           string   `json:"key,omitempty" jsonschema:"The zip's key in the bucket. Default: the one under the prefix that has the layer's name."`
	Description   string   `json:"description,omitempty" jsonschema:"The description of each new version."`
	License       string   `json:"license,omitempty" jsonschema:"An SPDX identifier, a URL or the text of the licence."`
	Runtimes      []string `json:"runtimes,omitzero" jsonschema:"Compatible runtimes, such as python3.13."`
	Architectures []string `json:"architectures,omitzero" enum:"arm64 x86_64" jsonschema:"Compatible architectures."`
	Regions       []string `json:"regions,omitzero" jsonschema:"Regions to publish in besides the stack's own."`
	ShareWith     []string `json:"shareWith,omitzero" jsonschema:"Account and organization IDs that may use the layer."`
	SharePointer  *bool    `json:"sharePointer,omitempty" jsonschema:"Let those in shareWith read the SSM parameter too. It moves to the Advanced tier, which is charged for. Default: false."`
	Compare       string   `json:"compare,omitempty" enum:"content etag" jsonschema:"With content, a new ETag with the same files publishes nothing. Default: content."`
	Checks        string   `json:"checks,omitempty" enum:"refuse warn" jsonschema:"What to do with a zip that cannot load. Default: refuse."`
	Repair        *bool    `json:"repair,omitempty" jsonschema:"Repair paths and modes in a staged copy. Default: true."`
	Keep          *int     `json:"keep,omitempty" jsonschema:"How many versions restock prune keeps. Default: all."`
}

// Mirror says which images are copied, and where to.
type Mirror struct {
	OnDestroy       string              `json:"onDestroy,omitempty" enum:"delete-replaceable delete retain" jsonschema:"What a destroy does with the repositories. Default: delete-replaceable."`
	Schedule        string              `json:"schedule,omitempty" jsonschema:"An EventBridge rate() or cron() expression. Default: rate(6 hours)."`
	Prefix          *string             `json:"prefix,omitempty" jsonschema:"Repositories are named PREFIX/HOST/PATH. Default: mirror."`
	Registry        string              `json:"registry,omitempty" jsonschema:"The host to reach ECR at, for a private endpoint. Default: the one that ECR reports."`
	Regions         []string            `json:"regions,omitempty" jsonschema:"Regions that get a copy of the mirror, besides the stack's own."`
	Workers         *int                `json:"workers,omitempty" jsonschema:"How many invocations copy at once, from 2 to 1000. Default: 4."`
	ShareWith       []string            `json:"shareWith,omitempty" jsonschema:"Account and organization IDs that may pull."`
	LifecyclePolicy string              `json:"lifecyclePolicy,omitempty" jsonschema:"A file with an ECR lifecycle policy for every repository."`
	Repositories    Repositories        `json:"repositories,omitzero" jsonschema:"Settings of the ECR repositories."`
	Credentials     map[string]string   `json:"credentials,omitempty" jsonschema:"The Secrets Manager name or ARN of each registry's login."`
	Defaults        ImageDefaults       `json:"defaults,omitzero" jsonschema:"Settings for every image, those in lists too. An entry's own value wins."`
	Signers         map[string][]Signer `json:"signers,omitempty" jsonschema:"Who must have signed, by host, folder or repository. The longest match applies, and any one of its signers will do."`
	TrustedRoot     string              `json:"trustedRoot,omitempty" jsonschema:"A Sigstore trusted_root.json, for signers with an issuer. Default: Sigstore's public one."`
	OnRequest       []string            `json:"onRequest,omitempty" jsonschema:"Hosts, folders and repositories whose images may be mirrored on request, with no deploy."`
	Network         Network             `json:"network,omitzero" jsonschema:"A VPC, a proxy and a private CA, for upstreams that are not on the internet."`
	Lists           []string            `json:"lists,omitempty" jsonschema:"Files with one image reference a line."`
	Images          []Image             `json:"images,omitempty" jsonschema:"Image references, or entries that select tags."`
	Charts          []Chart             `json:"charts,omitempty" jsonschema:"Helm charts, which become OCI charts."`
}

// Repositories are the settings of every ECR repository of the mirror.
type Repositories struct {
	KMSKey     string            `json:"kmsKey,omitempty" jsonschema:"A key's ARN, or alias/NAME, that encrypts new repositories. Default: ECR's own encryption."`
	ScanOnPush *bool             `json:"scanOnPush,omitempty" jsonschema:"Whether ECR scans each image as it arrives. Default: left as it is."`
	Tags       map[string]string `json:"tags,omitempty" jsonschema:"Resource tags for every repository."`
}

// Image is one entry of mirror.images. In YAML, a plain string is its Source.
type Image struct {
	Source     string   `json:"source" jsonschema:"The upstream repository, with a tag or digest if you like."`
	Tags       []string `json:"tags,omitempty" jsonschema:"Tags that are always taken."`
	Like       string   `json:"like,omitempty" jsonschema:"A tag, such as v1.31.1-k3s1. Selects those that differ from it only in their numbers."`
	Semver     string   `json:"semver,omitempty" jsonschema:"A version range, such as >=3.0."`
	Variant    string   `json:"variant,omitempty" jsonschema:"An exact suffix: with alpine, 3.1.0-alpine counts as 3.1.0."`
	Match      string   `json:"match,omitempty" jsonschema:"A regular expression that must match the whole tag."`
	Exclude    []string `json:"exclude,omitempty" jsonschema:"Regular expressions for whole tags to leave out."`
	Newest     *int     `json:"newest,omitempty" jsonschema:"Take only this many of the newest versions."`
	Platforms  []string `json:"platforms,omitempty" jsonschema:"Platforms to keep, such as linux/arm64. Default: all."`
	Platform   string   `json:"platform,omitempty" jsonschema:"One platform's own manifest, with no index, as Lambda needs."`
	Target     string   `json:"target,omitempty" jsonschema:"The whole name of the repository to copy into."`
	OnMove     string   `json:"onMove,omitempty" enum:"follow keep" jsonschema:"What to do when an upstream tag moves. Default: follow."`
	Signatures *bool    `json:"signatures,omitempty" jsonschema:"Copy signatures, SBOMs and attestations. Default: true."`
	MinAge     string   `json:"minAge,omitempty" jsonschema:"How long a new digest waits before it is taken, such as 3d. Default: 0s."`
}

// ImageDefaults is mirror.defaults.
type ImageDefaults struct {
	Platforms  []string `json:"platforms,omitempty" jsonschema:"Platforms to keep, such as linux/arm64. Default: all."`
	Platform   string   `json:"platform,omitempty" jsonschema:"One platform's own manifest, with no index, as Lambda needs."`
	OnMove     string   `json:"onMove,omitempty" enum:"follow keep" jsonschema:"What to do when an upstream tag moves. Default: follow."`
	Signatures *bool    `json:"signatures,omitempty" jsonschema:"Copy signatures, SBOMs and attestations. Default: true."`
	MinAge     string   `json:"minAge,omitempty" jsonschema:"How long a new digest waits before it is taken, such as 3d. Default: 0s."`
}

// Signer is one of mirror.signers: a Key, or else an Issuer and an Identity.
type Signer struct {
	Key      string `json:"key,omitempty" jsonschema:"A file with a public key in PEM."`
	Hash     string `json:"hash,omitempty" enum:"sha256 sha384 sha512" jsonschema:"The hash that the key signs with. Default: cosign's choice for the key."`
	Issuer   string `json:"issuer,omitempty" jsonschema:"The OIDC issuer of a keyless signature."`
	Identity string `json:"identity,omitempty" jsonschema:"A regular expression that must match the signer's whole identity."`

	Repository          string `json:"repository,omitempty" jsonschema:"A regular expression for the repository that ran the workflow."`
	Predicate           string `json:"predicate,omitempty" jsonschema:"The type of an attestation to require in place of a signature."`
	SignatureRepository string `json:"signatureRepository,omitempty" jsonschema:"Where the signatures are, if not beside the image."`
}

// The values of onDestroy.
const (
	Delete = "delete"
	Retain = "retain"
	// DeleteReplaceable is the mirror's alone. It keeps a repository that could not be filled again.
	DeleteReplaceable = "delete-replaceable"
)

// DeletesRepositories reports whether a value of mirror.onDestroy lets a destroy delete any.
func DeletesRepositories(onDestroy string) bool {
	return onDestroy == Delete || onDestroy == DeleteReplaceable
}
