//go:build real

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/restock/restock/internal/layer/zipcheck"
	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/test/wan"
)

// These tests use other people's real programs and packages.

func TestRealClientsAgainstTheSandbox(t *testing.T) {
	upstream := New(t).Upstream(false)
	digest := upstream.Push("grafana/grafana:9.0.5", sample.Release("grafana"))
	sh, crane := newShell(t).withRestock(), Tool(t, Crane)
	sh.write("restock.yaml", fmt.Sprintf("layers: {onDestroy: delete}\nmirror: {images: {source: '%s/grafana/grafana:9.0.5', target: grafana}}", upstream.Host))
	sh.run("sh", "-c", "python3 -m pip install -q --target python requests numpy && python3 -m zipfile -c layer.zip python")
	stop := sh.sandbox()

	// At this size the AWS CLI uploads in parts, and boto3's put_object does not: two ETags.
	sh.run("sh", "-c", "aws s3 cp --quiet layer.zip s3://$RESTOCK_BUCKET/layers/deps.zip")
	Contains(t, sh.run("sh", "-c", "aws s3api head-object --bucket $RESTOCK_BUCKET --key layers/deps.zip --query ETag"), "-")
	Eventually(t, "the layer", func() bool {
		out, _, _ := sh.try("aws", "ssm", "get-parameter", "--name", "/restock/layers/deps")
		return strings.Contains(out, "layer:deps:1")
	})
	sh.run("sh", "-c", "aws s3api put-object --bucket $RESTOCK_BUCKET --key layers/deps.zip --body layer.zip && aws s3 ls s3://$RESTOCK_BUCKET/layers/ && restock publish deps")
	Equal(t, "versions", sh.run("aws", "lambda", "list-layer-versions", "--layer-name", "deps", "--query", "length(LayerVersions)"), "1")

	sh.run("restock", "mirror")
	sh.run("sh", "-c", "aws ecr get-login-password | "+crane+" auth login -u AWS --password-stdin $RESTOCK_REGISTRY")
	sh.run("sh", "-c", crane+" pull --format oci $RESTOCK_REGISTRY/grafana:9.0.5 pulled")
	Contains(t, sh.run("cat", "pulled/index.json"), digest)
	code, output := stop(syscall.SIGINT)
	Contains(t, fmt.Sprint("exit ", code, output), "exit 0", "Nothing is left.")
}

func TestRealPackages(t *testing.T) {
	sh := newShell(t).withRestock()
	verdict := func(folder string, flags ...string) string {
		out, _, _ := sh.try(append([]string{"restock", "check", "--json", folder + ".zip"}, flags...)...)
		var result zipcheck.Result
		OK(t, json.Unmarshal([]byte(out), &result))
		var codes []string
		for _, f := range result.Findings {
			codes = append(codes, string(f.Severity)+" "+f.Code)
		}
		return strings.Join(codes, ", ")
	}
	for arch, platform := range map[string]string{"x86_64": "manylinux_2_28_x86_64", "arm64": "manylinux_2_28_aarch64", "mac": "macosx_14_0_arm64"} {
		sh.run("python3", "-m", "pip", "install", "-q", "--no-compile", "--only-binary", ":all:", "--python-version", "3.13",
			"--platform", platform, "--platform", strings.Replace(platform, "manylinux_2_28", "manylinux2014", 1), "--target", arch+"/python", "numpy", "cryptography", "pip")
		sh.run("sh", "-c", "cd "+arch+" && python3 -m zipfile -c ../"+arch+".zip python")
	}
	for arch, other := range map[string]string{"x86_64": "arm64", "arm64": "x86_64"} {
		Equal(t, arch, verdict(arch, "--runtime", "python3.13", "--arch", arch), "")
		Equal(t, arch+" as "+other, verdict(arch, "--runtime", "python3.13", "--arch", other), "error wrong-architecture")
		// cffi imports its module in a function, and numpy as it starts.
		Equal(t, arch+" as Python 3.12", verdict(arch, "--runtime", "python3.12", "--arch", arch), "warning wrong-abi, error wrong-abi")
		Equal(t, "macOS as "+arch, verdict("mac", "--runtime", "python3.13", "--arch", arch), "error wrong-os")
	}
	sh.run("sh", "-c", "cd x86_64/python && python3 -m zipfile -c ../../flat.zip *")
	Equal(t, "without the python folder", verdict("flat", "--runtime", "python3.13", "--arch", "x86_64"), "error misplaced")

	// bcrypt ships every platform in one package, and sharp has a package for each.
	for folder, packages := range map[string]string{"bcrypt": "bcrypt@6", "sharp": "--os=linux --cpu=arm64 --libc=glibc sharp@0.34"} {
		sh.run("sh", "-c", fmt.Sprintf("npm install --silent --ignore-scripts --no-audit --prefix %s/nodejs %s && cd %[1]s && python3 -m zipfile -c ../%[1]s.zip nodejs", folder, packages))
		Equal(t, folder, verdict(folder, "--runtime", "nodejs22.x", "--arch", "arm64"), "")
	}
	Equal(t, "bcrypt on x86_64", verdict("bcrypt", "--runtime", "nodejs22.x", "--arch", "x86_64"), "")
	Equal(t, "sharp on x86_64", verdict("sharp", "--runtime", "nodejs22.x", "--arch", "x86_64"), "error wrong-architecture")
}

func TestRealRegistryFaults(t *testing.T) {
	const size = 512e6
	fleet, _ := Fleet(20)
	big, from := Big(size), New(t).Distribution()
	from.Seed(fleet)
	from.Seed(big)
	prepare := func(t *testing.T, workload Workload) (*shell, *Registry, []string) {
		sh, to := newShell(t).withRestock(), New(t).Distribution()
		sh.write("restock.yaml", workload.Images(from.Host))
		return sh, to, []string{"restock", "mirror", "--to", to.Host, "--state", "state"}
	}
	for _, c := range []struct {
		name     string
		workload Workload
		from, to wan.Shape
	}{
		{"429 for 10 s", fleet, wan.Shape{ThrottleFor: 10 * time.Second, RetryAfter: 5, Bearer: true}, wan.Shape{}},
		{"source 503", fleet, wan.Shape{FailEvery: 7, Bearer: true}, wan.Shape{}},
		{"destination 503", fleet, wan.Shape{}, wan.Shape{FailEvery: 7}},
		{"destination 503 in a large blob", big, wan.Shape{}, wan.Shape{FailEvery: 7}},
		{"every download cut", big, wan.Shape{CutDownloads: 64e6}, wan.Shape{}},
		{"one upload cut", big, wan.Shape{}, wan.Shape{CutUpload: 256e6}},
	} {
		t.Run(c.name, func(t *testing.T) {
			sh, to, mirror := prepare(t, c.workload)
			from.Reset(c.from)
			to.Reset(c.to)
			sh.run(mirror...)
			c.workload.Check(from, to)
			if from.Counts()[wan.Faults]+to.Counts()[wan.Faults] == 0 {
				t.Error("no fault was injected")
			}
		})
	}
	t.Run("corrupt blob", func(t *testing.T) {
		sh, to, mirror := prepare(t, big)
		from.Reset(wan.Shape{CorruptAt: 100e6})
		_, stderr, code := sh.try(mirror...)
		Contains(t, fmt.Sprint("exit ", code, stderr), "exit 1", "do not match the digest")
		Equal(t, "the tag", to.Digest("big/model:v0"), "")
	})
	t.Run("stopped at half", func(t *testing.T) {
		sh, to, mirror := prepare(t, big)
		from.Reset(wan.Shape{Delay: 30 * time.Millisecond, StreamRate: 25e6})
		var output Buffer
		cmd := sh.start(&output, "", mirror...)
		Eventually(t, "half", func() bool { return from.Counts()[wan.BytesDown] > size/2 })
		OK(t, cmd.Process.Signal(syscall.SIGTERM))
		stopped := time.Now()
		Contains(t, fmt.Sprint(cmd.Wait(), output.String()), "exit status 1", "unfinished")
		t.Logf("it stopped in %v", time.Since(stopped))
		sh.run(mirror...)
		big.Check(from, to)
		if fetched := float64(from.Counts()[wan.BytesDown]); fetched > 1.15*size {
			t.Errorf("both runs fetched %.2f times the blob", fetched/size)
		}
		t.Logf("both runs fetched %d bytes", from.Counts()[wan.BytesDown])
	})
	t.Run("one repository missing", func(t *testing.T) {
		sh, to, mirror := prepare(t, fleet)
		sh.write("restock.yaml", fleet.Images(from.Host)+"    - "+from.Host+"/fleet/absent\n")
		from.Reset(wan.Shape{})
		_, stderr, code := sh.try(mirror...)
		Contains(t, fmt.Sprint("exit ", code, stderr), "exit 1", "fleet/absent")
		fleet.Check(from, to)
	})
}

func TestRealCosignOrasAndHelm(t *testing.T) {
	w, crane := New(t), Tool(t, Crane)
	from := w.Distribution()
	// Nothing here may ask Sigstore's services, and the dead proxy makes sure of it.
	sh := newShell(t, "HTTPS_PROXY=http://127.0.0.1:9", "COSIGN_PASSWORD=", "HELM_CACHE_HOME=helm", "HELM_CONFIG_HOME=helm", "HELM_DATA_HOME=helm").withRestock()
	sh.write("signing.json", `{"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json"}`)
	sh.write("root.json", `{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`)
	sh.write("sbom.json", `{"spdxVersion": "SPDX-2.3"}`)
	sh.run("cosign", "generate-key-pair")
	bundled, tagged := from.Push("app:bundled", sample.Release("bundled")), from.Push("app:tagged", sample.Release("tagged"))
	sign := []string{"cosign", "sign", "--yes", "--recursive", "--key", "cosign.key", "--allow-http-registry"}
	sh.run(append(sign, "--signing-config", "signing.json", "--trusted-root", "root.json", from.Host+"/app@"+bundled)...)
	sh.run(append(sign, "--use-signing-config=false", "--new-bundle-format=false", "--tlog-upload=false", from.Host+"/app@"+tagged)...)
	sh.run("oras", "attach", "--plain-http", "--artifact-type", "application/spdx+json", from.Host+"/app:tagged", "sbom.json")
	sh.run("oras", "push", "--plain-http", from.Host+"/app:file", "sbom.json")
	sh.run("helm", "package", Must(filepath.Abs("../../../docs/chart"))(t))
	sh.run("helm", "push", "--plain-http", "dashboards-1.0.0.tgz", "oci://"+from.Host)
	images := Workload{"app:": nil, "dashboards:": nil}.Images(from.Host)

	check := func(t *testing.T, host string) {
		sh := &shell{t: t, dir: sh.dir, env: sh.env}
		verify := []string{"cosign", "verify", "--key", "cosign.pub", "--insecure-ignore-tlog", "--allow-http-registry", "--trusted-root", "root.json"}
		for _, tag := range []string{"bundled", "tagged"} {
			child := sh.run(crane, "digest", "--platform", "linux/arm64", host+"/app:"+tag)
			for _, ref := range []string{":" + tag, "@" + child} {
				sh.run(append(verify, host+"/app"+ref)...)
			}
		}
		Contains(t, sh.run("oras", "discover", "--plain-http", host+"/app:tagged"), "application/spdx+json")
		out := t.TempDir()
		sh.run("oras", "pull", "--plain-http", "--output", out, host+"/app:file")
		sh.run("helm", "pull", "--plain-http", "--destination", out, "--version", "1.0.0", "oci://"+host+"/dashboards")
		for _, file := range []string{"sbom.json", "dashboards-1.0.0.tgz"} {
			sh.run("cmp", file, filepath.Join(out, file))
		}
	}
	t.Run("into a registry without the referrers API", func(t *testing.T) {
		to := w.Distribution()
		sh.write("restock.yaml", images)
		sh.run("restock", "mirror", "--to", to.Host, "--state", "state")
		check(t, to.Host)
	})
	t.Run("into the sandbox's ECR", func(t *testing.T) {
		w.Deploy("%s", images)
		sh.env = append(sh.env, w.Environ("sandbox")...)
		sh.run("sh", "-c", "aws ecr get-login-password | "+crane+" auth login -u AWS --password-stdin "+w.Host)
		check(t, w.Host)
	})
}

func TestRealHelm(t *testing.T) {
	sh := newShell(t, "HELM_PLUGINS=plugins").withRestock()
	followGuide(t, sh)
	sh.run("helm", "package", "chart")
	sh.write("other.yaml", "registry: localhost:5000\n")
	Equal(t, "a chart archive with values", sh.run("restock", "scan", "dashboards-1.0.0.tgz", "--values", "other.yaml"), "localhost:5000/grafana/grafana:9.0.5\nlocalhost:5000/library/busybox:1.31.1")

	sh.write("restock.yaml", "mirror: {registry: ours.example.com}")
	sh.write("plugins/restock/plugin.yaml", recipe(t, "helm/restock/plugin.yaml"))
	Contains(t, sh.run("helm", "template", "./chart", "--post-renderer", "restock"), "image: ours.example.com/mirror/127.0.0.1-")
}
