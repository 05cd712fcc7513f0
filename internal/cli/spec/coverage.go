package spec

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	glua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
)

// coverage counts the runs of each line, in all VMs. A nil one does nothing.
type coverage struct {
	measures func(path string) bool

	mu    sync.Mutex
	files map[string]map[int]int
}

func newCoverage(measures func(path string) bool) *coverage {
	return &coverage{measures: measures, files: map[string]map[int]int{}}
}

// addFiles lists the lines of Lua files, so that one that nothing loads still counts.
func (c *coverage) addFiles(paths []string) {
	for _, path := range paths {
		if c.measures(path) {
			c.add(luart.FileChunk(path).Lines())
		}
	}
}

// addChunks does the same for a configuration's handlers.
func (c *coverage) addChunks(chunks []*luart.Chunk) {
	for _, chunk := range chunks {
		if path, lines := chunk.Lines(); c.measures(path) {
			c.add(path, lines)
		}
	}
}

func (c *coverage) add(path string, lines []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.files[path] == nil && len(lines) > 0 {
		c.files[path] = map[int]int{}
	}
	for _, line := range lines {
		c.files[path][line] += 0
	}
}

func (c *coverage) countsOf(path string) map[int]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.files[path]
}

func (c *coverage) trace(rt *luart.Runtime) {
	if c == nil {
		return
	}
	rt.Trace(func(path string, lines func() []int) luart.LineHook {
		if !c.measures(path) {
			return nil
		}
		if c.countsOf(path) == nil {
			c.add(path, lines())
		}
		counts := c.countsOf(path)
		if counts == nil {
			return nil
		}
		return func(_ *glua.LState, line int) {
			c.mu.Lock()
			defer c.mu.Unlock()
			counts[line]++
		}
	})
}

// lcov returns a tracefile, and how many lines have run out of how many.
func (c *coverage) lcov(name func(path string) string) (text []byte, hit, total int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(c.files)) {
		counts, ran := c.files[path], 0
		text = fmt.Appendf(text, "TN:\nSF:%s\n", name(path))
		for _, line := range slices.Sorted(maps.Keys(counts)) {
			text = fmt.Appendf(text, "DA:%d,%d\n", line, counts[line])
			ran += min(counts[line], 1)
		}
		text = fmt.Appendf(text, "LF:%d\nLH:%d\nend_of_record\n", len(counts), ran)
		hit, total = hit+ran, total+len(counts)
	}
	return text, hit, total
}
