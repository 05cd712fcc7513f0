package nginxconf

import (
	"maps"
	"path/filepath"
	"slices"
	"syscall"
)

// MemoryFiles holds the texts of files by path.
type MemoryFiles map[string]string

// ReadFile implements Files.
func (m MemoryFiles) ReadFile(path string) ([]byte, error) {
	text, ok := m[path]
	if !ok {
		return nil, syscall.ENOENT
	}
	return []byte(text), nil
}

// Glob implements Files.
func (m MemoryFiles) Glob(pattern string) ([]string, error) {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(path string) bool {
		ok, _ := filepath.Match(pattern, path) // A bad pattern matches nothing.
		return !ok
	}), nil
}
