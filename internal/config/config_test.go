package config_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/oci/imageref"
	"github.com/restock/restock/internal/oci/tags"
	. "github.com/restock/restock/internal/test/testbed"
)

// load saves a configuration beside the files in testdata, or beside others of those names.
func load(t *testing.T, text string, files ...string) (*config.Config, error) {
	dir := t.TempDir()
	OK(t, os.CopyFS(dir, os.DirFS("testdata")))
	for files = append(files, "restock.yaml", text); len(files) > 0; files = files[2:] {
		OK(t, os.WriteFile(filepath.Join(dir, files[0]), []byte(files[1]), 0o644))
	}
	return config.Load(filepath.Join(dir, "restock.yaml"))
}

func TestEveryKeyIsResolved(t *testing.T) {
	cfg := Must(config.Load("testdata/full.yaml"))(t)
	Equal(t, "the layer", cfg.Layers.ForName("reports"), config.LayerSpec{
		Name: "reports", Named: true, Key: "builds/package.zip", Regions: []string{"us-west-2"}, ShareWith: []string{"011122223333", "o-a1b2c3d4e5"},
		Settings: config.Settings{Description: "Café rendering", Runtimes: []string{"python3.13"}, Architectures: []string{"arm64"}}, NoRepair: true, Keep: 10,
	})
	Equal(t, "the default prefix", cfg.Layers.Prefix, "zips/")
	Equal(t, "the default of CompareETag", cfg.Layers.ForName("other").CompareETag, true)
	Equal(t, "the default of OnDestroy", cfg.Mirror.OnDestroy, "delete-replaceable")
	Equal(t, "the logins", cfg.Mirror.Credentials, map[string]string{"docker.io": "dockerhub-login"})
	Equal(t, "the repositories", cfg.Mirror.Repositories, []config.Repository{
		{Name: "mirror/docker.io/grafana/grafana", Source: "docker.io/grafana/grafana", Entries: []config.Entry{{Tags: []string{"9.0.5"}}, {Tags: []string{"9.1.0"}}}},
		{Name: "mirror/docker.io/library/busybox", Source: "docker.io/library/busybox", Entries: []config.Entry{{Tags: []string{"latest"}}}},
		{Name: "mirror/localhost-5000/a-b", Source: "localhost:5000/a--b", Entries: []config.Entry{{
			Tags: []string{"1.10"}, Selector: tags.Selector{Semver: ">=3.0", Newest: 3}, Platforms: []string{"linux/amd64"}, NoSignatures: true,
		}}},
	})
	Equal(t, "what is deployed", Must(config.Decode(cfg.Encode()))(t), cfg)
}

func TestItReadsTheSameHoweverItWasSavedOrTyped(t *testing.T) {
	clean := string(Must(os.ReadFile("testdata/full.yaml"))(t))
	want := Must(load(t, clean))(t)
	utf16 := func(s string) string {
		return Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s))(t)
	}
	for name, saved := range map[string]string{
		"BOM and CRLF":       "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":             utf16(clean),
		"document markers":   "# a comment\n---\n# alone\n---\n" + clean + "---\n",
		"one value for list": regexp.MustCompile(`\[([^,\]]*)\]`).ReplaceAllString(clean, "$1"),
		"unquoted numbers":   strings.NewReplacer(`"1.10"`, "1.10", `"011122223333"`, "011122223333").Replace(clean),
		"schemes":            strings.NewReplacer("- grafana", "- docker://grafana", "my-artifacts", "s3://my-artifacts/").Replace(clean),
		"other spellings":    strings.NewReplacer("false", "no", "delete", "Delete", "    - grafana", "    -\n    - grafana").Replace(clean),
		"anchors":            strings.NewReplacer("  defaults:", "  defaults: &d", "      keep:", "      <<: *d\n      keep:").Replace(clean),
	} {
		Equal(t, name, Must(load(t, saved))(t), want)
	}
	list := utf16("# from the chart\r\n\r\n  docker://grafana/grafana:9.1.0  # pinned\r\n- \"busybox\"")
	Equal(t, "a list as typed", Must(load(t, clean, "images.txt", list))(t), want)
	Equal(t, "empty sections", Must(load(t, "layers:\n  named:\nmirror:\n  images:\n"))(t), Must(load(t, ""))(t))
}

func TestAMistakeNamesItsFileLineKeyValueAndFix(t *testing.T) {
	policy := func(selection string) []string {
		return []string{"policy.json", `{"rules": [{"rulePriority": 7, "selection": ` + selection + `}]}`}
	}
	for _, c := range []struct {
		yaml, want string
		files      []string
	}{
		{yaml: "mirror:\n  onDestroy: destroy", want: `restock.yaml:2: mirror.onDestroy: "destroy" is not allowed; use delete-replaceable or delete or retain`},
		{yaml: "layers:\n  named:\n    a:\n      runtime: x", want: `:4: layers.named.a.runtime: "runtime" is not a key here; did you mean "runtimes"?`},
		{yaml: "mirrors: {}", want: `did you mean "mirror"?`},
		{yaml: "mirror: {kmsKey: a}", want: `"kmsKey" is not a key here; it belongs under mirror.repositories`},
		{yaml: "mirror: {tags: a}", want: "it belongs under mirror.repositories or in an entry of mirror.images"},
		{yaml: "layers: {name: a}", want: `did you mean "named"? If not, it belongs at the top level`},
		{yaml: "colour: red", want: `"colour" is not a key here; the keys are name, architecture, layers, mirror`},
		{yaml: "name: a\nname: b", want: ":2: name: is set twice; keep this one or the one on line 1"},
		{yaml: "name: My_Stack", want: `:1: name: "My_Stack" cannot be part of a bucket's name; use up to 24`},
		{yaml: "name: aws-things", want: "reserves"},
		{yaml: "layers:\n\tprefix: a", want: ":2: not valid YAML (found character that cannot start any token); indent with spaces"},
		{yaml: "name: a\n---\nname: b", want: ":3: a second YAML document"},
		{yaml: "```yaml\nname: a\n```", want: ":1: not valid YAML (found character that cannot start any token); remove or quote what starts with `"},
		{yaml: "layers: [a]", want: ":1: layers: a list where keys are expected"},
		{yaml: "layers:\n  defaults:\n    shareWith:\n    - '111122223333'\n    - '*'", want: `:5: layers.defaults.shareWith[1]: "*" is neither an account nor`},
		{yaml: "layers: {defaults: {architectures: amd64}}", want: `"amd64" is not a Lambda architecture; use arm64 or x86_64`},
		{yaml: "layers: {defaults: {runtimes: python313}}", want: `"python313" is not a Lambda runtime`},
		{yaml: "layers: {defaults: {keep: 0}}", want: `"0" is too low`},
		{yaml: "layers: {defaults: {key: a.zip}}", want: "cannot be every layer's zip"},
		{yaml: "layers: {prefix: '*'}", want: "is not a plain key"},
		{yaml: "layers: {named: {a.b: {}}}", want: `"a.b" is not a layer name`},
		{yaml: "layers: {named: {a: {key: x.zip}, b: {key: x.zip}}}", want: `is already the zip of the layer "a"`},
		{yaml: "mirror: {schedule: rate(1 hours)}", want: "write rate(1 hour)"},
		{yaml: "mirror: {schedule: '0 3 * * *'}", want: "cron with six fields"},
		{yaml: "mirror: {schedule: cron(0 3 * * * *)}", want: "exactly one of"},
		{yaml: "mirror: {schedule: 'cron(0 24 * * ? *)'}", want: "use 0 to 23"},
		{yaml: "mirror:\n  images:\n  - a\n  - Grafana/x", want: `:4: mirror.images[1]: "Grafana/x" is not an image name`},
		{yaml: "mirror:\n  images:\n  - grafana/grafana: 9", want: "remove the space after the colon"},
		{yaml: "mirror: {images: {source: a, match: 'a)|(b'}}", want: "is not a regular expression"},
		{yaml: "mirror: {images: {source: a, semver: newest}}", want: "is not a version range"},
		{yaml: "mirror: {images: {source: a, platforms: arm64}}", want: "write it like linux/amd64"},
		{yaml: "mirror:\n  images:\n  - {source: a, target: xy}\n  - {source: b, target: xy}", want: `:4: mirror.images[1].target: "xy" would be fed by both docker.io/library/a and docker.io/library/b`},
		{yaml: "mirror: {images: {source: 'a@sha256:" + strings.Repeat("0", 64) + "', newest: 1}}", want: "is pinned by digest"},
		{yaml: "mirror: {lists: nope.txt}", want: `"nope.txt" does not exist`},
		{yaml: "mirror: {lists: images.txt}", files: []string{"images.txt", "a\n\nb c\n"}, want: `images.txt:3: mirror.lists[0]: "b c" is not an image name`},
		{yaml: "mirror: {lifecyclePolicy: policy.json}", files: policy(`{"tagStatus": "any"}`), want: "(priority 7) that can expire any image"},
		{yaml: "mirror: {lifecyclePolicy: policy.json, images: 'a:v1'}", files: policy(`{"tagStatus": "tagged", "tagPatternList": ["v*"]}`), want: "would expire mirror/docker.io/library/a:v1"},
		{yaml: "mirror: {lifecyclePolicy: policy.json}", files: policy(`{"tagStatus": "tagged.", "tagPrefixList": ["was-"]}`), want: `whose tagStatus is "tagged."; use`},
		{yaml: "mirror: {lifecyclePolicy: policy.json}", files: policy(`{"tagPrefixList": ["was-"]}`), want: `whose tagStatus is ""; use`},
		{yaml: "mirror: {lifecyclePolicy: policy.json}", files: policy("\n" + `{"tagPrefixList": "was-"}`), want: "selection.tagPrefixList cannot be this string"},
		{yaml: "mirror: {lifecyclePolicy: policy.json}", files: policy("\n7"), want: "policy.json:2: mirror.lifecyclePolicy: is not a lifecycle policy"},
		{yaml: "name: \"\\e[2J\\n\"", want: `"\x1b[2J"`},
		{yaml: "a: &a [*a]", want: "levels deep"},
		{yaml: strings.Repeat("#", 5<<20), want: "larger than the limit of 4 MiB"},
	} {
		_, err := load(t, c.yaml, c.files...)
		Contains(t, err, c.want)
	}
}

func TestALoginIsNeverRepeatedInAnError(t *testing.T) {
	for _, value := range []string{
		"credentials: {docker.io: me:hunter2}", "credentials: {docker.io: dckr_pat_hunter2}", "credentials: {docker.io: {password: hunter2}}",
		"images: 'https://me:hunter2@example.com/a'", "images: 'me:hunter2@example.com/a'",
	} {
		_, err := load(t, "mirror: {"+value+"}")
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", value, err)
		}
	}
}

func TestKeysMapToLayers(t *testing.T) {
	layers := Config(t, "layers: {named: {reports: {key: layers/package.bin}}}").Layers
	for key, want := range map[string]string{
		"layers/team/a.zip": "team-a", "layers/My v1.2+x.ZIP": "My-v1-2-x", "layers/café.zip": "caf-", "layers/cafe\u0301.zip": "caf-",
		"layers/package.bin": "reports", "layers/readme.md": "", "other/a.zip": "", "layers/.zip": "", "layers/a/.zip": "",
	} {
		spec, _ := layers.ForKey(key)
		Equal(t, key, spec.Name, want)
	}
}

func TestMirroredNamesMapBack(t *testing.T) {
	mirror := Config(t, "mirror: {registry: 'ours:5000', images: [{source: quay.io/a/b, target: custom/b}, 111122223333.dkr.ecr.eu-west-1.amazonaws.com/custom/b]}").Mirror
	mirror.Account = "123456789012"
	const ecr = "123456789012.dkr.ecr.us-east-1.amazonaws.com/"
	for in, want := range map[string]string{
		ecr + "custom/b:1":                                        "quay.io/a/b:1",
		ecr + "mirror/docker.io/library/redis:7":                  "docker.io/library/redis:7",
		"ours:5000/mirror/localhost-5000/a:1":                     "localhost:5000/a:1",
		"ours:5000/custom/b:1":                                    "quay.io/a/b:1",
		"theirs.io/custom/b:1":                                    "theirs.io/custom/b:1",
		ecr + "mirror/app:1":                                      ecr + "mirror/app:1",
		"111122223333.dkr.ecr.eu-west-1.amazonaws.com/custom/b:1": "111122223333.dkr.ecr.eu-west-1.amazonaws.com/custom/b:1",
	} {
		Equal(t, in, mirror.Upstream(Must(imageref.Parse(in))(t)).String(), want)
	}
}

func TestPeriod(t *testing.T) {
	for expr, want := range map[string]time.Duration{"rate(6 hours)": 6 * time.Hour, "cron(0 3 * * ? *)": 24 * time.Hour, "cron(0/5 * * * ? *)": time.Hour, "cron(0 3 ? * MON *)": 0} {
		got, _ := config.Period(expr)
		Equal(t, expr, got, want)
	}
}

func fitsSchema(t *testing.T, text string) error {
	var schema jsonschema.Schema
	var doc any
	OK(t, json.Unmarshal(Must(config.Schema())(t), &schema))
	OK(t, yaml.Unmarshal([]byte(text), &doc))
	return Must(schema.Resolve(nil))(t).Validate(doc)
}

func TestTheSchemaRefusesMistakes(t *testing.T) {
	for _, text := range []string{"mirrors: {}", "mirror: {onDestroy: destroy}", "mirror: {images: [{tags: [a]}]}", "layers: {defaults: {key: a}}"} {
		if fitsSchema(t, text) == nil {
			t.Errorf("the schema accepts %s", text)
		}
	}
}

// In the manual, a block marked yaml is a restock.yaml. Other YAML is marked yml.
func TestEveryExampleLoadsAndFitsTheSchema(t *testing.T) {
	examples := map[string]string{}
	for _, path := range []string{"../../restock.yaml", "../service/starter.yaml", "testdata/full.yaml"} {
		examples[path] = string(Must(os.ReadFile(path))(t))
	}
	for _, path := range append(Must(filepath.Glob("../../docs/*.md"))(t), "../../README.md") {
		for i, m := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(Must(os.ReadFile(path))(t), -1) {
			// The tutorial starts each file with its name, and has a chart too.
			if !strings.HasPrefix(string(m[1]), "# chart/") {
				examples[fmt.Sprint(path, " example ", i+1)] = string(m[1])
			}
		}
	}
	if len(examples) < 8 {
		t.Fatalf("only %d examples were found", len(examples))
	}
	for name, text := range examples {
		if _, err := load(t, text); err != nil || fitsSchema(t, text) != nil {
			t.Errorf("%s: %v, %v", name, err, fitsSchema(t, text))
		}
	}
}
