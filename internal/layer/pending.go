package layer

import (
	"slices"

	"github.com/restock/restock/internal/config"
	"github.com/restock/restock/internal/problem"
)

// Pending has the settings that are configured, and that the current version was not published with.
type Pending struct {
	// Settings are their keys in the configuration.
	Settings []string `json:"settings"`
	// Command publishes them.
	Command problem.Command `json:"command"`
}

// pendingSettings returns nil if the current version has the configured settings.
func pendingSettings(published config.Settings, spec config.LayerSpec) *Pending {
	var keys []string
	add := func(key string, same bool) {
		if !same {
			keys = append(keys, key)
		}
	}
	add("description", published.Description == spec.Settings.Description)
	add("license", published.License == spec.Settings.License)
	add("runtimes", slices.Equal(published.Runtimes, spec.Settings.Runtimes))
	add("architectures", slices.Equal(published.Architectures, spec.Settings.Architectures))
	if keys == nil {
		return nil
	}
	return &Pending{Settings: keys, Command: problem.Run("publish --force", spec.Name)}
}
