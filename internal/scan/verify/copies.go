package verify

import (
	"cmp"
	"slices"

	"github.com/restock/restock/internal/scan"
)

// ByCopy splits each image by the repository that its mentions lead to, since a source may be mirrored into several.
func (m Mirror) ByCopy(images []scan.Image) []scan.Image {
	var split []scan.Image
	for _, image := range images {
		first := len(split)
		var targets []string
		for _, hit := range image.Found {
			named := m.Config.NamedCopy(hit.Ref, image.Ref)
			target, _ := m.Config.Within(named).Target(image.Ref)
			if !slices.Contains(targets, target) {
				targets, split = append(targets, target), append(split, scan.Image{Ref: image.Ref, Name: image.Name})
			}
			part := &split[first+slices.Index(targets, target)]
			part.Found, part.Repository = append(part.Found, hit), cmp.Or(part.Repository, named)
		}
	}
	return split
}

// Within returns the mirror without the other copies of a repository's source.
func (m Mirror) Within(repository string) Mirror {
	m.Config = m.Config.Within(repository)
	return m
}
