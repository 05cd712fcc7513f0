package hostio

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// MaxFileSize bounds ReadFile, so that naming a device or a disk image fails quickly.
const MaxFileSize = 64 << 20

// Direct opens things with the privileges of this process.
type Direct struct{}

// OpenLog implements Host.
func (Direct) OpenLog(path string) (*os.File, error) {
	// Opening these again by name fails when they are sockets, as under systemd.
	if stream := standardStream(path); stream != nil {
		if info, err := stream.Stat(); err == nil && info.Mode()&fs.ModeSocket != 0 {
			return Duplicate(stream)
		}
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
}

func standardStream(path string) *os.File {
	switch path {
	case "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1":
		return os.Stdout
	case "/dev/stderr", "/dev/fd/2", "/proc/self/fd/2":
		return os.Stderr
	}
	return nil
}

// ReadFile implements Host.
func (Direct) ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if len(data) > MaxFileSize {
		return nil, syscall.EFBIG
	}
	return data, err
}

// Glob implements Host. As in glob(3), a wildcard does not match a leading dot,
// which keeps editors' swap files out of a configuration.
func (Direct) Glob(pattern string) ([]string, error) {
	matches, err := filepath.Glob(strings.ReplaceAll(pattern, "[!", "[^"))
	wanted := strings.Split(filepath.Clean(pattern), "/")
	matches = slices.DeleteFunc(matches, func(match string) bool {
		found := strings.Split(filepath.Clean(match), "/")
		for i := range min(len(found), len(wanted)) {
			if strings.HasPrefix(found[i], ".") && !strings.HasPrefix(wanted[i], ".") {
				return true
			}
		}
		return false
	})
	slices.Sort(matches)
	return matches, err
}

// MakeDir implements Host.
func (Direct) MakeDir(path string) error {
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return &Error{`mkdir() "` + path + `"`, err}
	}
	return nil
}

// GiveDir makes uid the owner of a folder for temporary files, as nginx does. It
// leaves alone a folder that anyone may write in, such as /tmp, and follows no link.
func GiveDir(path string, uid int) error {
	info, err := os.Lstat(filepath.Clean(path))
	if err == nil && info.IsDir() && info.Mode()&0o002 == 0 {
		err = os.Lchown(filepath.Clean(path), uid, -1)
	}
	if err != nil {
		return &Error{`chown("` + path + `")`, err}
	}
	return nil
}

// Remove implements Host.
func (Direct) Remove(path string) error { return os.Remove(path) }

// Duplicate returns another descriptor for an open file, closed on exec.
func Duplicate(file *os.File) (*os.File, error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	var copied int
	var dupErr error
	err = raw.Control(func(fd uintptr) { copied, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 3) })
	err = errors.Join(err, dupErr)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(copied), file.Name()), nil
}
