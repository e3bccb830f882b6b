package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/restock/restock/internal/base/memo"
	"github.com/restock/restock/internal/layer/tempzip"
	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/layer/zipcheck"
)

// downloadTries is how often a zip's download is begun.
const downloadTries = 3

// A zipChecker says whether a target's zip suits a platform. Regions that have the same bytes share one download.
type zipChecker struct {
	client    *Client
	downloads memo.Map[string, download]
	refusals  memo.Map[zipCheck, []zipcheck.Finding]
}

// A download keeps its error, so that every function does not wait for the same failure.
type download struct {
	zip *tempzip.File
	err error
}

// A zipCheck is a zip, by its hash, and what is declared for it. The zero platform declares nothing.
type zipCheck struct {
	sha256 string
	on     platform
}

// refusal says why the zip would have been refused had the platform been declared, or returns "".
// What is refused with nothing declared is not the platform's doing, and must not keep anyone from going back.
func (z *zipChecker) refusal(ctx context.Context, t target, on platform) (string, error) {
	declared, err := z.check(ctx, t, on)
	if len(declared) == 0 {
		return "", err
	}
	anyway, err := z.check(ctx, t, platform{})
	if err != nil {
		return "", err
	}
	for _, finding := range declared {
		if !slices.ContainsFunc(anyway, func(f zipcheck.Finding) bool { return f.Code == finding.Code && f.More >= finding.More }) {
			finding.Fix = "" // it is advice for a publish
			return finding.String(), nil
		}
	}
	return "", nil
}

func (z *zipChecker) check(ctx context.Context, t target, on platform) ([]zipcheck.Finding, error) {
	return z.refusals.Do(zipCheck{versions.SHA256(t.version), on}, func() ([]zipcheck.Finding, error) {
		got, err := z.downloads.Do(versions.SHA256(t.version), func() (download, error) { return z.download(ctx, t), nil })
		if err != nil {
			return nil, err
		}
		if got.err != nil {
			return nil, fmt.Errorf("version %d could not be checked: %w", t.number, got.err)
		}
		options := t.layer.Checks
		options.Runtimes, options.Architectures = nil, nil
		if on != (platform{}) {
			options.Runtimes, options.Architectures = []string{string(on.runtime)}, []string{string(on.cpu)}
		}
		findings := zipcheck.Check(got.zip, got.zip.Size, options).Findings
		return slices.DeleteFunc(findings, func(f zipcheck.Finding) bool { return f.Severity != zipcheck.Refused }), nil
	})
}

// download asks for a new link, since the target's is good for only ten minutes.
func (z *zipChecker) download(ctx context.Context, t target) download {
	for try := 1; ; try++ {
		v, err := versions.Get(ctx, z.client.lambda(t.region.Name), t.layer.Name, t.number)
		if err != nil {
			return download{err: err}
		}
		if v == nil {
			return download{err: fmt.Errorf("it was deleted in %s", t.region.Name)}
		}
		zip, err := versions.FetchZip(ctx, z.client.http, v)
		if err == nil || try == downloadTries || pollBackoff.Wait(ctx, try) != nil {
			return download{zip, err}
		}
	}
}

// discard deletes the target's zip, if it was downloaded.
func (z *zipChecker) discard(t target) {
	z.downloads.Forget(versions.SHA256(t.version), func(got download) bool {
		if got.zip != nil {
			got.zip.Close()
		}
		return true
	})
}
