package state

import (
	"maps"
	"slices"
)

// Settings are what restock has done to a repository for mirror.repositories.
// A change is recorded before it is made, so that whatever a crash leaves can be undone.
type Settings struct {
	// Tags are the keys that restock added or changed, sorted. It withdraws no others.
	Tags []string `json:"tags,omitempty"`
	// Replaced has the earlier value of each of those that the repository had already.
	Replaced map[string]string `json:"replaced,omitempty"`
	// Scan is set if scan on push was off until restock changed it, and ScanWasOn if it was on.
	Scan      bool `json:"scan,omitempty"`
	ScanWasOn bool `json:"scanWasOn,omitempty"`
	// Encryption says how the repository's differs from the configured one, if it does.
	Encryption string `json:"encryption,omitempty"`
}

// Equal reports whether two say the same.
func (s Settings) Equal(other Settings) bool {
	return slices.Equal(s.Tags, other.Tags) && maps.Equal(s.Replaced, other.Replaced) &&
		s.Scan == other.Scan && s.ScanWasOn == other.ScanWasOn && s.Encryption == other.Encryption
}

// SettingsByName has the Settings of each repository that has any.
type SettingsByName map[string]Settings

// Set records a repository's settings.
func (m *SettingsByName) Set(repository string, s Settings) {
	if s.Equal(Settings{}) {
		delete(*m, repository)
		return
	}
	if *m == nil {
		*m = SettingsByName{}
	}
	(*m)[repository] = s
}
