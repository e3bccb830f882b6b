package e2e

import (
	"slices"
	"strings"
	"testing"

	. "github.com/restock/restock/internal/test/testbed"
	"github.com/restock/restock/internal/worker/build"
)

// The rules are lists of import paths, with spaces between. "a/..." is a and all
// below it. Our own paths are written without the module and without internal/.
const (
	// belowJobs is what the three jobs share.
	belowJobs = "base/... problem oci/... config state worker worker/causes worker/queue worker/telemetry "
	jobs      = "layer/... mirror/... lifecycle/... "
	product   = belowJobs + jobs + "config/... service/... scan/... "

	awsSDK = "github.com/aws/... "
	cdk    = "github.com/aws/aws-cdk-go/... github.com/aws/jsii-runtime-go/... "
	// sigstore more than doubles the size of a function.
	sigstore = "github.com/sigstore/... "
	// notShipped is what no binary that users run may link.
	notShipped = "testing github.com/google/go-containerregistry/pkg/v1/daemon"
)

type importRule struct {
	packages  string
	mayImport string // of ours, directly
	notDirect string // of anyone else's, directly
	neverLink string // of anyone else's, however indirectly
}

// importRules say what each package may import. The first row that covers it applies.
var importRules = []importRule{
	{packages: "base/awsx", mayImport: "base/..."},
	{packages: "base/...", mayImport: "base/...", neverLink: awsSDK},

	{packages: "problem", mayImport: "base/...", neverLink: awsSDK},

	{packages: "oci/ecr oci/login", mayImport: "base/... problem oci/..."},
	{packages: "oci/...", mayImport: "base/... problem oci/...", neverLink: awsSDK},

	{packages: "config/strict", mayImport: "config oci/trust"},
	{packages: "config/...", mayImport: "base/... oci/helm oci/imageref oci/signer oci/tags config"},
	{packages: "state", mayImport: "base/... problem config"},
	{packages: "worker/causes", mayImport: belowJobs + "view/alert"},
	{packages: "worker/...", mayImport: belowJobs},

	{packages: "stack/released", mayImport: "infra stack/template worker worker/build"},
	{packages: "stack/...", mayImport: belowJobs + "stack", notDirect: "context net net/http os"},

	{packages: "layer/...", mayImport: belowJobs + "layer/..."},
	{
		packages:  "mirror/plan", // pure
		mayImport: "config state problem oci/tags base/text base/retry",
		notDirect: "context net net/http os " + awsSDK,
	},
	{packages: "view/alert", mayImport: "state problem base/text", notDirect: "context net net/http os " + awsSDK},
	{packages: "view/words", mayImport: "config state problem oci/tags base/text mirror/plan", notDirect: "context net net/http os " + awsSDK},
	{packages: "mirror/...", mayImport: belowJobs + "mirror/... view/words"},
	{packages: "lifecycle/...", mayImport: belowJobs + "lifecycle/... layer/pointer layer/teardown layer/versions mirror/plan"},

	{packages: "service/...", mayImport: belowJobs + jobs + "config/... scan/... service/... view/words"},
	{packages: "view/...", mayImport: product + "sandbox/cloud sandbox/demo view/...", notDirect: "context net net/http " + awsSDK},
	{packages: "scan/...", mayImport: "base/... problem oci/... config scan"},
	{packages: "sandbox/cloud", mayImport: "base/..."}, // so that it cannot share the product's mistakes
	{packages: "sandbox/...", mayImport: product + "sandbox/..."},
	{packages: "cli", mayImport: product + "sandbox/... stack/template view/..."},

	{packages: "cmd/restock", mayImport: "cli", neverLink: notShipped},
	{packages: "functions/image-mirror", mayImport: "worker mirror/handler", neverLink: notShipped},
	{packages: "functions/...", mayImport: "worker layer mirror lifecycle", neverLink: sigstore + notShipped},
	{packages: "infra", mayImport: belowJobs + "config/strict lifecycle stack worker/build"},
	{packages: "infra/app", mayImport: "infra"}, // as anyone's app would

	{packages: "tools/reference", mayImport: "cli config layer/zipcheck service/status"},
	{packages: "test/... tools/...", mayImport: product + "worker/build sandbox/... stack/released test/... view/notice"},
}

func TestImportsRunOneWay(t *testing.T) {
	for _, pkg := range listPackages(t) {
		name := shorten(pkg.path)
		i := slices.IndexFunc(importRules, func(r importRule) bool { return covers(r.packages, name) })
		if i < 0 {
			t.Errorf("no rule covers %s; add it to importRules", name)
			continue
		}
		rule := importRules[i]
		for _, path := range pkg.imports {
			ours := strings.HasPrefix(path, build.Module+"/")
			if ours && !covers(rule.mayImport, shorten(path)) || covers(rule.notDirect, path) {
				t.Errorf("%s imports %s", name, shorten(path))
			}
		}
		neverLink := rule.neverLink
		if !covers("infra/... stack/released tools/dist", name) {
			neverLink += " " + cdk
		}
		linked := slices.IndexFunc(pkg.deps, func(path string) bool { return covers(neverLink, path) })
		if linked >= 0 {
			t.Errorf("%s links %s", name, pkg.deps[linked])
		}
	}
}

type goPackage struct {
	path          string
	imports, deps []string
}

func listPackages(t *testing.T) []goPackage {
	sh := &shell{t, Must(root())(t), isolated()}
	listed := sh.run("go", "list", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`, "./...")
	var packages []goPackage
	for line := range strings.Lines(listed) {
		fields := strings.Split(line, ";")
		packages = append(packages, goPackage{fields[0], strings.Fields(fields[1]), strings.Fields(fields[2])})
	}
	return packages
}

func shorten(path string) string {
	return strings.TrimPrefix(strings.TrimPrefix(path, build.Module+"/"), "internal/")
}

func covers(patterns, path string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
		top, andBelow := strings.CutSuffix(pattern, "/...")
		return path == top || andBelow && strings.HasPrefix(path, top+"/")
	})
}
