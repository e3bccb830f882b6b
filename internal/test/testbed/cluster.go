package testbed

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Cluster is a real kube-apiserver and its etcd, on loopback and with no nodes.
type Cluster struct {
	t   TB
	dir string
}

// StartCluster runs the programs on the PATH until the test ends.
func StartCluster(t *testing.T) *Cluster {
	t.Helper()
	c := &Cluster{t: t, dir: t.TempDir()}
	write := func(name, content string) string {
		path := filepath.Join(c.dir, name)
		OK(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	store, peer := ReserveAddress(t), "http://"+ReserveAddress(t)
	Start(t, exec.Command("etcd", "--data-dir="+filepath.Join(c.dir, "etcd"),
		"--listen-client-urls=http://"+store, "--advertise-client-urls=http://"+store,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer), store)

	signer := x509.MarshalPKCS1PrivateKey(Must(rsa.GenerateKey(rand.Reader, 2048))(t))
	key := write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: signer})))
	token, address := rand.Text(), ReserveAddress(t)
	host, port, err := net.SplitHostPort(address)
	OK(t, err)
	Start(t, exec.Command("kube-apiserver", "--etcd-servers=http://"+store, "--cert-dir="+c.dir,
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--token-auth-file="+write("tokens.csv", token+",admin,admin,system:masters\n"),
		"--service-account-key-file="+key, "--service-account-signing-key-file="+key, "--service-account-issuer=https://"+address,
		"--disable-admission-plugins=ServiceAccount", "--feature-gates=MutatingAdmissionPolicy=true,ImageVolume=true",
		"--runtime-config=admissionregistration.k8s.io/v1beta1=true"), address)
	write("kubeconfig", fmt.Sprintf(`
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: apiserver.crt}}]
users: [{name: test, user: {token: %s}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test
`, address, token))
	Eventually(t, "the API server", func() bool { return c.command("get", "--raw", "/readyz").Run() == nil })
	Eventually(t, "the default namespace", func() bool { return c.command("get", "namespace", "default").Run() == nil })
	return c
}

// For returns the cluster for a subtest.
func (c *Cluster) For(t TB) *Cluster { return &Cluster{t: t, dir: c.dir} }

// Environ returns an environment in which kubectl reaches this cluster and no other.
func (c *Cluster) Environ() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + c.dir, "KUBECONFIG=" + filepath.Join(c.dir, "kubeconfig")}
}

func (c *Cluster) command(args ...string) *exec.Cmd {
	cmd := exec.Command("kubectl", args...)
	cmd.Env = c.Environ()
	return cmd
}

// Kubectl runs a command that must succeed, and returns its output.
func (c *Cluster) Kubectl(stdin string, args ...string) string {
	c.t.Helper()
	var stderr strings.Builder
	cmd := c.command(args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("kubectl %s: %v\n%.3000s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}
