//go:build deploy

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

// miniStack is an emulated account, and an upstream registry.
type miniStack struct {
	host     string
	env      []string
	upstream *Registry
	// architecture is this machine's, since MiniStack runs the binaries here.
	architecture string
}

func startMiniStack(t *testing.T) *miniStack {
	m := &miniStack{host: ReserveAddress(t), upstream: New(t).Upstream(false), architecture: strings.Replace(runtime.GOARCH, "amd64", "x86_64", 1)}
	_, port, _ := net.SplitHostPort(m.host)
	m.env = []string{
		"AWS_ENDPOINT_URL=http://" + m.host, "AWS_ENDPOINT_URL_S3=http://" + m.host, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"AWS_REGION=us-east-1", "AWS_DEFAULT_REGION=us-east-1", "NODE_NO_WARNINGS=1",
	}
	var log Buffer
	server := newShell(t, append(m.env, "BIND_HOST=127.0.0.1", "MINISTACK_HOST=127.0.0.1", "GATEWAY_PORT="+port, "SFTP_ENABLED=0", "IOT_MTLS_ENABLED=0")...)
	server.env = append(server.env, "TMPDIR="+server.dir)
	server.start(&log, m.host, "ministack")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(log.Tail())
		}
	})
	return m
}

func (m *miniStack) bootstrapped(t *testing.T) *miniStack {
	newShell(t, m.env...).run("cdk", "bootstrap", "--no-notices", "aws://000000000000/us-east-1")
	return m
}

func TestDeploy(t *testing.T) {
	m := startMiniStack(t).bootstrapped(t)
	t.Run("updates, retain and adopt, with make", m.updates)
	t.Run("a rollout changes the code that runs", m.rollout)
	t.Run("an upgrade from the last release", func(t *testing.T) { m.upgrade(t, lastRelease) })
}

func TestRelease(t *testing.T) {
	m := startMiniStack(t).bootstrapped(t)
	t.Run("the account check, from a release archive with no Go", m.accountCheck)
	t.Run("an upgrade from the first release", func(t *testing.T) { m.upgrade(t, firstRelease) })
}

func (m *miniStack) accountCheck(t *testing.T) {
	source, sh := &shell{t, Must(root())(t), isolated()}, newShell(t, m.env...)
	source.run("go", "run", "./internal/tools/dist", "-version", "v0.0.0-test", "-out", sh.dir, runtime.GOOS+"/"+runtime.GOARCH)
	sh.run("shasum", "-a", "256", "-c", "checksums.txt")
	sh.run("tar", "xzf", fmt.Sprintf("restock_%s_%s.tar.gz", runtime.GOOS, runtime.GOARCH))
	sh.run("diff", "-r", "docs/recipes", filepath.Join(source.dir, "docs", "recipes"))
	// A go that fails stands for a machine without one.
	sh.write("go", "#!/bin/sh\nexit 1\n")
	OK(t, os.Chmod(filepath.Join(sh.dir, "go"), 0o755))
	Contains(t, sh.withPath(sh.dir).run("restock", "--version"), "v0.0.0-test")

	digest := m.upstream.Push("grafana/grafana:9.0.5", sample.Release("grafana"))
	signed := m.upstream.Push("signed:1", sample.Release("signed"))
	signature := m.upstream.Push("signed:"+strings.Replace(signed, ":", "-", 1)+".sig", Artifact("a signature"))
	m.upstream.Push("unsigned:1", sample.Release("unsigned"))
	// IMAGE and SIGNED stand in for the script's defaults, which are in public registries.
	sh.env = append(sh.env, "TMPDIR="+sh.dir, "REGISTRY="+m.host, "EXTRA=architecture: "+m.architecture,
		"IMAGE="+m.upstream.Host+"/grafana/grafana:9.0.5", fmt.Sprintf("SIGNED=%s/unsigned:1 %[1]s/signed:1", m.upstream.Host))

	out := sh.run("docs/check-account.sh")
	t.Log(out)
	Contains(t, out, "the mirror's digest is "+digest, "All three hold.", "passed   A stopped upload", "not run  Signed")

	// An image with no signature fails its own row, and no other.
	out, problems, code := sh.try("docs/check-account.sh", "--registries")
	Contains(t, out, "its signature is "+signature)
	Contains(t, problems, "the mirror has no signature of "+m.upstream.Host+"/unsigned:1")
	Equal(t, "the exit code", code, 1)
	_, table, _ := strings.Cut(out, "== Results\n")
	Equal(t, "the table", table, fmt.Sprintf(`passed   Deploy, with a bucket that exists already
passed   1. A layer version only when the ETag changes
passed   2. An image is mirrored with no Docker daemon
FAILED   %[1]s/unsigned:1 comes with its signature
passed   %[1]s/signed:1 comes with its signature
passed   Nothing in status needs a person
passed   A stopped upload goes on where it was
passed   3. The destroy succeeds the first time, with the repository full
`, m.upstream.Host))
}

func (m *miniStack) updates(t *testing.T) {
	sh, project := newShell(t, m.env...), &shell{t, Must(root())(t), isolated(m.env...)}
	configure := func(onDestroy string, images ...string) {
		yaml := fmt.Sprintf("architecture: %s\nlayers: {onDestroy: %s}\nmirror:\n  onDestroy: %[2]s\n  registry: %s\n  images:\n", m.architecture, onDestroy, m.host)
		for _, image := range images {
			yaml += fmt.Sprintf("    - {source: %s/%s:1, target: %[2]s}\n", m.upstream.Host, image)
		}
		sh.write("restock.yaml", yaml)
	}
	runMake := func(target string) { project.run("make", target, "CONFIG="+filepath.Join(sh.dir, "restock.yaml")) }
	aws := func(args string) string {
		return sh.run(append([]string{"aws", "--output", "text"}, strings.Fields(args)...)...)
	}
	holds := func(repo, digest string) func() bool {
		return func() bool {
			return strings.Contains(aws("ecr list-images --repository-name "+repo+" --query imageIds[?imageTag=='1'].imageDigest"), digest)
		}
	}
	assembly := func() string {
		return project.run("cat", "cdk.out/restock.template.json", "cdk.out/restock.assets.json")
	}
	const lastChange, layerVersions = "cloudformation describe-stack-events --stack-name restock --query length(StackEvents)", "lambda list-layer-versions --layer-name fonts --query LayerVersions[].Version"

	kept, dropped := m.upstream.Push("kept:1", sample.Release("kept")), m.upstream.Push("dropped:1", sample.Release("dropped"))
	configure("retain", "kept", "dropped")
	runMake("deploy")
	project.run("cfn-lint", "--ignore-checks", "W3005", "--template", "cdk.out/restock.template.json") // the CDK states dependencies that are implied too
	Eventually(t, "the first image", holds("kept", kept))
	Eventually(t, "the second image", holds("dropped", dropped))
	bucket := aws("cloudformation describe-stacks --stack-name restock --query Stacks[0].Outputs[?OutputKey=='Bucket'].OutputValue")
	sh.write("fonts.zip", string(sample.Python("fonts")))
	aws("s3 cp fonts.zip s3://" + bucket + "/layers/fonts.zip")
	Eventually(t, "the layer", func() bool { return aws(layerVersions) == "1" })

	first, events := assembly(), aws(lastChange)
	runMake("deploy")
	Equal(t, "the assembly of an unchanged deploy", assembly(), first)
	Equal(t, "stack events after an unchanged deploy", aws(lastChange), events)

	configure("retain", "kept")
	runMake("deploy")
	Equal(t, "the dropped image is still there", holds("dropped", dropped)(), true)

	configure("delete", "kept")
	_, refusal, code := project.try("make", "destroy", "CONFIG="+filepath.Join(sh.dir, "restock.yaml"))
	Contains(t, fmt.Sprint(code, refusal), "2", "onDestroy is delete in", "but retain in the deployed stack")
	configure("retain", "kept")
	runMake("destroy")
	Equal(t, "retain keeps the configured image", holds("kept", kept)(), true)
	Equal(t, "retain keeps the dropped image", holds("dropped", dropped)(), true)
	Equal(t, "the versions that retain keeps", aws(layerVersions), "1")

	before := m.upstream.Counts()
	configure("delete", "kept")
	sh.write("restock.yaml", strings.Replace(sh.run("cat", "restock.yaml"), "layers: {", "layers: {bucket: "+bucket+", ", 1))
	runMake("deploy")
	restock := []string{filepath.Join(project.dir, "bin", "restock")}
	Contains(t, sh.run(append(restock, "mirror")...), "0 copied, 1 unchanged")
	sh.run(append(restock, "publish", "fonts")...)
	Equal(t, "versions after adopting", aws(layerVersions), "1")
	Equal(t, "pulls after adopting", m.upstream.Counts()["manifest GET"], before["manifest GET"])

	stack := aws("cloudformation describe-stacks --stack-name restock --query Stacks[0].StackId")
	runMake("destroy")
	statuses := aws("cloudformation describe-stack-events --stack-name " + stack + " --query StackEvents[?ResourceType=='Custom::Restock'].ResourceStatus")
	Equal(t, "the custom resource's last status", strings.Fields(statuses)[0], "DELETE_COMPLETE")
	Equal(t, "repositories after the destroy", slices.DeleteFunc(strings.Fields(aws("ecr describe-repositories --query repositories[].repositoryName")), func(name string) bool {
		return strings.HasPrefix(name, "cdk-")
	}), nil)
	Equal(t, "versions after the destroy", aws(layerVersions), "")
	Equal(t, "work buckets after the destroy", aws("s3api list-buckets --query Buckets[?starts_with(Name,'restock-restock-0')].Name"), "")
	Contains(t, aws("s3 ls s3://"+bucket+"/layers/"), "fonts.zip")
}
