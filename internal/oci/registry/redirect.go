package registry

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
)

const maxRedirects = 10

// sendElsewhere follows a redirect, with no login. Some registries send clients
// on to another one, which hands out anonymous tokens.
func (h *host) sendElsewhere(req *http.Request, o callOptions) (*http.Response, error) {
	resp, err := h.retrierFor(req).send(req, o.timeout(req))
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	if req.Body != nil || cmp.Or(scopesOf(req), o.scopes) == "" {
		return resp, nil
	}
	discard(resp)
	other, err := h.redirects.Do(req.URL.Host, func() (*host, error) { return h.client.newHost(req.URL.Host, nil) })
	if err != nil {
		return nil, err
	}
	return other.send(req, o)
}

// sendForToken sends a request to the token service. If that redirects to another host, the login stays behind.
func (h *host) sendForToken(req *http.Request) (*http.Response, error) {
	first, _ := origin(req)
	if req.URL.Scheme == first.URL.Scheme && hostOf(req.URL) == hostOf(first.URL) {
		return h.sendAsIs(req)
	}
	if req.Body != nil && req.Body != http.NoBody { // it holds an identity token
		return nil, fmt.Errorf("its token service redirects to %s, which is not sent the login for %s", req.URL.Host, h.name)
	}
	out := req.Clone(req.Context())
	out.Header.Del("Authorization")
	return h.sendAsIs(out)
}

// origin returns the request that began a chain of redirects, and how many there have been.
func origin(req *http.Request) (first *http.Request, hops int) {
	for first = req; first.Response != nil && first.Response.Request != nil; hops++ {
		first = first.Response.Request
	}
	return first, hops
}

// checkRedirect bounds redirects, and keeps a registry from pointing us at
// the network we run in. So storage on another private address needs a host name.
func checkRedirect(req *http.Request) error {
	first, hops := origin(req)
	if hops > maxRedirects {
		return fmt.Errorf("redirected more than %d times", maxRedirects)
	}
	addr, err := netip.ParseAddr(req.URL.Hostname())
	isPrivate := err == nil && (addr.IsPrivate() || !addr.IsGlobalUnicast())
	if isPrivate && req.URL.Hostname() != first.URL.Hostname() {
		return fmt.Errorf("refusing a redirect to the private address %s", addr)
	}
	return nil
}

// leavesReferrersAPI reports whether a reply sends a request for referrers on to
// another host's web page, which is how GHCR says that it has no such API.
func leavesReferrersAPI(req *http.Request, resp *http.Response) bool {
	first, _ := origin(req)
	if kindOf(first) != "referrers" || resp.StatusCode/100 != 3 {
		return false
	}
	target, err := req.URL.Parse(resp.Header.Get("Location"))
	return err == nil && target.Host != req.URL.Host && kindOf(&http.Request{URL: target}) != "referrers"
}
