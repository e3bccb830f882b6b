package layer

import (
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
	keys := published.Differences(spec.Settings)
	if len(keys) == 0 {
		return nil
	}
	return &Pending{Settings: keys, Command: problem.Run("publish --force", spec.Name)}
}
