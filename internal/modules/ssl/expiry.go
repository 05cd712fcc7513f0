package ssl

import (
	"strings"
	"time"

	"gateway/internal/config"
)

// Expiries returns when each server certificate expires, by its file. One that is written in place of a
// path is named by its subject. Those that variables or scripts choose are not known.
func Expiries(c *config.Config) map[string]time.Time {
	expiries := map[string]time.Time{}
	for files, pair := range *loaded.Of(c) {
		if w := (*watched.Of(c))[files]; w != nil {
			pair = *w.current.Load()
		}
		if pair.Leaf == nil {
			continue
		}
		name := c.ConfPath(files.certificate)
		if strings.HasPrefix(files.certificate, "data:") {
			name = "data:" + pair.Leaf.Subject.String()
		}
		if known, ok := expiries[name]; !ok || pair.Leaf.NotAfter.Before(known) {
			expiries[name] = pair.Leaf.NotAfter
		}
	}
	return expiries
}
