package testbed

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Tinyproxy starts Debian's tinyproxy. It returns its URL, and what it logs.
func Tinyproxy(t TB) (string, *Buffer) {
	t.Helper()
	program := toolDir(t, "tinyproxy", "usr/bin/tinyproxy", func(string) *exec.Cmd {
		return exec.Command("sh", "-c", "apt-get download tinyproxy-bin && dpkg-deb -x tinyproxy-bin_*.deb .")
	})
	addr, log := ReserveAddress(t), &Buffer{}
	host, port, err := net.SplitHostPort(addr)
	OK(t, err)
	dir := scratch(t, map[string][]byte{"config": fmt.Appendf(nil, "Listen %s\nPort %s\nLogLevel Connect\n", host, port)})
	cmd := exec.Command(program, "-d", "-c", filepath.Join(dir, "config"))
	cmd.Stdout, cmd.Stderr = log, log
	Start(t, cmd, addr)
	return "http://" + addr, log
}

// WithTLS starts a second docker-registry, which speaks TLS alone, over the
// storage of one from Distribution. It returns its HOST:PORT.
func (r *Registry) WithTLS(ca PrivateCA) string {
	t := r.w.T
	t.Helper()
	addr := ReserveAddress(t)
	config := strings.NewReplacer(
		"rootdirectory: data", "rootdirectory: "+filepath.Join(r.process.Dir, "data"),
		"relativeurls: true", "relativeurls: true, tls: {certificate: tls.crt, key: tls.key}",
	).Replace(fmt.Sprintf(distributionConfig, addr))
	cmd := exec.Command(r.process.Path, "serve", "config.yml")
	cmd.Dir = scratch(t, map[string][]byte{"config.yml": []byte(config), "tls.crt": ca.Certificate, "tls.key": ca.Key})
	Start(t, cmd, addr)
	return addr
}

// scratch returns a folder with these files, which lasts until the test ends.
func scratch(t TB, files map[string][]byte) string {
	dir := Must(os.MkdirTemp("", "restock-tool-"))(t)
	t.Cleanup(func() { OK(t, os.RemoveAll(dir)) })
	for name, data := range files {
		OK(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}
