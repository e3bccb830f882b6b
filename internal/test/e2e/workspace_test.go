//go:build deploy

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/state"
	. "github.com/restock/restock/internal/test/testbed"
)

// workspace is a user's root module with an unpacked release archive, on a machine that has only OpenTofu.
type workspace struct {
	*shell
	*miniStack
	// machines holds a folder for each machine that the workspace has been on.
	machines   string
	providers  string
	lambdaLink *lambdaLink
	aws        aws.Config
	ecr        *ecr.Client
	s3         *s3.Client
}

func newWorkspace(t *testing.T) *workspace {
	m := startMiniStack(t)
	w := &workspace{miniStack: m, machines: t.TempDir(), providers: providerFolder(t), lambdaLink: startLambdaLink(t, m.host)}
	w.aws = aws.Config{
		Region: "us-east-1", BaseEndpoint: new("http://" + m.host), Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	}
	w.ecr, w.s3 = ecr.NewFromConfig(w.aws), s3.NewFromConfig(w.aws, func(o *s3.Options) { o.UsePathStyle = true })
	Must(w.s3.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("artifacts")}))(t)

	path := t.TempDir()
	OK(t, os.Symlink(tofuPath(t), filepath.Join(path, "tofu")))
	w.shell = &shell{t, filepath.Join(w.machines, "first"), isolated(slices.Concat(m.env, []string{
		"PATH=" + path, "HOME=" + t.TempDir(), "AWS_ENDPOINT_URL_LAMBDA=" + w.lambdaLink.url,
		"TF_CLI_CONFIG_FILE=/dev/null", "CHECKPOINT_DISABLE=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color",
	})...)}
	w.write("main.tf", string(Must(os.ReadFile("testdata/terraform/main.tf"))(t)))
	w.write("fonts.zip", string(sample.Python("fonts")))

	source, dist := &shell{t, Must(root())(t), isolated()}, t.TempDir()
	source.run("go", "run", "./internal/tools/dist", "-architecture", m.architecture, "-out", dist, runtime.GOOS+"/"+runtime.GOARCH)
	OK(t, os.Mkdir(filepath.Join(w.dir, "restock"), 0o755))
	archive := filepath.Join(dist, fmt.Sprintf("restock_%s_%s.tar.gz", runtime.GOOS, runtime.GOARCH))
	source.run("tar", "-C", filepath.Join(w.dir, "restock"), "-xzf", archive)
	w.tofu("init", "-plugin-dir", w.providers)
	return w
}

// copy returns a shell in a copy of the workspace, at another path.
func (w *workspace) copy() *shell {
	dir := Must(os.MkdirTemp(w.machines, ""))(w.t)
	(&shell{w.t, w.dir, isolated()}).run("cp", "-RP", ".", dir)
	return &shell{w.t, dir, w.shell.env}
}

// moveElsewhere goes on as another machine would: nothing is left at the old path.
func (w *workspace) moveElsewhere() {
	old := w.dir
	w.shell = w.copy()
	OK(w.t, os.RemoveAll(old))
}

func (w *workspace) read(name string) string {
	return string(Must(os.ReadFile(filepath.Join(w.dir, name)))(w.t))
}

// configure writes a configuration with tag 1 of each repository. A new image of "young" waits.
func (w *workspace) configure(repositories ...string) {
	yaml := fmt.Sprintf("architecture: %s\nmirror:\n  registry: %s\n  images:\n", w.architecture, w.host)
	for _, repository := range repositories {
		yaml += fmt.Sprintf("    - source: %s/%s:1\n      target: %[2]s\n", w.upstream.Host, repository)
		if repository == "young" {
			yaml += "      minAge: 3d\n"
		}
	}
	w.write("restock.yaml", yaml)
}

func (w *workspace) tofu(args ...string) string {
	w.t.Helper()
	return w.run(append([]string{"tofu"}, args...)...)
}

// tofuFails returns the output of a command that must fail, with the error on one line.
func (w *workspace) tofuFails(args ...string) string {
	w.t.Helper()
	stdout, stderr, code := w.try(append([]string{"tofu"}, args...)...)
	if code != 1 {
		w.t.Fatalf("tofu %s: exit %d, want 1\n%s\n%s", strings.Join(args, " "), code, stdout, stderr)
	}
	w.t.Log(stderr)
	return stdout + strings.Join(strings.Fields(stderr), " ")
}

// expectShortPlan looks for words that only the template and the resolved configuration have.
func (w *workspace) expectShortPlan(out string) {
	w.t.Helper()
	for _, word := range []string{"AWS::IAM::Role", "onDestroy"} {
		if strings.Contains(out, word) {
			w.t.Errorf("the plan has %s:\n%s", word, out)
		}
	}
}

// rootOutputs are those of testdata/terraform.
type rootOutputs struct {
	Restock struct {
		Value struct {
			Registry        string
			AlarmTopic      string `json:"alarm_topic"`
			NoticeTopic     string `json:"notice_topic"`
			ParameterPrefix string `json:"parameter_prefix"`
			Images          map[string]struct {
				URI, Digest string
				Platforms   map[string]string
			}
		}
	}
	Fonts struct {
		Value struct {
			ARN  string
			ARNs map[string]string
		}
	}
}

func (w *workspace) outputs() (outputs rootOutputs) {
	OK(w.t, json.Unmarshal([]byte(w.tofu("output", "-json")), &outputs))
	return outputs
}

// parameters returns those of the live stack.
func (w *workspace) parameters() map[string]string {
	input := &cloudformation.DescribeStacksInput{StackName: new("restock")}
	values := map[string]string{}
	for _, p := range Must(cloudformation.NewFromConfig(w.aws).DescribeStacks(w.t.Context(), input))(w.t).Stacks[0].Parameters {
		values[*p.ParameterKey] = *p.ParameterValue
	}
	return values
}

func (w *workspace) artifacts() (keys []string) {
	for _, object := range Must(w.s3.ListObjectsV2(w.t.Context(), &s3.ListObjectsV2Input{Bucket: new("artifacts")}))(w.t).Contents {
		keys = append(keys, *object.Key)
	}
	return keys
}

// endLeases spares a destroy the wait for killed runs. Unlike Lambda, MiniStack kills a running function when it updates it.
func (w *workspace) endLeases() {
	const account = "000000000000"
	ctx := w.t.Context()
	work := state.Bucket{Client: w.s3, Name: state.WorkBucket("restock", account, w.aws.Region), Owner: account}
	endLeases[state.Repository](ctx, w.t, work, state.MirrorPrefix)
	endLeases[state.Layer](ctx, w.t, work, state.LayerPrefix)
}

func endLeases[T any, P state.Record[T]](ctx context.Context, t TB, work state.Bucket, prefix string) {
	for _, key := range Must(work.Records(ctx, prefix))(t) {
		handle := Must(state.Load[T, P](ctx, work, key))(t)
		if handle.Busy() == nil {
			continue
		}
		// After a conflict, the run was alive, and has ended its lease itself.
		if err := handle.Release(ctx); !errors.Is(err, state.ErrConflict) {
			OK(t, err)
		}
	}
}

func (w *workspace) expectLiveArtifacts() {
	w.t.Helper()
	parameters, keys := w.parameters(), w.artifacts()
	for _, name := range []string{"ConfigKey", "LayerPublisherKey", "ImageMirrorKey", "StackLifecycleKey"} {
		Equal(w.t, "the live stack's "+name+" exists", slices.Contains(keys, parameters[name]), true)
	}
}

func (w *workspace) repositories() (names []string) {
	for _, repository := range Must(w.ecr.DescribeRepositories(w.t.Context(), &ecr.DescribeRepositoriesInput{}))(w.t).Repositories {
		names = append(names, *repository.RepositoryName)
	}
	slices.Sort(names)
	return names
}

// digest returns that of a tag in ECR, or "".
// lateDigest returns what ECR has under late:1, the image that goes missing.
func (w *workspace) lateDigest() string {
	for _, image := range Must(w.ecr.ListImages(w.t.Context(), &ecr.ListImagesInput{RepositoryName: new("late")}))(w.t).ImageIds {
		if aws.ToString(image.ImageTag) == "1" {
			return *image.ImageDigest
		}
	}
	return ""
}

func (w *workspace) layerVersions() (versions []int64) {
	input := &lambda.ListLayerVersionsInput{LayerName: new("fonts")}
	for _, version := range Must(lambda.NewFromConfig(w.aws).ListLayerVersions(w.t.Context(), input))(w.t).LayerVersions {
		versions = append(versions, version.Version)
	}
	return versions
}

// lambdaLink is between the aws provider and MiniStack's Lambda.
type lambdaLink struct {
	url           string
	invocations   atomic.Int64
	functionsGone atomic.Bool
}

func startLambdaLink(t *testing.T, host string) *lambdaLink {
	link, proxy := &lambdaLink{}, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		invocation := strings.HasSuffix(r.URL.Path, "/invocations")
		if invocation {
			link.invocations.Add(1)
		}
		switch {
		case !link.functionsGone.Load():
			proxy.ServeHTTP(w, r)
		case invocation:
			w.Header().Set("X-Amzn-Errortype", "ResourceNotFoundException")
			w.WriteHeader(http.StatusNotFound)
		default:
			_, _ = fmt.Fprint(w, `{"Functions":[]}`) // the provider reports a lost reply
		}
	}))
	t.Cleanup(server.Close)
	link.url = server.URL
	return link
}
