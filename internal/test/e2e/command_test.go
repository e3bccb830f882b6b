package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ecr"

	"github.com/restock/restock/internal/sandbox/sample"
	. "github.com/restock/restock/internal/test/testbed"
)

// sandbox starts `restock sandbox`, and gives the shell its settings. The
// result stops it with a signal, and returns its exit code and its output.
func (s *shell) sandbox() (stop func(syscall.Signal) (int, string)) {
	var output Buffer
	cmd, file := s.start(&output, "", "restock", "sandbox", "--env-file", "sandbox.env"), filepath.Join(s.dir, "sandbox.env")
	Eventually(s.t, "the sandbox", func() bool { return strings.Contains(output.String(), "The sandbox is up") })
	s.env = append(s.env, strings.Fields(string(Must(os.ReadFile(file))(s.t)))...)
	return func(signal syscall.Signal) (int, string) {
		OK(s.t, cmd.Process.Signal(signal))
		_ = cmd.Wait() // the exit code tells
		return cmd.ProcessState.ExitCode(), output.String()
	}
}

func TestTheSandboxCommandDestroysOnASignal(t *testing.T) {
	for signal, c := range map[syscall.Signal][2]string{
		syscall.SIGINT:  {"delete", "Nothing is left."},
		syscall.SIGTERM: {"retain", "kept layer version arn:aws:lambda:us-east-1:123456789012:layer:a:1"},
	} {
		upstream, tmp := New(t).Upstream(false), t.TempDir()
		upstream.Push("app:v1", sample.Release("app"))
		sh := newShell(t, "TMPDIR="+tmp).withRestock()
		sh.write("restock.yaml", fmt.Sprintf("layers: {onDestroy: %s}\nmirror: {images: {source: '%s/app:v1', target: app}}", c[0], upstream.Host))
		sh.write("a.zip", string(sample.Python("a")))
		stop := sh.sandbox()
		sh.run("restock", "publish", "a", "a.zip")
		sh.run("restock", "mirror")
		code, output := stop(signal)
		Contains(t, output, "deleted repository app (3 manifests)", c[1])
		Equal(t, "the exit code, and files left", []int{code, len(Must(os.ReadDir(tmp))(t))}, []int{0, 0})
	}
}

func TestTheSandboxCommandDeploysAgainOnSIGHUP(t *testing.T) {
	const deployed, refused = "Deployed restock.yaml again.\n", "Did not deploy restock.yaml; the sandbox keeps running.\n"
	upstream := New(t).Upstream(false)
	upstream.Push("app:v1", sample.Release("app"))
	mirrorTo := func(target string) string {
		return fmt.Sprintf("mirror: {images: {source: '%s/app:v1', target: %s}}\n", upstream.Host, target)
	}
	sh := newShell(t).withRestock()
	file := filepath.Join(sh.dir, "restock.yaml")

	// A pipe holds the start-up where it reads the file, until the signal is sent.
	OK(t, syscall.Mkfifo(file, 0o600))
	var output Buffer
	cmd := sh.start(&output, "", "restock", "sandbox", "--env-file", "sandbox.env")
	var pipe *os.File
	Eventually(t, "the read of the file", func() bool {
		pipe, _ = os.OpenFile(file, os.O_WRONLY|syscall.O_NONBLOCK, 0) // it fails until there is a reader
		return pipe != nil
	})
	OK(t, cmd.Process.Signal(syscall.SIGHUP))
	OK(t, os.Remove(file))
	sh.write("restock.yaml", mirrorTo("first"))
	Must(pipe.WriteString("layers: {}"))(t)
	OK(t, pipe.Close())
	Eventually(t, "the deploy that was asked for during start-up", func() bool { return strings.Contains(output.String(), deployed) })
	sh.env = append(sh.env, strings.Fields(sh.run("cat", "sandbox.env"))...)

	hangUp := func(want string) (said string) {
		t.Helper()
		before := len(output.String())
		OK(t, cmd.Process.Signal(syscall.SIGHUP))
		Eventually(t, want, func() bool {
			said = output.String()[before:]
			return strings.Contains(said, want)
		})
		return said
	}
	Must(ecr.NewFromConfig(aws.Config{
		Region: Home, BaseEndpoint: new(sh.run("printenv", "AWS_ENDPOINT_URL")),
		Credentials: credentials.NewStaticCredentialsProvider("sandbox", "sandbox", ""),
	}).CreateRepository(t.Context(), &ecr.CreateRepositoryInput{RepositoryName: new("theirs")}))(t)
	for content, mistake := range map[string]string{
		"mirorr: {}":              "restock.yaml:1",
		"name: other\nlayers: {}": "`name` cannot change",
		mirrorTo("theirs"):        "rolled back",
	} {
		sh.write("restock.yaml", content)
		Contains(t, hangUp(refused), mistake)
	}
	OK(t, os.Remove(file))
	Contains(t, strings.TrimSuffix(hangUp(refused), refused), "restock.yaml")
	sh.run("restock", "mirror")
	Contains(t, sh.run("restock", "status", "--all"), "first:v1")

	sh.write("restock.yaml", mirrorTo("second")+"layers: {bucket: my-zips}")
	Contains(t, hangUp(deployed), "RESTOCK_BUCKET is now my-zips")
	Contains(t, sh.run("cat", "sandbox.env"), "RESTOCK_BUCKET=my-zips")

	// However many signals come at once, the last file ends up deployed.
	for i := range 10 {
		sh.write("next.yaml", mirrorTo(fmt.Sprint("burst", i)))
		OK(t, os.Rename(filepath.Join(sh.dir, "next.yaml"), file))
		OK(t, cmd.Process.Signal(syscall.SIGHUP))
	}
	Eventually(t, "the last of a burst", func() bool {
		stdout, _, _ := sh.try("restock", "status", "--all")
		return strings.Contains(stdout, "burst9:v1")
	})
	OK(t, cmd.Process.Signal(syscall.SIGINT))
	OK(t, cmd.Wait())
	Contains(t, output.String(), "deleted repository first", "deleted repository burst9", "kept repository theirs")
}

func TestTheSandboxCommandEndsWithItsTerminal(t *testing.T) {
	if _, err := exec.LookPath("script"); err != nil || runtime.GOOS != "linux" {
		t.Skip("util-linux's script makes the terminal")
	}
	// Under nohup, the sandbox would inherit an ignored SIGHUP, and rightly outlive its terminal.
	// While this process handles the signal, its children get the default.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	tmp := t.TempDir()
	sh := newShell(t, "TMPDIR="+tmp, "SHELL=/bin/sh", "TERM=xterm", "NO_COLOR=").withRestock()
	sh.write("restock.yaml", "layers: {}")
	var output Buffer
	terminal := sh.start(&output, "", "script", "-qec", "echo $$ >pid; exec restock sandbox --env-file sandbox.env", "/dev/null")
	Eventually(t, "the sandbox", func() bool { return strings.Contains(output.String(), "The sandbox is up") })
	sh.env = append(sh.env, strings.Fields(sh.run("cat", "sandbox.env"))...)
	Contains(t, sh.run("script", "-qec", "restock status", "/dev/null"), "\x1b[32mNothing needs a person.")
	Equal(t, "colour with NO_COLOR", strings.Contains(sh.run("NO_COLOR=1", "script", "-qec", "restock status", "/dev/null"), "\x1b"), false)

	sh.run("sh", "-c", "kill -HUP $(cat pid)")
	Eventually(t, "a deploy, while the terminal is open", func() bool { return strings.Contains(output.String(), "Deployed restock.yaml again.") })
	OK(t, terminal.Process.Kill())
	_ = terminal.Wait() // it was killed
	Eventually(t, "the sandbox to clear up", func() bool { return len(Must(os.ReadDir(tmp))(t)) == 0 })
}

// followGuide runs the commands of docs/clusters.md, with a registry on loopback in Docker Hub's place.
func followGuide(t *testing.T, sh *shell) {
	upstream := New(t).Upstream(false)
	for _, image := range []string{"grafana/grafana:9.0.5", "library/busybox:1.31.1"} {
		upstream.Push(image, sample.Release(image))
	}
	OK(t, os.CopyFS(filepath.Join(sh.dir, "chart"), os.DirFS("../../../docs/chart")))
	sh.write("chart/values.yaml", "registry: "+upstream.Host+"\n")

	var stop func(syscall.Signal) (int, string)
	var output string
	guide := Must(os.ReadFile("../../../docs/clusters.md"))(t)
	for _, block := range regexp.MustCompile("(?s)```(sh|yaml)\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		switch {
		case block[1] == "yaml":
			sh.write("restock.yaml", block[2]+"  regions: [us-west-2]\n") // verify must check both
		case strings.Contains(block[2], "cdk deploy"):
			stop = sh.sandbox()
			fallthrough
		default:
			output += sh.run("bash", "-euo", "pipefail", "-c", strings.Replace(block[2], "cdk deploy", ":", 1)) + "\n"
		}
	}
	mirrored := "/mirror/" + strings.Replace(upstream.Host, ":", "-", 1)
	Equal(t, "images.txt", sh.run("cat", "images.txt"), upstream.Host+"/grafana/grafana:9.0.5\n"+upstream.Host+"/library/busybox:1.31.1")
	Contains(t, output, "2 of 2 images mirrored", mirrored+"/grafana/grafana:9.0.5", "newName: ")
	code, _ := stop(syscall.SIGINT)
	Equal(t, "the sandbox's exit code", code, 0)
}

// `make test` has no helm, so a stand-in fills in the chart's one value. `make test-real` uses helm itself.
func TestTheClustersGuide(t *testing.T) {
	sh := newShell(t)
	sh.write("helm", "#!/bin/sh\nsed \"s|{{ .Values.registry }}|$(cut -d' ' -f2 chart/values.yaml)|\" chart/templates/*.yaml\n")
	OK(t, os.Chmod(filepath.Join(sh.dir, "helm"), 0o755))
	followGuide(t, sh.withPath(sh.dir, filepath.Dir(Must(restockBinary())(t))))
}
