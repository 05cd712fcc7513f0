package app

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime/debug"
	"strconv"
	"strings"

	"gateway/internal/config"
	"gateway/internal/ngx/api"
	"gateway/internal/sys/gcpace"
)

// fitMemory makes the collector work harder as the container's limit nears, where
// it would otherwise let garbage double the heap. Go follows the CPU limit itself.
func fitMemory(c *config.Config) {
	gcpace.Start()
	limit := memoryLimit(os.DirFS("/"))
	if limit == math.MaxInt64 || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	// A tenth is left for the program and socket buffers. Dictionaries are outside Go's heap.
	heap := limit - limit/10
	for _, dict := range ngxapi.Dicts(c) {
		heap -= dict.Capacity()
	}
	// Dictionaries are often declared far larger than they ever get.
	debug.SetMemoryLimit(max(heap, limit/2))
}

// memoryLimit returns the lowest limit of this process's cgroup and those above it.
func memoryLimit(root fs.FS) int64 {
	limit := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // Without it there is no limit.
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 || !path.IsAbs(fields[2]) {
			continue
		}
		mount, file := "sys/fs/cgroup", "memory.max"
		if fields[1] == "memory" {
			mount, file = mount+"/memory", "memory.limit_in_bytes"
		} else if fields[1] != "" {
			continue
		}
		for group := path.Clean(fields[2]); ; group = path.Dir(group) {
			text, _ := fs.ReadFile(root, path.Join(mount, group, file))
			// Version 2 says "max" for none, and version 1 a number near the largest.
			if n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && n < 1<<60 {
				limit = min(limit, n)
			}
			if group == "/" {
				break
			}
		}
	}
	return limit
}
