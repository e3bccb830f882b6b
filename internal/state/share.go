package state

import "slices"

// Share is who may read a region's pointer from another account.
type Share struct {
	// Readers are accounts and organizations. While Sharing is set they are those who may have access.
	Readers []string `json:"readers,omitempty"`
	Sharing bool     `json:"sharing,omitempty"`
	// EverShared keeps the sweep looking for a write that landed late.
	EverShared bool `json:"everShared,omitempty"`
}

// Shared reports whether there may be access that restock has to end one day.
func (s *Share) Shared() bool { return s.Sharing || len(s.Readers) > 0 }

// BeginShare adds to who may have access. It must be saved first, so that a
// crash cannot leave access that nobody ends.
func (s *Share) BeginShare(readers []string) {
	s.Readers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Readers, readers))))
	s.Sharing = true
	s.EverShared = true
}

// FinishShare notes that exactly these have access.
func (s *Share) FinishShare(readers []string) {
	s.Readers = readers
	s.Sharing = false
}

// InvalidateShare has the share written again.
func (s *Share) InvalidateShare() { s.Sharing = true }

// NoteNewParameter is for a parameter that has just been created, and so has no policy.
func (s *Share) NoteNewParameter() {
	s.Sharing = s.Shared()
	s.EverShared = s.Shared()
}

// SharedIn returns the regions in which the pointer may be shared, sorted.
func (l *Layer) SharedIn() []string {
	var regions []string
	for region, at := range l.Regions {
		if at.Shared() {
			regions = append(regions, region)
		}
	}
	slices.Sort(regions)
	return regions
}

func (l *Layer) laterFormats() []format {
	return []format{
		{needed: len(l.SharedIn()) > 0, migrate: onlyAddsFields},
		{needed: l.hasForeign(), migrate: onlyAddsFields},
	}
}
