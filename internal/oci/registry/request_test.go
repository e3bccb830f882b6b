package registry

import (
	"net/http"
	"net/url"
	"testing"
)

func TestAPathNamesItsRepositoryAndKind(t *testing.T) {
	for _, c := range []struct{ path, repository, kind string }{
		{path: "/v2/team/app/manifests/v1", repository: "team/app", kind: "manifests"},
		{path: "/v2/app/tags/list", repository: "app", kind: "tags"},
		{path: "/v2/app/referrers/sha256:0", repository: "app", kind: "referrers"},
		{path: "/v2/app/blobs/sha256:0", repository: "app", kind: "blobs"},
		{path: "/v2/app/blobs/uploads/", repository: "app", kind: "blobs/uploads"},
		{path: "/v2/app/blobs/uploads/7", repository: "app", kind: "blobs/uploads"},
		{path: "/v2/tags/blobs/manifests/tags", repository: "tags/blobs", kind: "manifests"},
		{path: "/v2/"},
		{path: "/v2/manifests/v1"},
		{path: "/v2//manifests/v1"},
		{path: "/v2/app/mytags/list"},
		{path: "/v2/app/manifests"},
		{path: "/storage/v2/app/blobs/sha256:0"},
	} {
		if repository, kind := route(&http.Request{URL: &url.URL{Path: c.path}}); repository != c.repository || kind != c.kind {
			t.Errorf("%s names %q and %q, not %q and %q", c.path, repository, kind, c.repository, c.kind)
		}
	}
}
