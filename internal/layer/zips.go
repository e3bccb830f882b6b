package layer

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/restock/restock/internal/base/awsx"
	"github.com/restock/restock/internal/base/retry"
	"github.com/restock/restock/internal/layer/tempzip"
	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/state"
)

// A zipStore finds a layer's upload, stages zips for Lambda to read, and fetches a release's bytes again.
type zipStore struct {
	*record
	// upload is what findUpload last found. Its key is "" if there is none.
	upload upload
}

// An upload is an object in the bucket for zips.
type upload struct {
	key, etag string
	size      int64
}

// findUpload finds the layer's zip among the keys that map to its name, and returns
// the others. The key in use stays in use for as long as it exists.
func (z *zipStore) findUpload(ctx context.Context, eventKey string) (clashing []string, err error) {
	keys := append([]string{z.spec.Key, z.rec.Key, eventKey}, z.rec.ClashingKeys...)
	if eventKey == "" {
		keys = append(keys, z.layers.KeyFor(z.spec.Name, z.rec.Key))
	}
	z.upload = upload{}
	for i, key := range keys {
		spec, ok := z.layers.ForKey(key)
		repeated := slices.Index(keys, key) < i
		if !ok || spec.Name != z.spec.Name || repeated {
			continue
		}
		out, err := z.s3(z.home).HeadObject(ctx, &s3.HeadObjectInput{Bucket: &z.bucket, Key: &key})
		switch {
		case awsx.Status(err) == http.StatusNotFound:
		case err != nil:
			return nil, fmt.Errorf("looking at s3://%s/%s: %w", z.bucket, key, err)
		case z.upload.key == "" && z.layers.Feeds(key, z.spec.Name):
			z.upload = upload{key, awsx.ETag(out.ETag), aws.ToInt64(out.ContentLength)}
		default:
			clashing = append(clashing, key)
		}
	}
	slices.Sort(clashing)
	return clashing, nil
}

// fetchUpload reads the stored zip.
func (z *zipStore) fetchUpload(ctx context.Context) (*tempzip.File, error) {
	out, err := z.s3(z.home).GetObject(ctx, &s3.GetObjectInput{
		Bucket: &z.bucket, Key: &z.upload.key, IfMatch: new(`"` + z.upload.etag + `"`),
	})
	switch awsx.Status(err) {
	case http.StatusPreconditionFailed:
		return nil, &retry.Later{Reason: "the zip changed while it was being read"}
	case http.StatusNotFound: // deleted, or in a bucket so new that S3 does not always find it
		return nil, &retry.Later{Reason: "S3 did not find the zip that it had just shown"}
	}
	var zip *tempzip.File
	if err == nil {
		zip, err = saveBody(out.Body)
	}
	if err != nil {
		return nil, fmt.Errorf("reading s3://%s/%s: %w", z.bucket, z.upload.key, err)
	}
	return zip, nil
}

// fetchAndCheck reads the stored zip, once, and returns the bytes to publish.
func (z *zipStore) fetchAndCheck(ctx context.Context, options zipcheck.Options) (*tempzip.File, *zipcheck.Result, error) {
	zip, err := z.fetchUpload(ctx)
	if err != nil {
		return nil, nil, err
	}
	checked := zipcheck.Check(zip, zip.Size, options)
	if checked.Has(zipcheck.Refused) || !checked.Has(zipcheck.Repaired) {
		return zip, checked, nil
	}
	defer zip.Close()
	repaired, err := tempzip.New(checked.WriteRepaired)
	return repaired, checked, err
}

func (z *zipStore) stagedKey(sha256 string) *string {
	return new(state.StagedPrefix + z.spec.Name + "/" + sha256 + ".zip")
}

// stage puts the checked bytes where Lambda will read them. Lambda takes no
// ETag condition, so it is never pointed at a key that someone may overwrite.
func (z *zipStore) stage(ctx context.Context, region string, zip *tempzip.File) error {
	if region == z.home {
		z.rec.AddStaged(zip.SHA256())
	}
	work := z.work(region)
	_, err := work.Client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &work.Name, ExpectedBucketOwner: &work.Owner, Key: z.stagedKey(zip.SHA256()),
		Body: io.NewSectionReader(zip, 0, zip.Size), ChecksumSHA256: new(base64.StdEncoding.EncodeToString(zip.Sum)),
	})
	if err != nil {
		return fmt.Errorf("staging the zip in %s: %w", work.Name, err)
	}
	return nil
}

func (z *zipStore) unstage(ctx context.Context, region, sha256 string) error {
	work := z.work(region)
	_, err := work.Client.DeleteObject(ctx, &s3.DeleteObjectInput{
		Bucket: &work.Name, ExpectedBucketOwner: &work.Owner, Key: z.stagedKey(sha256),
	})
	if err != nil {
		z.log.WarnContext(ctx, "a staged zip stays for now", "bucket", work.Name, "error", err)
	}
	return err
}

// unstageOld keeps only the current release's zip at home, for repairs and new regions.
func (z *zipStore) unstageOld(ctx context.Context) {
	current := z.current()
	for _, sha256 := range slices.Clone(z.rec.Staged) {
		if current != nil && current.SHA256 == sha256 {
			continue
		}
		if z.unstage(ctx, z.home, sha256) == nil {
			z.rec.ForgetStaged(sha256)
		}
	}
}

// ensureStaged makes sure that a region's work bucket has a release's bytes.
func (z *zipStore) ensureStaged(ctx context.Context, region string, release *state.Release) error {
	work := z.work(region)
	_, err := work.Client.HeadObject(ctx, &s3.HeadObjectInput{
		Bucket: &work.Name, ExpectedBucketOwner: &work.Owner, Key: z.stagedKey(release.SHA256),
	})
	if awsx.Status(err) != http.StatusNotFound {
		return err
	}
	zip, err := z.fetchRelease(ctx, release)
	if err != nil {
		return err
	}
	defer zip.Close()
	return z.stage(ctx, region, zip)
}

// errNoCopy means that a release's bytes are gone for good.
var errNoCopy = errors.New("no copy of the zip")

// fetchRelease gets a release's exact bytes from wherever they are left. It does not check them again.
func (z *zipStore) fetchRelease(ctx context.Context, release *state.Release) (*tempzip.File, error) {
	// Each source returns nil if it does not have the bytes.
	sources := []func() (*tempzip.File, error){func() (*tempzip.File, error) { return z.fetchStaged(ctx, release) }}
	for _, from := range slices.Sorted(maps.Keys(release.Versions)) {
		sources = append(sources, func() (*tempzip.File, error) { return z.fetchVersion(ctx, from, release.Versions[from]) })
	}
	if z.upload.key != "" && z.upload.etag == release.ETag {
		asUploaded := func() (*tempzip.File, error) { return z.fetchUpload(ctx) }
		repaired := func() (*tempzip.File, error) {
			zip, _, err := z.fetchAndCheck(ctx, zipcheck.Options{WarnOnly: true})
			return zip, err
		}
		sources = append(sources, asUploaded, repaired)
	}
	var errs []error
	for _, source := range sources {
		zip, err := source()
		if zip == nil {
			errs = append(errs, err)
			continue
		}
		if zip.SHA256() == release.SHA256 {
			return zip, nil
		}
		zip.Close()
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if release.ETag == "" {
		return nil, fmt.Errorf("%w that someone else published is left", errNoCopy)
	}
	return nil, problem.WithAdvice(fmt.Errorf("%w with ETag %s is left", errNoCopy, release.ETag),
		"upload it again and run %s", problem.Run("publish --force", z.spec.Name))
}

func (z *zipStore) fetchStaged(ctx context.Context, release *state.Release) (*tempzip.File, error) {
	work := z.work(z.home)
	out, err := work.Client.GetObject(ctx, &s3.GetObjectInput{
		Bucket: &work.Name, ExpectedBucketOwner: &work.Owner, Key: z.stagedKey(release.SHA256),
	})
	if awsx.Status(err) == http.StatusNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the staged zip: %w", err)
	}
	return saveBody(out.Body)
}

func (z *zipStore) fetchVersion(ctx context.Context, region string, v *state.Version) (*tempzip.File, error) {
	out, err := versions.Get(ctx, z.lambda(region), z.spec.Name, v.Number)
	if out == nil || out.Content == nil {
		return nil, err
	}
	return versions.FetchZip(ctx, z.http, out)
}

func saveBody(body io.ReadCloser) (*tempzip.File, error) {
	defer body.Close()
	return tempzip.Copy(body)
}
