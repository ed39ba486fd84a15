package cli

import (
	"strings"

	"github.com/reprise-stream/reprise"
)

// Configure returns base with the values of --set, each of the form KEY=VALUE.
func Configure(base reprise.Config, settings []string) (reprise.Config, error) {
	for _, setting := range settings {
		key, value, found := strings.Cut(setting, "=")
		if !found {
			return base, Usagef("--set %s: write it as KEY=VALUE", setting)
		}
		if err := base.Set(key, value); err != nil {
			return base, Usagef("--set: %w", err)
		}
	}
	return base, nil
}
