package registry

import (
	"errors"
	"io"
	"net/http"
	"strings"
)

// route splits a path of the form /v2/REPOSITORY/KIND/NAME. Any other path has neither part.
// Each request asks several times, so this is no regular expression.
func route(req *http.Request) (repository, kind string) {
	rest, ok := strings.CutPrefix(req.URL.Path, "/v2/")
	if !ok {
		return "", ""
	}
	folder := rest[:max(strings.LastIndexByte(rest, '/'), 0)]
	for _, kind := range []string{"tags", "manifests", "referrers", "blobs/uploads", "blobs"} {
		if repository, ok := strings.CutSuffix(folder, "/"+kind); ok && repository != "" {
			return repository, kind
		}
	}
	return "", ""
}

// kindOf returns what a request is for, such as "manifests", or "".
func kindOf(req *http.Request) string {
	_, kind := route(req)
	return kind
}

// repositoryOf returns the repository that a request's path names, or "".
func repositoryOf(req *http.Request) string {
	repository, _ := route(req)
	return repository
}

func isManifestWrite(req *http.Request) bool {
	return req.Method == http.MethodPut && kindOf(req) == "manifests"
}

// carriesBlob reports whether a request's body is streamed from another registry.
func carriesBlob(req *http.Request) bool {
	if req.Method == http.MethodPut {
		return req.ContentLength > 0 && !isManifestWrite(req)
	}
	return req.Method == http.MethodPatch
}

// replay copies a request, with a fresh body after the first attempt.
func replay(req *http.Request, attempt int) (*http.Request, error) {
	out := req.Clone(req.Context())
	if attempt == 1 || req.Body == nil || req.Body == http.NoBody {
		return out, nil
	}
	if req.GetBody == nil {
		return nil, errors.New("the request cannot be sent again")
	}
	var err error
	out.Body, err = req.GetBody()
	return out, err
}

// discard reads a short reply to its end, so that the connection can be used again.
func discard(resp *http.Response) {
	_, _ = io.CopyN(io.Discard, resp.Body, 16<<10)
	_ = resp.Body.Close()
}
