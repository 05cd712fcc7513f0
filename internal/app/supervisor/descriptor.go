package supervisor

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// descriptor is an open socket or log that is only held. As an os.File it would be in
// Go's poller, and wake the supervisor for every connection and every line.
type descriptor int

// hold takes over file.
func hold(file *os.File) (descriptor, error) {
	defer func() { _ = file.Close() }()
	raw, err := file.SyscallConn()
	if err != nil {
		return 0, err
	}
	var copied int
	var dupErr error
	err = raw.Control(func(fd uintptr) { copied, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 3) })
	return descriptor(copied), errors.Join(err, dupErr)
}

// open returns a copy, which the caller closes.
func (d descriptor) open(name string) (*os.File, error) {
	copied, err := unix.FcntlInt(uintptr(d), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(copied), name), nil
}

// lend returns a reply that carries a copy.
func (d descriptor) lend(name string) reply {
	file, err := d.open(name)
	r := failed(err)
	r.file = file
	return r
}

func (d descriptor) close() { _ = unix.Close(int(d)) }
