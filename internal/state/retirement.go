package state

import (
	"slices"
	"time"
)

// Retirement marks a layer that has been ended.
type Retirement struct {
	At time.Time `json:"at"`
	// Cleared lists the regions whose pointer is gone.
	Cleared []string `json:"cleared,omitempty"`
	// Done is set once all that could be deleted has been.
	Done bool `json:"done,omitempty"`
}

// Retire leaves the layer with no current release, and takes the stored zip as
// dealt with. A repeat only starts the deleting again.
func (l *Layer) Retire(key, etag string) {
	if l.Retired != nil {
		l.Retired.Done = false
		return
	}
	l.Retired = &Retirement{At: Now()}
	l.markRolledBack()
	l.Current = 0
	l.Held = false
	l.Reason = ""
	l.Abandoned = 0
	l.ClearFailure()
	if key == "" {
		key = l.Key
	}
	l.MarkChecked(key, etag)
	l.History.Add("retired")
}

// ForgetPointer notes that the layer's parameter in a region is gone.
func (l *Layer) ForgetPointer(region string) {
	l.InvalidatePointer(region)
	if l.Retired != nil && !slices.Contains(l.Retired.Cleared, region) {
		l.Retired.Cleared = append(l.Retired.Cleared, region)
	}
}

// MayHavePointer reports whether restock may have left a parameter in a region.
func (l *Layer) MayHavePointer(region string) bool {
	cleared := l.Retired != nil && slices.Contains(l.Retired.Cleared, region)
	return l.Regions[region] != nil && !cleared
}

// FinishRetiring notes that nothing is left to delete.
func (l *Layer) FinishRetiring() {
	l.Retired.Done = true
	l.Staged = nil
}
