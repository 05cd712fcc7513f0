package status

import (
	"gateway/internal/config"
	"gateway/internal/modules/upstream"
	"gateway/internal/sys/ascii"
)

func (s scrape) caches(cfg *config.Config) {
	for _, z := range upstream.CacheZones(cfg) {
		for i, status := range upstream.CacheStatuses {
			if status != "" {
				s.counter("cache_requests_total", "Requests to a cache, by $upstream_cache_status.", uint64(z.Requests[i].Load()),
					"zone", z.Name, "status", ascii.Lower(status))
			}
		}
		entries, bytes := z.Usage()
		s.gauge("cache_entries", "Keys in a cache's index.", float64(entries), "zone", z.Name)
		s.gauge("cache_size_bytes", "Disk space of a cache's entries.", float64(bytes), "zone", z.Name)
		s.counter("cache_evictions_total", "Entries that a limit or inactivity removed.", uint64(z.Evictions.Load()), "zone", z.Name)
		s.counter("cache_write_errors_total", "Replies that could not be stored.", uint64(z.WriteErrors.Load()), "zone", z.Name)
	}
}
