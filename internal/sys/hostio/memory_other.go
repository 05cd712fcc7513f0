//go:build !linux

package hostio

import "os"

// MemoryFile returns an empty file that is in no folder, for processes to share memory through.
func MemoryFile(name string) (*os.File, error) {
	file, err := os.CreateTemp("", name)
	if err == nil {
		_ = os.Remove(file.Name()) // At worst a temporary file stays.
	}
	return file, err
}
