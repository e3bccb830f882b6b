// Package config reads restock.yaml and turns it into what the functions run on.
//
// A File is the configuration as it is written. Resolving it checks it, fills
// in defaults and reads the files it names; the result is a Config.
package config

// File is restock.yaml. Every field is optional.
//
// The jsonschema tags, here and in the types below it, are the text of the schema and of
// docs/configuration.md. Run `make reference` after you change one.
type File struct {
	Name         string `json:"name,omitempty" jsonschema:"Names the stack, its parameters and work bucket. A new name is a new deployment. Default: restock."`
	Architecture string `json:"architecture,omitempty" enum:"arm64 x86_64" jsonschema:"What restock's own functions run on. Default: arm64."`
	Layers       Layers `json:"layers,omitzero" jsonschema:"Zips that become Lambda layers."`
	Mirror       Mirror `json:"mirror,omitzero" jsonschema:"Images that are copied into ECR."`
}

// Layers says which zips become layers, and how.
type Layers struct {
	OnDestroy string           `json:"onDestroy,omitempty" enum:"retain delete" jsonschema:"What a destroy does with versions, pointers and zips. Default: retain."`
	Bucket    string           `json:"bucket,omitempty" jsonschema:"An existing bucket in the stack's region. Default: a new one."`
	Prefix    *string          `json:"prefix,omitempty" jsonschema:"The folder whose zips are layers; \"\" is the whole bucket. Default: layers/."`
	Schedule  string           `json:"schedule,omitempty" jsonschema:"How often the bucket is swept. Default: rate(15 minutes)."`
	Defaults  Layer            `json:"defaults,omitzero" jsonschema:"Settings for every layer."`
	Named     map[string]Layer `json:"named,omitempty" jsonschema:"One layer's settings. A list replaces the default's."`
}

// Layer holds the settings of one layer.
type Layer struct {
	Key           string   `json:"key,omitempty" jsonschema:"Only under named: the zip, anywhere in the bucket. Default: from the layer's name."`
	Description   string   `json:"description,omitempty" jsonschema:"Stored with each version."`
	License       string   `json:"license,omitempty" jsonschema:"An SPDX identifier, a URL or text."`
	Runtimes      []string `json:"runtimes,omitzero" jsonschema:"Such as python3.13. The zip is checked against them."`
	Architectures []string `json:"architectures,omitzero" enum:"arm64 x86_64" jsonschema:"The zip is checked against them."`
	Regions       []string `json:"regions,omitzero" jsonschema:"Further enabled regions to publish in."`
	ShareWith     []string `json:"shareWith,omitzero" jsonschema:"Account and organization IDs that may use the layer."`
	SharePointer  *bool    `json:"sharePointer,omitempty" jsonschema:"Let other accounts read the SSM parameter too, in the paid Advanced tier. It needs shareWith. Default: false."`
	Compare       string   `json:"compare,omitempty" enum:"content etag" jsonschema:"With content, a new ETag with the same files publishes nothing. Default: content."`
	Checks        string   `json:"checks,omitempty" enum:"refuse warn" jsonschema:"What to do with a zip that cannot load. Default: refuse."`
	Repair        *bool    `json:"repair,omitempty" jsonschema:"Repair paths and modes in a staged copy. Default: true."`
	Keep          *int     `json:"keep,omitempty" jsonschema:"How many versions restock prune keeps. Default: all."`
}

// Mirror says which images are copied, and where to.
type Mirror struct {
	OnDestroy       string              `json:"onDestroy,omitempty" enum:"delete-replaceable delete retain" jsonschema:"What a destroy does. Default: delete-replaceable, which keeps each repository that upstream could not fill again."`
	Schedule        string              `json:"schedule,omitempty" jsonschema:"An EventBridge rate() or cron(), in UTC. Default: rate(6 hours)."`
	Prefix          *string             `json:"prefix,omitempty" jsonschema:"Repositories are named PREFIX/HOST/PATH. Default: mirror."`
	Registry        string              `json:"registry,omitempty" jsonschema:"The host to reach ECR at, for a private endpoint."`
	Regions         []string            `json:"regions,omitempty" jsonschema:"Further regions that get a copy, in the stack's partition."`
	Workers         *int                `json:"workers,omitempty" jsonschema:"How many invocations copy at once, from 2 to 1000. Default: 4."`
	ShareWith       []string            `json:"shareWith,omitempty" jsonschema:"Account and organization IDs that may pull."`
	LifecyclePolicy string              `json:"lifecyclePolicy,omitempty" jsonschema:"A JSON file, for every configured repository. Rules that can select was- tags are left out."`
	Repositories    Repositories        `json:"repositories,omitzero" jsonschema:"Settings for every repository, in every region."`
	Credentials     map[string]string   `json:"credentials,omitempty" jsonschema:"Each host's login, as a secret's name or ARN."`
	Defaults        ImageDefaults       `json:"defaults,omitzero" jsonschema:"Settings for every image; charts take onMove and minAge. An entry's own value wins, even an empty list."`
	Signers         map[string][]Signer `json:"signers,omitempty" jsonschema:"Who must have signed, by host, folder or repository, in whole path segments. The longest prefix applies, and any of its signers will do. An image under no prefix needs no signature. A prefix that covers nothing configured or in onRequest is an error."`
	TrustedRoot     string              `json:"trustedRoot,omitempty" jsonschema:"A trusted_root.json file, for keyless signers. Default: Sigstore's public one."`
	OnRequest       []string            `json:"onRequest,omitempty" jsonschema:"Hosts, folders and repositories whose images may be mirrored with no deploy."`
	Network         Network             `json:"network,omitzero" jsonschema:"How to reach private upstreams."`
	Lists           []string            `json:"lists,omitempty" jsonschema:"Files with one reference a line, and # comments."`
	Images          []Image             `json:"images,omitempty" jsonschema:"References, or entries that select tags. With no selector, the tag is latest."`
	Charts          []Chart             `json:"charts,omitempty" jsonschema:"Helm charts, which become OCI charts."`
}

// Repositories are the settings of every ECR repository of the mirror.
// ECR fixes a repository's encryption when it is created, and restock never recreates one, so a new key reaches only new ones.
// Removing ScanOnPush or a tag puts back what the repository had before.
type Repositories struct {
	KMSKey     string            `json:"kmsKey,omitempty" jsonschema:"A key's ARN or alias/NAME, for new repositories only. Further regions need a multi-Region key or that alias. Default: ECR's encryption."`
	ScanOnPush *bool             `json:"scanOnPush,omitempty" jsonschema:"Whether ECR scans arriving images. Default: left as it is."`
	Tags       map[string]string `json:"tags,omitempty" jsonschema:"Resource tags. Keys cannot start with aws: or restock:."`
}

// Image is one entry of mirror.images. In YAML, a plain string is its Source.
type Image struct {
	Source     string   `json:"source" jsonschema:"The upstream repository, optionally with a tag or digest. A digest is copied whole."`
	Tags       []string `json:"tags,omitempty" jsonschema:"Tags that are always taken."`
	Like       string   `json:"like,omitempty" jsonschema:"Tags that differ only in their numbers from this one, such as v1.31.1-k3s1."`
	Semver     string   `json:"semver,omitempty" jsonschema:"A range, such as >=3.0, of versions with two or three numbers."`
	Variant    string   `json:"variant,omitempty" jsonschema:"An exact suffix: with alpine, 3.1.0-alpine counts as 3.1.0."`
	Match      string   `json:"match,omitempty" jsonschema:"A regular expression for the whole tag."`
	Exclude    []string `json:"exclude,omitempty" jsonschema:"Regular expressions for whole tags to leave out."`
	Newest     *int     `json:"newest,omitempty" jsonschema:"Take only this many of the highest versions."`
	Platforms  []string `json:"platforms,omitempty" jsonschema:"Platforms to keep, such as linux/arm64. This changes the digest. Default: all."`
	Platform   string   `json:"platform,omitempty" jsonschema:"One platform's own manifest, with no index, as Lambda needs. Not with platforms."`
	Target     string   `json:"target,omitempty" jsonschema:"The whole repository name. Two sources cannot share one."`
	OnMove     string   `json:"onMove,omitempty" enum:"follow keep" jsonschema:"What to do when an upstream tag moves. Default: follow."`
	Signatures *bool    `json:"signatures,omitempty" jsonschema:"Copy signatures, SBOMs and attestations. Default: true."`
	MinAge     string   `json:"minAge,omitempty" jsonschema:"How long a new digest waits, in s, m, h or d. Default: 0s."`
}

// ImageDefaults is mirror.defaults.
type ImageDefaults struct {
	Platforms  []string `json:"platforms,omitempty" jsonschema:"Platforms to keep, such as linux/arm64. This changes the digest. Default: all."`
	Platform   string   `json:"platform,omitempty" jsonschema:"One platform's own manifest, with no index, as Lambda needs. Not with platforms."`
	OnMove     string   `json:"onMove,omitempty" enum:"follow keep" jsonschema:"What to do when an upstream tag moves. Default: follow."`
	Signatures *bool    `json:"signatures,omitempty" jsonschema:"Copy signatures, SBOMs and attestations. Default: true."`
	MinAge     string   `json:"minAge,omitempty" jsonschema:"How long a new digest waits, in s, m, h or d. Default: 0s."`
}

// Signer is one of mirror.signers: a Key, or else an Issuer and an Identity.
type Signer struct {
	Key      string `json:"key,omitempty" jsonschema:"A file with a public key in PEM."`
	Hash     string `json:"hash,omitempty" enum:"sha256 sha384 sha512" jsonschema:"The key's hash. Default: cosign's choice."`
	Issuer   string `json:"issuer,omitempty" jsonschema:"In place of key: the OIDC issuer of a keyless signature."`
	Identity string `json:"identity,omitempty" jsonschema:"With issuer: a regular expression for the whole identity. It must fix the account or domain."`

	Repository          string `json:"repository,omitempty" jsonschema:"With issuer: likewise, for the URL of the repository that ran the workflow. Default on GitHub: any of the workflow's owner."`
	Predicate           string `json:"predicate,omitempty" jsonschema:"An attestation type to require in place of a signature."`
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
