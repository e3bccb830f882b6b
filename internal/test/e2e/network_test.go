package e2e

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/restock/restock/internal/cli"
	"github.com/restock/restock/internal/mirror/target"
	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

// privateRegistry is a registry over TLS, with another host for its blobs.
type privateRegistry struct{ host, storage string }

func behindTLS(t *testing.T, ca PrivateCA, r *Registry) privateRegistry {
	inner := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.Direct})
	storage := ca.Serve(t, inner)
	host := ca.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		reads := req.Method == http.MethodGet || req.Method == http.MethodHead
		switch {
		case req.URL.Path == "/token":
			fmt.Fprint(w, `{"token": "granted"}`)
		case req.Header.Get("Authorization") != "Bearer granted":
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+req.Host+`/token",service="private"`)
			w.WriteHeader(http.StatusUnauthorized)
		case reads && strings.Contains(req.URL.Path, "/blobs/sha256:"):
			http.Redirect(w, req, "https://"+storage+req.URL.Path, http.StatusTemporaryRedirect)
		default:
			inner.ServeHTTP(w, req)
		}
	}))
	return privateRegistry{host, storage}
}

func tempFile(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	OK(t, os.WriteFile(path, data, 0o600))
	return path
}

// networkYAML mirrors team/app:1 of a host as app:1. The proxy and the root may be empty.
func networkYAML(t *testing.T, proxy string, root []byte, host string) string {
	yaml := fmt.Sprintf("mirror:\n  images: [{source: '%s/team/app:1', target: app}]\n  network:\n    proxy: '%s'\n", host, proxy)
	if root != nil {
		yaml += "    caCertificates: " + tempFile(t, "ca.pem", root) + "\n"
	}
	return yaml
}

func runWith(t *testing.T, yaml string, exit int, args ...string) string {
	t.Helper()
	var out Buffer
	args = append(args, "--config", tempFile(t, "restock.yaml", []byte(yaml)))
	if got := cli.Run(t.Context(), args, strings.NewReader(""), &out, &out); got != exit {
		t.Fatalf("%v exits %d, want %d:\n%s", args, got, exit, &out)
	}
	return out.String()
}

func sortedHosts(hosts ...string) []string { return slices.Sorted(slices.Values(hosts)) }

func TestNetworkCarriesUpstreamsAndNotTheMirror(t *testing.T) {
	t.Setenv("NO_PROXY", "*")
	w, ca, proxy := New(t), NewPrivateCA(t), &Proxy{}
	from, to, charts := w.Upstream(false), w.Upstream(false), w.Charts()
	digest := from.Push("team/app:1", sample.Release("app"))
	charts.Publish("web", "1.0.0", ChartArchive("web", "1.0.0"))
	up, ours := behindTLS(t, ca, from), behindTLS(t, ca, to)
	chartHost := ca.Serve(t, httputil.NewSingleHostReverseProxy(Must(url.Parse(charts.URL))(t)))
	yaml := networkYAML(t, "http://"+w.Serve(proxy), ca.Root, up.host) +
		fmt.Sprintf("  charts: [{repository: 'https://%s', name: web, versions: [1.0.0], target: web}]\n", chartHost)
	upstreams := sortedHosts(up.host, up.storage, chartHost)

	state := t.TempDir()
	Contains(t, runWith(t, yaml, 0, "plan", "--to", ours.host, "--state", state), "2 to copy")
	runWith(t, yaml, 0, "mirror", "--to", ours.host, "--state", state)
	Equal(t, "the copy", to.Pull("app:1"), digest)
	Equal(t, "the chart", to.Tags("web"), []string{"1.0.0", "restock-record"})
	pod := fmt.Appendf(nil, "{apiVersion: v1, kind: Pod, spec: {containers: [{image: '%s/team/app:1'}]}}", up.host)
	Contains(t, runWith(t, yaml, 0, "verify", tempFile(t, "pod.yaml", pod), "--to", ours.host), "1 of 1")
	Equal(t, "the command's tunnels", proxy.Asked(), upstreams)
}

func TestNetworkOfTheDeployedFunction(t *testing.T) {
	w, ca, proxy := New(t), NewPrivateCA(t), &Proxy{}
	from := w.Upstream(false)
	digest := from.Push("team/app:1", sample.Release("app"))
	up := behindTLS(t, ca, from)
	// The proxy itself speaks TLS here.
	w.Deploy("%s  regions: [us-west-2]\n", networkYAML(t, "https://"+ca.Serve(t, proxy), ca.Root, up.host))
	Equal(t, "the copy", w.Mirror().Pull("app:1"), digest)
	Equal(t, "the other region's copy", w.MirrorIn("us-west-2").Pull("app:1"), digest)
	Equal(t, "the function's tunnels", proxy.Asked(), sortedHosts(up.host, up.storage))
}

func TestNetworkErrorsNameTheKey(t *testing.T) {
	w, ca := New(t), NewPrivateCA(t)
	from, to := w.Upstream(false), w.Upstream(false)
	from.Push("team/app:1", sample.Release("app"))
	up := behindTLS(t, ca, from)
	answering := func(status int32) string {
		proxy := &Proxy{}
		proxy.Refuse.Store(status)
		return "http://" + w.Serve(proxy)
	}
	for _, c := range []struct {
		name, proxy string
		root        []byte
		want        string
	}{
		{"no network", "", nil, "name its certificate in mirror.network.caCertificates"},
		{"no CA", answering(0), nil, "name its certificate in mirror.network.caCertificates"},
		{"another CA", answering(0), NewPrivateCA(t).Root, "check that mirror.network.caCertificates has the CA"},
		{"no proxy there", "http://" + ReserveAddress(t), ca.Root, "check mirror.network.proxy, and that this runs inside"},
		{"forbidden", answering(403), ca.Root, "403 Forbidden; check that mirror.network.proxy"},
		{"wants a login", answering(407), ca.Root, "no login, so have mirror.network.proxy"},
		{"bad gateway", answering(502), ca.Root, "502 Bad Gateway; check that mirror.network.proxy"},
	} {
		t.Run(c.name, func(t *testing.T) {
			Contains(t, runWith(t, networkYAML(t, c.proxy, c.root, up.host), 1, "mirror", "--to", to.Host, "--state", t.TempDir()), c.want)
		})
	}
}

// Sigstore's root is fetched with this transport.
func TestNetworkForOtherUpstreams(t *testing.T) {
	w, ca, proxy := New(t), NewPrivateCA(t), &Proxy{}
	host := ca.Serve(t, http.NotFoundHandler())
	cfg := Config(t, "%s", networkYAML(t, "http://"+w.Serve(proxy), ca.Root, host))
	client := &registry.Client{Network: target.Network(&cfg.Mirror, w.Host)}
	resp, err := client.PlainTransport().RoundTrip(Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+host, nil))(t))
	OK(t, err)
	defer resp.Body.Close()
	Equal(t, "tunnels", proxy.Asked(), []string{host})
}
