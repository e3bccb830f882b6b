package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/restock/restock/internal/test/testbed"
)

var update = flag.Bool("update", false, "rewrite the outputs in docs/tutorial.md")

const (
	tutorialPath = "../../../docs/tutorial.md"
	// samplesPort is the page's. A run takes a free one in its place.
	samplesPort = "15000"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// prompted is a command, with the lines that continue it.
	prompted = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n`)
	// varying is all that may differ from the page. The first group of each is kept.
	varying = []*regexp.Regexp{
		regexp.MustCompile(`((?:up at http://|mirrored in |image: )127\.0\.0\.1:)\d+`), // the sandbox's port
		regexp.MustCompile(`( )(?:just now|\d+ ?[a-z]+ ago) *`),
		regexp.MustCompile(`(greeting +ok +)[0-9a-f]{12}`), // an ETag, since a zip holds times
		regexp.MustCompile(`(unzipped, )\d+ B -> \d+ B`),   // each zip program packs in its own way
	}
)

func masked(output string) string {
	for _, pattern := range varying {
		output = pattern.ReplaceAllString(output, "$1*")
	}
	return output
}

// A tutorialStep is a command, and where the page has its output.
type tutorialStep struct {
	command  string
	from, to int
}

// readTutorial takes commands from console blocks. A yaml block is a file to save, named by its first line.
func readTutorial(t *testing.T, page string) []tutorialStep {
	var steps []tutorialStep
	for _, block := range fencedBlock.FindAllStringSubmatchIndex(page, -1) {
		language, start, end := page[block[2]:block[3]], block[4], block[5]
		body := page[start:end]
		switch {
		case language == "yaml" && strings.HasPrefix(body, "# "):
			name, _, _ := strings.Cut(body[len("# "):], "\n")
			steps = append(steps, tutorialStep{fmt.Sprintf("cat >%s <<'EOF'\n%sEOF", name, body), end, end})
		case language == "console" && strings.HasPrefix(body, "$ "):
			for i, m := range prompted.FindAllStringSubmatchIndex(body, -1) {
				if i > 0 {
					steps[len(steps)-1].to = start + m[0]
				}
				steps = append(steps, tutorialStep{body[m[2]:m[3]], start + m[1], end})
			}
		default:
			t.Fatalf("the tutorial has a block that is neither commands nor a named file:\n%s", body)
		}
	}
	if len(steps) == 0 {
		t.Fatal("the tutorial has no commands")
	}
	return steps
}

// runInOneShell returns what each step printed, on either stream. Only one that `echo $?` follows may fail.
func runInOneShell(t *testing.T, sh *shell, steps []tutorialStep) []string {
	const separator = "\x1e"
	var script strings.Builder
	for i, step := range steps {
		script.WriteString(step.command + "\n")
		if i+1 < len(steps) && steps[i+1].command == "echo $?" {
			script.WriteString("code=$?; printf " + separator + "; (exit $code)\n")
		} else {
			script.WriteString(`code=$?; [ $code = 0 ] || echo "[exit $code]"; printf ` + separator + "\n")
		}
	}
	_, port, _ := strings.Cut(ReserveAddress(t), ":")
	var output Buffer
	t.Cleanup(func() {
		if done := strings.Count(output.String(), separator); done < len(steps) {
			t.Logf("%s\nstuck at: %s", output.String(), steps[done].command)
		}
	})
	sh.start(&output, "", "bash", "-c", strings.ReplaceAll(script.String(), samplesPort, port))
	Eventually(t, "the tutorial's end", func() bool { return strings.Count(output.String(), separator) == len(steps) })
	onPage := strings.NewReplacer("127.0.0.1:"+port, "127.0.0.1:"+samplesPort, "127.0.0.1-"+port, "127.0.0.1-"+samplesPort)
	return strings.Split(onPage.Replace(output.String()), separator)
}

func followTutorial(t *testing.T, sh *shell) {
	page := string(Must(os.ReadFile(tutorialPath))(t))
	steps := readTutorial(t, page)
	outputs := runInOneShell(t, sh, steps)
	updated := page
	for i, step := range slices.Backward(steps) {
		got, want := outputs[i], page[step.from:step.to]
		switch {
		case masked(got) == masked(want):
		case *update && !strings.Contains(got, "[exit "):
			updated = updated[:step.from] + got + updated[step.to:]
		default:
			t.Errorf("$ %s\nprinted:\n%s\nbut the tutorial has (-update rewrites it):\n%s", step.command, got, want)
		}
	}
	if updated != page && !t.Failed() {
		OK(t, os.WriteFile(tutorialPath, []byte(updated), 0o644))
	}
}

// `make test` has no zip, helm or AWS CLI, so a stand-in plays them. `make test-real` uses the real ones.
func TestTheTutorial(t *testing.T) {
	tools := t.TempDir()
	standIn := filepath.Join(tools, "standin")
	(&shell{t, ".", isolated()}).run("go", "build", "-o", standIn, "./testdata/standin")
	for _, name := range []string{"zip", "helm", "aws"} {
		OK(t, os.Symlink(standIn, filepath.Join(tools, name)))
	}
	followTutorial(t, newShell(t, "TMPDIR="+t.TempDir()).withPath(tools, filepath.Dir(Must(restockBinary())(t))))
}
