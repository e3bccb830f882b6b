//go:build real

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/restock/restock/internal/layer/zipcheck"
	. "github.com/restock/restock/internal/test/testbed"
)

// platformFindings zips a folder, unless that is done, and checks it.
func platformFindings(t *testing.T, sh *shell, folder, runtime, arch string) string {
	t.Helper()
	sh.run("sh", "-c", fmt.Sprintf("test -f %s.zip || (cd %[1]s && python3 -m zipfile -c ../%[1]s.zip *)", folder))
	out, _, _ := sh.try("restock", "check", "--json", folder+".zip", "--runtime", runtime, "--arch", arch)
	var result zipcheck.Result
	OK(t, json.Unmarshal([]byte(out), &result))
	var codes []string
	for _, f := range result.Findings {
		codes = append(codes, string(f.Severity)+" "+f.Code)
	}
	return strings.Join(codes, ", ")
}

func TestRealWheelsForOtherPlatforms(t *testing.T) {
	for _, c := range []struct{ packages, severity string }{
		{"requests charset-normalizer pyyaml markupsafe wrapt simplejson sqlalchemy==2.0.36", "warning"},
		{"pydantic-core", "error"},
		{"numpy", "error"},
		{"psycopg2-binary", "error"},
	} {
		t.Run(c.packages, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t).withRestock()
			for folder, platform := range map[string]string{
				"linux":   "manylinux_2_28_x86_64 --platform manylinux2014_x86_64",
				"mac":     "macosx_14_0_arm64",
				"windows": "win_amd64",
			} {
				sh.run("sh", "-c", "python3 -m pip install -q --no-compile --only-binary :all: --python-version 3.13"+
					" --no-deps --platform "+platform+" --target "+folder+"/python "+c.packages)
			}
			Equal(t, "right", platformFindings(t, sh, "linux", "python3.13", "x86_64"), "")
			Equal(t, "CPU", platformFindings(t, sh, "linux", "python3.13", "arm64"), c.severity+" wrong-architecture")
			Equal(t, "Python", platformFindings(t, sh, "linux", "python3.12", "x86_64"), c.severity+" wrong-abi")
			Equal(t, "macOS", platformFindings(t, sh, "mac", "python3.13", "x86_64"), c.severity+" wrong-os")
			Equal(t, "Windows", platformFindings(t, sh, "windows", "python3.13", "x86_64"), c.severity+" wrong-os")
		})
	}
}

func TestRealWheelsThatImportOnAnotherPython(t *testing.T) {
	sh := newShell(t).withRestock()
	sh.run("sh", "-c", "python3 -m pip install -q --no-compile --only-binary :all: --python-version 3.12 --target layer/python"+
		" --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64"+
		" mysql-connector-python ruamel.yaml ruamel.yaml.clib pyrsistent zope.interface aiohttp")
	findings := platformFindings(t, sh, "layer", "python3.13", "x86_64")
	Contains(t, findings, "warning wrong-abi")
	if strings.Contains(findings, "error") {
		t.Errorf("the layer was refused: %s", findings)
	}
}

func TestRealNPMPackagesForOtherPlatforms(t *testing.T) {
	for _, c := range []struct{ name, severity, windows, omitted string }{
		{"msgpackr", "warning", "warning wrong-os", ""},
		{"sharp", "error", "error wrong-os", "warning missing-binary"},
		{"esbuild", "error", "warning missing-binary", "warning missing-binary"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t).withRestock()
			for folder, flags := range map[string]string{
				"linux":   "--os=linux --cpu=x64 --libc=glibc",
				"mac":     "--os=darwin --cpu=arm64",
				"windows": "--os=win32 --cpu=x64",
				"omitted": "--omit=optional",
			} {
				sh.run("sh", "-c", fmt.Sprintf("npm install --silent --ignore-scripts --no-audit --no-bin-links"+
					" --prefix %s/nodejs %s %s", folder, flags, c.name))
			}
			Equal(t, "right", platformFindings(t, sh, "linux", "nodejs22.x", "x86_64"), "")
			Equal(t, "CPU", platformFindings(t, sh, "linux", "nodejs22.x", "arm64"), c.severity+" wrong-architecture")
			Equal(t, "macOS", platformFindings(t, sh, "mac", "nodejs22.x", "x86_64"), c.severity+" wrong-os")
			Equal(t, "Windows", platformFindings(t, sh, "windows", "nodejs22.x", "x86_64"), c.windows)
			Equal(t, "omitted", platformFindings(t, sh, "omitted", "nodejs22.x", "x86_64"), c.omitted)
		})
	}
}
