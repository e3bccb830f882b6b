package scan

import (
	"maps"
	"slices"
	"strings"

	"github.com/restock/restock/internal/oci/imageref"
)

// Listing is the images in some input, each once.
type Listing struct {
	Images   []Image `json:"images"` // sorted by name
	Doubtful []Hit   `json:"doubtful"`
}

// Image is an image under its upstream name, and every mention of it.
type Image struct {
	Ref   imageref.Ref `json:"-"`
	Name  string       `json:"image"`
	Found []Hit        `json:"found"`
	// Repository, if set, is the copy that the mentions name. Collate leaves it empty.
	Repository string `json:"-"`
}

// Empty reports whether the input had neither an object nor an image.
func (r Result) Empty() bool {
	return r.Objects == 0 && !slices.ContainsFunc(r.Hits, func(hit Hit) bool { return hit.Doubt == "" })
}

// Doubtful returns the hits that may not be images, each text once.
func (r Result) Doubtful() []Hit {
	doubtful := []Hit{}
	seen := map[string]bool{}
	for _, hit := range r.Hits {
		if hit.Doubt != "" && !seen[hit.Text] {
			seen[hit.Text] = true
			doubtful = append(doubtful, hit)
		}
	}
	return doubtful
}

// Collate groups the hits by image. Upstream gives the source of a reference into a mirror.
func (r Result) Collate(upstream func(imageref.Ref) imageref.Ref) Listing {
	byName := map[string]Image{}
	for _, hit := range r.Hits {
		if hit.Doubt == "" {
			ref := upstream(hit.Ref).OrLatest()
			name := ref.String()
			byName[name] = Image{Ref: ref, Name: name, Found: append(byName[name].Found, hit)}
		}
	}
	images := []Image{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		images = append(images, byName[name])
	}
	// A doubt about an image that is listed anyway needs no review.
	doubtful := slices.DeleteFunc(r.Doubtful(), func(hit Hit) bool {
		_, listed := byName[hit.Ref.OrLatest().String()]
		return listed
	})
	return Listing{Images: images, Doubtful: doubtful}
}

// Rename is an entry of kustomize's images block.
type Rename struct {
	Name    string `json:"name"`
	NewName string `json:"newName"`
}

// Renames points each image at the HOST/PATH that target gives for a mention. Names are as
// they are written, which is what kustomize matches.
func (l Listing) Renames(target func(imageref.Ref) string) []Rename {
	newNames := map[string]string{}
	for _, image := range l.Images {
		for _, hit := range image.Found {
			newName := target(hit.Ref)
			written := strings.TrimSuffix(hit.Text, hit.Ref.Version())
			if written != newName {
				newNames[written] = newName
			}
		}
	}
	renames := []Rename{}
	for _, name := range slices.Sorted(maps.Keys(newNames)) {
		renames = append(renames, Rename{Name: name, NewName: newNames[name]})
	}
	return renames
}
