package cli

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/layer/versions"
	"github.com/restock/restock/internal/sandbox"
	"github.com/restock/restock/internal/sandbox/cloud"
	"github.com/restock/restock/internal/sandbox/sample"
	"github.com/restock/restock/internal/test/testbed"
)

var update = flag.Bool("update", false, "rewrite testdata/*/*.golden, and the sections of scripts that cmp finds different")

func TestMain(m *testing.M) {
	// Scripts mostly wait, on the real clock, so more of them can run than there are cores.
	sample.Must(0, flag.Set("test.parallel", strconv.Itoa(max(6, runtime.GOMAXPROCS(0)))))
	testscript.Main(m, map[string]func(){"restock": func() {
		os.Exit(Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}})
}

// script is the world of one test script.
type script struct {
	*testbed.World
	up, other *testbed.Registry
	key       *testbed.Key
}

func scriptOf(ts *testscript.TestScript) script { return ts.Value("script").(script) }

// TestScripts runs testdata/*.txtar. $UP is an upstream registry and $OTHER another one.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			w := testbed.New(env.T().(testing.TB))
			s := script{w, w.Upstream(false), w.Upstream(false), testbed.NewKey(w.T)}
			env.Values["script"] = s
			env.Vars = append(env.Vars, w.Environ(sandbox.User)...)
			env.Vars = append(env.Vars, "AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null", "XDG_CACHE_HOME="+env.WorkDir, "HOME="+env.WorkDir,
				"GORACE=atexit_sleep_ms=0", "UP="+s.up.Host, "OTHER="+s.other.Host, "ECR="+w.Host)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits,
			"anew": func(ts *testscript.TestScript, neg bool, args []string) { // anew is exits, with a new home folder
				home, err := os.MkdirTemp(ts.Getenv("WORK"), "home")
				ts.Check(err)
				ts.Setenv("HOME", home)
				ts.Setenv("XDG_CACHE_HOME", home)
				exits(ts, neg, args)
			},
			"expand": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o644))
			},
			"deploy": func(ts *testscript.TestScript, _ bool, args []string) {
				cfg, err := config.Load(ts.MkAbs(args[0]))
				ts.Check(err)
				ts.Check(scriptOf(ts).Stack.Deploy(t.Context(), cfg))
				scriptOf(ts).Settle()
			},
			"destroy": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Check(scriptOf(ts).Stack.Destroy(t.Context()))
			},
			"unpush": func(ts *testscript.TestScript, _ bool, args []string) { // unpush REF deletes it upstream
				scriptOf(ts).up.Delete(args[0])
			},
			"zip": func(ts *testscript.TestScript, _ bool, args []string) { // zip FILE ENTRY CONTENT
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), sample.Zip(sample.File{Name: unescape(args[1]), Body: args[2]}), 0o644))
			},
			"upload": func(ts *testscript.TestScript, _ bool, args []string) {
				scriptOf(ts).Upload(unescape(args[0]), []byte(ts.ReadFile(args[1])))
			},
			"byhand": func(ts *testscript.TestScript, _ bool, args []string) { // byhand REGION LAYER FILE publishes as someone else
				scriptOf(ts).PublishByHand(args[0], args[1], []byte(ts.ReadFile(args[2])))
			},
			"unpublish": func(ts *testscript.TestScript, _ bool, args []string) { // unpublish REGION LAYER NUMBER deletes a version
				number, err := strconv.ParseInt(args[2], 10, 64)
				ts.Check(err)
				ts.Check(versions.Delete(t.Context(), scriptOf(ts).Lambda(args[0]), args[1], number))
			},
			"record": func(ts *testscript.TestScript, _ bool, args []string) { // record KEY CONTENT
				work := scriptOf(ts).Work()
				_, err := work.Client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &work.Name, Key: &args[0], Body: strings.NewReader(args[1])})
				ts.Check(err)
			},
			"push": func(ts *testscript.TestScript, _ bool, args []string) { // push REF NAME sets $NAME to its digest
				ts.Setenv(args[1], scriptOf(ts).up.Push(args[0], sample.Release(args[1])))
			},
			"key": func(ts *testscript.TestScript, _ bool, args []string) { // key FILE saves the key that sign uses
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(scriptOf(ts).key.PEM()), 0o644))
			},
			"sign": func(ts *testscript.TestScript, _ bool, args []string) { // sign PATH@DIGEST
				scriptOf(ts).up.SignTag(args[0], scriptOf(ts).key)
			},
			"function": func(ts *testscript.TestScript, _ bool, args []string) { // function REGION NAME RUNTIME LAYER...
				scriptOf(ts).CreateFunction(args[0], args[1], args[2], args[3:]...)
			},
			"alias": func(ts *testscript.TestScript, _ bool, args []string) { // alias REGION FUNCTION NAME, of a new version
				s := scriptOf(ts)
				s.CreateAlias(args[0], args[1], args[2], s.PublishFunction(args[0], args[1]), nil)
			},
			"denyuser": func(ts *testscript.TestScript, _ bool, args []string) {
				scriptOf(ts).Authorize(func(c cloud.Call) bool { return c.Principal != sandbox.User || c.Operation != args[0] })
			},
			"deny": func(ts *testscript.TestScript, _ bool, args []string) {
				scriptOf(ts).Authorize(func(c cloud.Call) bool { return c.Operation != args[0] })
			},
		},
	})
}

func unescape(s string) string { return strings.NewReplacer(`\e`, "\x1b", `\n`, "\n").Replace(s) }

// exits runs a command that must end with a given code, and print no control characters.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := "0"
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		got = strings.TrimPrefix(err.Error(), "exit status ")
	}
	if got != args[0] {
		ts.Fatalf("the exit code is %s, want %s", got, args[0])
	}
	if strings.Contains(ts.ReadFile("stdout")+ts.ReadFile("stderr"), "\x1b") {
		ts.Fatalf("an escape reached the terminal")
	}
	checkSuggestions(ts, args)
}

// actsOnATarget matches the suggested commands that read or change a deployment or a mirror.
var actsOnATarget = regexp.MustCompile("`restock (?:block|mirror|plan|prune|publish|resume|retire|rollback|rollout|status)[^`]*`")

// checkSuggestions fails if one of them lacks a flag that chose the command's target.
func checkSuggestions(ts *testscript.TestScript, args []string) {
	for _, suggested := range actsOnATarget.FindAllString(ts.ReadFile("stdout")+ts.ReadFile("stderr"), -1) {
		for _, flag := range []string{"--config", "--to", "--state"} {
			if slices.Contains(args, flag) && !strings.Contains(suggested, flag+" ") && !strings.HasSuffix(suggested, "--help`") {
				ts.Fatalf("%s lacks %s", suggested, flag)
			}
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	run := func(args ...string) string {
		var out strings.Builder
		testbed.Equal(t, fmt.Sprint("the exit code of ", args), Run(t.Context(), args, nil, &out, io.Discard), 0)
		return out.String()
	}
	commands := regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(run("--help"), -1)
	if len(commands) < 17 {
		t.Fatalf("found only %v", commands)
	}
	for _, m := range commands {
		if m[1] != "help" {
			help := run(m[1], "--help")
			testbed.Contains(t, help, "Examples:", "restock "+m[1])
			testbed.Equal(t, "a line too long for the terminal", regexp.MustCompile(`.{101,}`).FindString(help), "")
		}
	}
}
