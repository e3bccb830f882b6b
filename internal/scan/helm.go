package scan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/base/yamldoc"
	"github.com/restock/restock/internal/oci/helm"
)

// This file runs helm for the releases of GitOps files.
// Their text reaches it only in a file, after the "=" of a flag, or after "--".

// maxReleaseDepth bounds how often a rendered chart may hold further releases.
const maxReleaseDepth = 4

// renderReleases adds the images of each release, or notes in it why that cannot be done.
func (r *Reader) renderReleases(ctx context.Context) error {
	next := 0
	for range maxReleaseDepth {
		for end := len(r.result.charts.wanted); next < end; next++ {
			err := r.renderRelease(ctx, r.result.charts.linked(r.result.charts.wanted[next]), r.Fetch)
			release := &r.result.charts.wanted[next]
			if release.rendered = err == nil; err != nil {
				release.obstacle = err.Error()
			}
		}
	}
	return ctx.Err()
}

// renderMirroredRanges renders each release with a range once more, from the mirror, which may have an older version than upstream.
func (r *Reader) renderMirroredRanges(ctx context.Context) error {
	for _, release := range r.result.charts.wanted {
		release = r.result.charts.linked(release)
		c, _ := release.from.chart() // a release that was rendered has a chart
		if r.FromMirror == nil || !release.rendered || !c.IsRange() {
			continue
		}
		if err := r.renderRelease(ctx, release, r.FromMirror); err != nil && !errors.Is(err, ErrChartMissing) {
			return fmt.Errorf("%s: %w", place(release.File, release.Line), err)
		}
	}
	return nil
}

func (r *Reader) renderRelease(ctx context.Context, release Release, fetch func(context.Context, Chart) ([]byte, error)) error {
	c, obstacle := release.from.chart()
	if obstacle = cmp.Or(release.obstacle, obstacle); obstacle != "" {
		return errors.New(obstacle)
	}
	archive, err := fetch(ctx, c)
	if err != nil {
		return err
	}
	out, err := r.template(ctx, archive, release.install)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s (%s, rendered)", release.File, release.Object)
	data, err := text.Read(bytes.NewReader(out), MaxInput)
	found, err := r.parse(name, data, err)
	if err != nil {
		return err
	}
	for _, entry := range release.install.overrides {
		for i := range found.Hits {
			override(&found.Hits[i], entry)
		}
	}
	found.charts.rendered = nil // another release of this chart may have other values
	r.result.take(found)
	return nil
}

var releaseName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,51}[a-z0-9])?$`)

func (r *Reader) template(ctx context.Context, archive []byte, in install) ([]byte, error) {
	values, err := valuesFile(in.values)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "restock-chart-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	for name, data := range map[string][]byte{"chart.tgz": archive, "values.yaml": values} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return nil, err
		}
	}
	if !releaseName.MatchString(in.name) { // a generator fills it in, or Flux shortens it
		in.name = "release"
	}
	if !releaseName.MatchString(in.namespace) {
		in.namespace = "default"
	}
	flags := []string{"--values=values.yaml", "--namespace=" + in.namespace}
	return runHelm(ctx, dir, "template", slices.Concat(flags, r.clusterFlags(), in.flags), in.name, "./chart.tgz")
}

// valuesFile returns values that are given as a mapping, or as its text.
func valuesFile(values *yaml.Node) ([]byte, error) {
	if values == nil || values.Kind == yaml.ScalarNode {
		return []byte(yamldoc.String(values)), nil
	}
	return yaml.Marshal(expanded(values))
}

// expanded returns a copy of n that needs no anchor from outside it. Scalars stay as they are written.
func expanded(n *yaml.Node) *yaml.Node {
	n = yamldoc.Resolve(n)
	out := &yaml.Node{Kind: n.Kind, Value: n.Value}
	switch n.Kind {
	case yaml.MappingNode:
		for key, value := range yamldoc.Pairs(n) {
			out.Content = append(out.Content, expanded(key), expanded(value))
		}
	case yaml.SequenceNode:
		for _, item := range n.Content {
			out.Content = append(out.Content, expanded(item))
		}
	default:
		out.Style = n.Style
		if n.Style != 0 || yamldoc.IsNull(n) { // helm gives a plain scalar its type
			out.Tag = n.Tag
		}
	}
	return out
}

// Pull has the user's helm download a chart's archive from where the file says that it is.
func Pull(ctx context.Context, c Chart, plainHTTP bool) ([]byte, error) {
	dir, err := os.MkdirTemp("", "restock-chart-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	flags, name := c.forHelm(plainHTTP)
	if _, err := runHelm(ctx, dir, "pull", flags, name); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil || len(files) != 1 {
		return nil, cmp.Or(err, errors.New("helm pull did not leave one archive"))
	}
	return readBytes(filepath.Join(dir, files[0].Name()))
}

// UpstreamVersion returns the version that the user's helm takes for a chart.
func UpstreamVersion(ctx context.Context, c Chart, plainHTTP bool) (string, error) {
	dir, err := os.MkdirTemp("", "restock-chart-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	flags, name := c.forHelm(plainHTTP)
	out, err := runHelm(ctx, dir, "show chart", flags, name)
	if err != nil {
		return "", err
	}
	var metadata struct{ Version string }
	err = yaml.Unmarshal(withoutLogLines(out), &metadata)
	return metadata.Version, err
}

func (c Chart) forHelm(plainHTTP bool) (flags []string, name string) {
	flags = []string{"--version=" + c.Version}
	if location, isHTTP := helm.ParseLocation(c.Ref.Repository()); isHTTP {
		return append(flags, "--repo="+location.Repository), location.Name
	}
	if plainHTTP {
		flags = append(flags, "--plain-http")
	}
	return flags, "oci://" + c.Ref.String()
}

// runHelm runs helm in a folder of ours, where no file of the user's can be taken for a chart.
func runHelm(ctx context.Context, dir, verb string, flags []string, operands ...string) ([]byte, error) {
	if !installed("helm") {
		return nil, errors.New("helm is not installed or not on PATH")
	}
	cmd := exec.CommandContext(ctx, "helm")
	cmd.Args, cmd.Dir = slices.Concat(cmd.Args, strings.Fields(verb), flags, []string{"--"}, operands), dir
	return output(cmd, "helm "+verb)
}

// output returns what a command prints, or an error with its complaint.
func output(cmd *exec.Cmd, shown string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		said := strings.Join(strings.Fields(text.Truncate(stderr.String(), 2000)), " ")
		return nil, fmt.Errorf("%s failed (%w): %s", shown, err, said)
	}
	return out, nil
}
