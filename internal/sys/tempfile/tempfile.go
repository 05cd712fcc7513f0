// Package tempfile makes temporary files that are in no folder until their name is
// needed, so that the system frees them however the process ends.
package tempfile

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Create returns a new file on folder's file system. Its Name is the path that Link would give it.
func Create(folder string) (*os.File, error) {
	path := filepath.Join(folder, fmt.Sprintf("%020d", rand.Uint64()))
	if file, err := createUnnamed(path); err == nil {
		return file, nil
	}
	return createUnlinked(path)
}

func createNamed(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}

// createUnlinked is for file systems that have no unnamed files.
func createUnlinked(path string) (*os.File, error) {
	file, err := createNamed(path)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Link makes a file from Create appear at its Name, for the caller to remove.
func Link(file *os.File) error {
	if linkUnnamed(file) == nil {
		return nil
	}
	// A file that was unlinked cannot be linked again, so a copy takes its place.
	named, err := createNamed(file.Name())
	if err != nil {
		return err
	}
	_, err = io.Copy(named, io.NewSectionReader(file, 0, math.MaxInt64))
	if err == nil {
		err = unix.Dup2(int(named.Fd()), int(file.Fd()))
		unix.CloseOnExec(int(file.Fd()))
	}
	if err != nil {
		_ = os.Remove(file.Name()) // a part must not pass for the whole
	}
	return errors.Join(err, named.Close())
}
