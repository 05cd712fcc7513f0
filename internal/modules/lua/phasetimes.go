package lua

import (
	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/sys/histogram"
)

// TimePhases is luart.Runtime.TimePhases for a configuration.
func TimePhases(c *config.Config) {
	for _, m := range running(c) {
		m.runtime.TimePhases()
	}
}

// PhaseTimes returns the durations of handlers, by phase. The names of stream's start with "stream/".
func PhaseTimes(c *config.Config) map[string]*histogram.Histogram {
	all := map[string]*histogram.Histogram{}
	for _, m := range running(c) {
		for name, times := range m.runtime.PhaseTimes() {
			if m.block.Protocol == nginxconf.Stream {
				name = "stream/" + name
			}
			all[name] = times
		}
	}
	return all
}
