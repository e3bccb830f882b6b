package service_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/restock/restock/internal/mirror"
	"github.com/restock/restock/internal/oci/registry"
	"github.com/restock/restock/internal/problem"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/service"
	. "github.com/restock/restock/internal/test/testbed"
)

// pointAt gives this process the sandbox's AWS settings.
func pointAt(t *testing.T, w *World) {
	for _, variable := range append(w.Environ("Pipeline"), "AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null") {
		key, value, _ := strings.Cut(variable, "=")
		t.Setenv(key, value)
	}
}

// quiet is a listener that expects to be told nothing.
type quiet struct{ service.Listener }

func TestWithNoFileAFailureToReadTheDeploymentDropsNoRegion(t *testing.T) {
	w := New(t)
	pointAt(t, w)
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	w.Deploy("mirror: {regions: [us-west-2]}")
	regions := func() (int, error) {
		registries, err := Must((&service.Service{Listener: quiet{}}).Images())(t).Registries(t.Context(), "")
		return len(registries), err
	}
	Equal(t, "the regions", Must(regions())(t), 2)

	w.Inject(OnOperation("GetObject", cloud.ErrInternal))
	_, err := regions()
	Contains(t, err, "which regions", "--config")

	w.Inject(OnOperation("GetObject", cloud.ErrDenied))
	Equal(t, "the regions with pull rights alone", Must(regions())(t), 1)
}

func TestEveryRegionIsReachedWithTheNetworkSettings(t *testing.T) {
	w, dir := New(t), t.TempDir()
	pointAt(t, w)
	OK(t, os.WriteFile(filepath.Join(dir, "ca.pem"), NewPrivateCA(t).Root, 0o644))
	path := filepath.Join(dir, "restock.yaml")
	OK(t, os.WriteFile(path, []byte("mirror: {regions: [us-west-2], network: {caCertificates: ca.pem}}"), 0o644))
	s := &service.Service{Target: problem.Target{Config: path}}
	root := Must(s.Config())(t).Mirror.Network.CACertificates
	Contains(t, root, "BEGIN CERTIFICATE")

	registries := Must(Must(s.Images())(t).Registries(t.Context(), ""))(t)
	Equal(t, "the regions", len(registries), 2)
	for _, r := range registries {
		host := Must(w.RegistryHost(r.Region))(t)
		Equal(t, "the network of "+r.Region, r.Client.Network, registry.Network{CACertificates: root, Mirror: host})
	}
}

func TestNoFunctionOfAnotherVersionIsCalled(t *testing.T) {
	Run(t, func(t *testing.T, w *World) {
		w.Deploy("layers: {}")
		d := w.Deployment()
		d.Properties.Protocol = "" // as the first releases deployed it
		w.Calls()
		_, mirrorErr := d.Mirror(t.Context(), "app", mirror.Options{})
		_, layerErr := d.Publish(t.Context(), "fonts", false)
		Equal(t, "the mirror's error", problem.Of(mirrorErr).Code, problem.VersionMismatch)
		Equal(t, "the layer's error", problem.Of(layerErr).Code, problem.VersionMismatch)
		Equal(t, "invocations", Count(w.Calls(), "Invoke"), 0)
	})
}
