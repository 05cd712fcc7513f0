package hostio

import (
	"os"

	"golang.org/x/sys/unix"
)

// MemoryFile returns an empty file that is in no folder, for processes to share memory through.
func MemoryFile(name string) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, &Error{"memfd_create()", err}
	}
	return os.NewFile(uintptr(fd), name), nil
}
