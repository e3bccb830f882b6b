package zipcheck

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/restock/restock/internal/base/text"
)

// minRoom is what a layer should leave of MaxUnzipped, which it shares with the function and its other layers.
const minRoom = 10 << 20

// checkSize refuses a zip that unpacks to more than Lambda takes.
// It trusts the declared sizes: archive/zip refuses to unpack more.
// Lambda unpacks junk too.
func (a archiveReader) checkSize() {
	parts := map[string]int64{}
	for _, e := range slices.Concat(a.entries, a.junk) {
		size := int64(min(e.file.UncompressedSize64, 1<<40))
		a.Unzipped += size
		parts[packageOf(e.path)] += size
	}
	const fix = "remove some, or use a container image"
	switch room := MaxUnzipped - a.Unzipped; {
	case room < 0:
		a.add(Refused, codeTooLarge, "",
			fmt.Sprintf("it unzips to %s (%d bytes) and Lambda's limit is %s; the largest parts are %s",
				text.Size(a.Unzipped), a.Unzipped, text.Size(MaxUnzipped), largest(parts)), fix)
	case room < minRoom:
		a.add(Warning, codeLittleRoom, "",
			fmt.Sprintf("it leaves %s of Lambda's %s for a function and its other layers; the largest parts are %s",
				text.Size(room), text.Size(MaxUnzipped), largest(parts)), fix)
	}
}

func largest(parts map[string]int64) string {
	names := slices.SortedFunc(maps.Keys(parts), func(a, b string) int {
		return cmp.Or(cmp.Compare(parts[b], parts[a]), cmp.Compare(a, b))
	})
	var described []string
	for _, name := range names[:min(len(names), 5)] {
		described = append(described, fmt.Sprintf("%q (%s)", name, text.Size(parts[name])))
	}
	return strings.Join(described, ", ")
}
