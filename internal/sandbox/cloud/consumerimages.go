package cloud

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// This file has the images of users' container functions.

// getFunctionQuota is GetFunction's, for each second and region.
const getFunctionQuota = 100

// findImage returns the repository and the digest that an image's name stands for in this region's ECR.
// It returns nil if there is no such image.
func (q *request) findImage(image string) (*repository, string) {
	name, digest, _ := strings.Cut(image, "@")
	tag := "latest"
	if i := strings.LastIndexByte(name, ':'); i > strings.LastIndexByte(name, '/') {
		name, tag = name[:i], name[i+1:]
	}
	for _, r := range q.region(q.Region).repos {
		if digest := cmp.Or(digest, r.tags[tag]); r.uri == name && r.manifests[digest] != nil {
			return r, digest
		}
	}
	return nil, ""
}

// takeImage resolves an image for $LATEST, once. Lambda takes only one platform's, from its own region.
func (q *request) takeImage(f *consumer, config object, image string) error {
	if image == "" {
		return invalid("Please provide ImageUri when PackageType is Image.")
	}
	r, digest := q.findImage(image)
	if r == nil {
		return invalid("Source image %s does not exist. Provide a valid source image.", image)
	}
	if r.manifests[digest].doc.Config == nil {
		return invalid("The image manifest, config or layer media type for the source image %s is not supported.", image)
	}
	config["CodeSha256"] = strings.TrimPrefix(digest, "sha256:")
	f.images[latest] = object{"RepositoryType": "ECR", "ImageUri": image, "ResolvedImageUri": r.uri + "@" + digest}
	return nil
}

// getFunction gives no link to a zip, since none is kept.
func (q *request) getFunction(struct{}) (any, error) {
	f, qualifier, err := q.consumer()
	if err != nil {
		return nil, err
	}
	config, err := f.configuration(qualifier)
	if err != nil {
		return nil, err
	}
	code := f.images[config["Version"].(string)]
	if code == nil {
		code = object{"RepositoryType": "S3"}
	}
	return q.withTags(f, object{"Configuration": q.readable(config), "Code": code}), nil
}

// updateFunctionCode serves only a change of image.
func (q *request) updateFunctionCode(in struct {
	ImageURI, RevisionID string
	Publish, DryRun      bool
}) (any, error) {
	f, err := q.changeable(in.RevisionID)
	switch {
	case err != nil:
		return nil, err
	case f.images[latest] == nil && in.ImageURI != "":
		return nil, invalid("Please don't provide ImageUri when updating a function with packageType Zip.")
	case f.images[latest] == nil, in.Publish, in.DryRun:
		return nil, q.unsupported()
	}
	config := maps.Clone(f.versions[latest])
	if err := q.takeImage(f, config, in.ImageURI); err != nil {
		return nil, err
	}
	q.beginUpdate(f, config)
	return config, nil
}

func withinGetFunctionQuota(serve operation) operation {
	return func(q *request, body []byte) (any, error) {
		if !q.countGetFunctionCall() {
			return nil, fail(http.StatusTooManyRequests, "TooManyRequestsException", "Rate exceeded")
		}
		return serve(q, body)
	}
}

// countGetFunctionCall reports whether there is room for a call, as countLambdaCall does.
func (q *request) countGetFunctionCall() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	calls := &q.region(q.Region).getFunctionCalls
	*calls = slices.DeleteFunc(*calls, func(at time.Time) bool { return time.Since(at) >= time.Second })
	if q.limitsLambda && len(*calls) >= getFunctionQuota {
		return false
	}
	*calls = append(*calls, time.Now())
	return true
}
