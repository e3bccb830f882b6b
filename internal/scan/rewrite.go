package scan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
	"github.com/restock/restock/internal/oci/imageref"
)

// Mirror is where Rewrite points images.
type Mirror struct {
	Host string
	// Upstream gives the source of a reference into a mirror, and any other as it is.
	Upstream func(imageref.Ref) imageref.Ref
	// Target gives the repository on Host for a reference as it is written, and whether the configuration selects the image.
	Target func(imageref.Ref) (name string, selected bool)
	// Own, if set, tells an image that is nobody's copy, and so is only where it is.
	Own func(imageref.Ref) bool
	// ChartTarget gives a chart's repository on Host.
	ChartTarget func(imageref.Ref) string
	// ChartNames has the configured charts of each HTTP repository, by its URL.
	ChartNames map[string][]string
}

// Rewrite points images at their repositories in the mirror: those that are not
// in doubt, and doubtful ones that are certain elsewhere or configured. All
// other bytes stay as they are: comments, quoting, line ends and encoding.
// The hits that it left alone are those in the result that have a doubt.
// It points the sources of charts at the mirror too. Whatever is known to stay upstream is in the result's Unchecked.
func Rewrite(file string, raw []byte, m Mirror) ([]byte, Result, error) {
	rewritten, found, err := m.rewriteImages(file, raw)
	if err != nil || len(found.charts.wanted)+len(found.charts.sources) == 0 {
		return rewritten, found, err
	}
	rewritten, left, err := m.rewriteCharts(file, rewritten)
	found.Unchecked = append(found.Unchecked, left...)
	return rewritten, found, err
}

func (m Mirror) rewriteImages(file string, raw []byte) ([]byte, Result, error) {
	found, err := scanRaw(file, raw, "")
	if err != nil {
		return nil, Result{}, err
	}
	if err := found.rewritable(); err != nil {
		return nil, Result{}, err
	}
	source, err := decodeLosslessly(raw)
	if err != nil {
		return nil, Result{}, fmt.Errorf("%s: %w", file, err)
	}
	settled := m.resolveDoubts(found.Hits)
	for retried := false; ; retried = true {
		rewritten, err := text.EncodeLike(raw, m.edit(source, found.Hits))
		if err != nil {
			return nil, Result{}, fmt.Errorf("%s: %w", file, err)
		}
		failed := m.failures(file, rewritten, found)
		if len(failed) == 0 {
			return rewritten, found, nil
		}
		for _, i := range failed {
			hit := &found.Hits[i]
			if retried || !settled[i] && !hit.embedded {
				return nil, Result{}, fmt.Errorf("%s:%d: %q %s", file, hit.Line, hit.Text, notInPlace)
			}
			hit.Doubt = "it " + notInPlace
			if m.copyOf(hit.Ref) != hit.Ref {
				found.Unchecked = append(found.Unchecked, Unchecked{File: file, Line: hit.Line, What: hit.Text, Why: hit.Doubt})
			}
		}
	}
}

const notInPlace = "cannot be rewritten in place, since it is escaped, folded or shared; write it out plainly"

// resolveDoubts clears the doubt of each hit that is known to be an image, and returns their indexes.
func (m Mirror) resolveDoubts(hits []Hit) map[int]bool {
	certain := map[imageref.Ref]bool{}
	for _, hit := range hits {
		if hit.Doubt == "" {
			ref := m.Upstream(hit.Ref)
			certain[ref], certain[byDigest(ref)] = true, true
		}
	}
	settled := map[int]bool{}
	for i, hit := range hits {
		if hit.Doubt == "" || !hit.canRewrite || hit.Ref == (imageref.Ref{}) || !strings.ContainsAny(hit.Text, ":/") {
			continue
		}
		ref := m.Upstream(hit.Ref)
		_, selected := m.Target(hit.Ref)
		// With no tag here, one that is not mirrored may be added elsewhere.
		if certain[byDigest(ref)] || selected && ref.Version() != "" {
			hits[i].Doubt, settled[i] = "", true
		}
	}
	return settled
}

// byDigest drops the tag of a reference that has a digest, since only the digest is pulled.
func byDigest(ref imageref.Ref) imageref.Ref {
	if ref.Digest != "" {
		ref.Tag = ""
	}
	return ref
}

func (m Mirror) copyOf(ref imageref.Ref) imageref.Ref {
	if m.Own != nil && m.Own(ref) && m.Upstream(ref) == ref {
		return ref
	}
	name, _ := m.Target(ref)
	return imageref.Ref{Host: m.Host, Path: name, Tag: ref.Tag, Digest: ref.Digest}
}

func (m Mirror) edit(source []byte, hits []Hit) []byte {
	with := map[span]string{}
	for _, hit := range hits {
		if hit.Doubt != "" || hit.name.node == nil {
			continue
		}
		to := m.copyOf(hit.Ref)
		name := strings.TrimSuffix(to.Path, hit.tail)
		if hit.registry.node != nil {
			with[hit.registry], with[hit.name] = to.Host, name
		} else {
			with[hit.name] = to.Host + "/" + name
		}
	}
	return replace(source, with)
}

// replace returns source with new text for each span that can be located.
func replace(source []byte, with map[span]string) []byte {
	offsets := locate(source, slices.Collect(maps.Keys(with)))
	spans := slices.SortedFunc(maps.Keys(offsets), func(a, b span) int { return cmp.Compare(offsets[a], offsets[b]) })
	size := len(source)
	for _, s := range spans {
		size += len(with[s])
	}
	out, done := make([]byte, 0, size), 0
	for _, s := range spans {
		out = append(out, source[done:offsets[s]]...)
		out = append(out, with[s]...)
		done = offsets[s] + s.end - s.start
	}
	return append(out, source[done:]...)
}

// failures returns the indexes of the hits that did not become what was meant.
// Editing text is only safe if reading it again gives that.
func (m Mirror) failures(file string, rewritten []byte, before Result) []int {
	type place struct {
		path string
		line int
		ref  imageref.Ref
	}
	after, _ := scanRaw(file, rewritten, m.Host) // if it no longer reads, all have failed
	mentions := map[place]int{}
	for _, hit := range after.Hits {
		mentions[place{hit.Path, hit.Line, hit.Ref}]++
	}
	uses := map[span]int{}
	for _, hit := range before.Hits {
		if hit.Doubt == "" {
			uses[hit.name]++
			uses[hit.registry]++
		}
	}
	// An anchor that also stands for something else, such as a label, would change that too.
	isShared := func(s span) bool { return uses[s] <= before.aliases[s.node] }
	var failed []int
	for i, hit := range before.Hits {
		if hit.Doubt != "" {
			continue
		}
		want := place{hit.Path, hit.Line, m.copyOf(hit.Ref)}
		mentions[want]--
		if mentions[want] < 0 || isShared(hit.name) || isShared(hit.registry) {
			failed = append(failed, i)
		}
	}
	return failed
}

// decodeLosslessly decodes raw, and refuses what could not be written back as it came: the
// decoder puts U+FFFD in place of half a UTF-16 character.
func decodeLosslessly(raw []byte) ([]byte, error) {
	source, err := text.Decode(raw)
	if err != nil {
		return nil, err
	}
	again, err := text.EncodeLike(raw, source)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(again, raw) {
		return nil, errors.New("has broken UTF-16 characters, which rewriting would change; save it as UTF-8")
	}
	return source, nil
}

func scanRaw(file string, raw []byte, mirror string) (Result, error) {
	limit := int64(MaxInput)
	if mirror != "" {
		limit = int64(len(raw)) // rewriting has made it longer
	}
	data, err := text.Read(bytes.NewReader(raw), limit)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", file, err)
	}
	return scanText(file, data, mirror)
}
