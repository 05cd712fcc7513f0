package app

import (
	"gateway/internal/config"
	"gateway/internal/ngx/api"
	"gateway/internal/sys/gcpace"
)

// fitMemory tells the collector of the limits on memory. Go follows the CPU limit itself.
func fitMemory(c *config.Config) {
	var outside int64
	for _, dict := range ngxapi.Dicts(c) {
		outside += dict.Capacity()
	}
	gcpace.Fit(ngxapi.ConfigOf(c).MemoryLimit, outside)
}
