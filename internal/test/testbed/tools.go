package testbed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/restock/restock/internal/test/wan"
	"github.com/restock/restock/internal/worker"
	"github.com/restock/restock/internal/worker/build"
)

// Programs that tests install, pinned here to keep them out of go.mod.
const (
	Crane    = "github.com/google/go-containerregistry/cmd/crane@v0.22.1"
	emulator = "github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie@v0.0.0-20261030222936-bef5c4ba774d"
)

// toolDir returns a folder under .tools, after filling it if it lacks the file.
func toolDir(t TB, name, file string, install func(dir string) *exec.Cmd) string {
	t.Helper()
	dir := filepath.Join(Must(build.ModuleDir(t.Context()))(t), ".tools", name)
	if _, err := os.Stat(filepath.Join(dir, file)); err != nil {
		OK(t, os.MkdirAll(dir, 0o755))
		cmd := install(dir)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("installing %s: %v\n%s", name, err, out)
		}
	}
	return filepath.Join(dir, file)
}

// Tool installs PACKAGE@VERSION if need be, and returns the program's path.
func Tool(t TB, program string) string {
	t.Helper()
	name, _, _ := strings.Cut(path.Base(program), "@")
	return toolDir(t, path.Base(program), name, func(dir string) *exec.Cmd {
		cmd := exec.Command("go", "install", program)
		cmd.Env = append(os.Environ(), "GOBIN="+dir)
		return cmd
	})
}

// ReserveAddress returns a loopback address that refuses connections until a program is told to listen there.
// A connection to it stays open until the test ends, so that the kernel gives the port to nobody who asks for any free one.
func ReserveAddress(t TB) string {
	t.Helper()
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	client := Must(net.Dial("tcp", listener.Addr().String()))(t)
	server := Must(listener.Accept())(t)
	t.Cleanup(func() { OK(t, errors.Join(client.Close(), server.Close())) })
	return listener.Addr().String()
}

// Eventually waits for something that another process does.
func Eventually(t TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// Start runs a program until the test ends, and then kills it and its children.
// If it is given an address, it waits for the program to listen there.
func Start(t TB, cmd *exec.Cmd, addr string) {
	t.Helper()
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	OK(t, cmd.Start())
	t.Cleanup(func() {
		if cmd.ProcessState == nil {
			for _, pid := range append(Children(cmd.Process.Pid), -cmd.Process.Pid) {
				_ = syscall.Kill(pid, syscall.SIGKILL) // it may have gone by itself
			}
			_ = cmd.Wait()
		}
	})
	Eventually(t, addr, func() bool {
		if addr == "" {
			return true
		}
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
}

// Children returns the processes that a process has started, on Linux.
func Children(pid int) []int {
	var pids []int
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		data, _ := os.ReadFile(list) // the thread may have ended
		for field := range strings.FieldsSeq(string(data)) {
			var child int
			if _, err := fmt.Sscan(field, &child); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

const distributionConfig = `version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: data}, delete: {enabled: true}}
http: {addr: %q, relativeurls: true}
`

// Distribution starts Debian's docker-registry, empty, behind a link. The
// package is unpacked rather than installed, which would start a service.
func (w *World) Distribution() *Registry {
	t := w.T
	t.Helper()
	program := toolDir(t, "docker-registry", "usr/bin/docker-registry", func(string) *exec.Cmd {
		return exec.Command("sh", "-c", "apt-get download docker-registry && dpkg-deb -x docker-registry_*.deb .")
	})
	dir, addr := Must(os.MkdirTemp("", "restock-registry-"))(t), ReserveAddress(t)
	t.Cleanup(func() { OK(t, os.RemoveAll(dir)) })
	OK(t, os.WriteFile(filepath.Join(dir, "config.yml"), fmt.Appendf(nil, distributionConfig, addr), 0o644))
	cmd := exec.Command(program, "serve", "config.yml")
	cmd.Dir = dir
	Start(t, cmd, addr)

	link := wan.New(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: addr}) },
		Transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true},
		// A broken stream must look like a dropped connection, not a tidy 502.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     discardLog,
	})
	return &Registry{Link: link, Host: w.Serve(link), Direct: addr, w: w, auth: authn.Anonymous, process: cmd}
}

// Emulated is a built function under AWS's runtime interface emulator, which
// starts it at the first invocation.
type Emulated struct {
	PID int // the emulator's

	addr string
	turn chan struct{}
}

// Emulate runs a bootstrap against the sandbox. What it prints goes to w.Output.
func (w *World) Emulate(bootstrap string, spec worker.Spec, settings worker.Settings) *Emulated {
	w.T.Helper()
	e := &Emulated{addr: ReserveAddress(w.T), turn: make(chan struct{}, 1)}
	cmd := exec.Command(Tool(w.T, emulator),
		"--runtime-interface-emulator-address", e.addr,
		"--runtime-api-address", ReserveAddress(w.T),
		"--log-level", "error", bootstrap)
	cmd.Env = append(w.Environ(spec.Name), "AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null", fmt.Sprint("AWS_LAMBDA_FUNCTION_TIMEOUT=", spec.Timeout.Seconds()))
	for name, value := range settings.Variables() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Stdout, cmd.Stderr = &w.Output, &w.Output
	Start(w.T, cmd, e.addr)
	e.PID = cmd.Process.Pid
	return e
}

// Invoke is a cloud.Function. The emulator takes one invocation at a time.
func (e *Emulated) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	e.turn <- struct{}{}
	defer func() { <-e.turn }()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+e.addr+"/2015-03-31/functions/function/invocations", bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	out, err := io.ReadAll(resp.Body)
	if err == nil && (resp.StatusCode != http.StatusOK || bytes.HasPrefix(out, []byte(`{"errorMessage"`))) {
		err = fmt.Errorf("%s: %s", resp.Status, out)
	}
	return out, err
}
