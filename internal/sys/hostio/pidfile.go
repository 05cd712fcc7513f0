package hostio

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
)

// PidFile is the file that names this process. The zero value is none yet.
type PidFile struct{ path string }

// Write makes path the pid file, and removes the one before.
func (p *PidFile) Write(path string) error {
	if path == p.path {
		return nil
	}
	if err := os.WriteFile(path, []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644); err != nil {
		return &Error{`open() "` + path + `"`, err}
	}
	_ = p.Remove() // The new file is the one that counts.
	p.path = path
	return nil
}

// exists is false for `pid /dev/null`, which is a way to have none.
func (p *PidFile) exists() bool {
	info, err := os.Lstat(p.path)
	return p.path != "" && (err != nil || info.Mode()&fs.ModeDevice == 0)
}

// Rename moves the file to path.
func (p *PidFile) Rename(path string) error {
	if !p.exists() {
		return nil
	}
	if err := os.Rename(p.path, path); err != nil {
		return &Error{"rename() " + p.path + " to " + path, err}
	}
	p.path = path
	return nil
}

// Remove removes the file, if there is one.
func (p *PidFile) Remove() error {
	if !p.exists() {
		return nil
	}
	if err := os.Remove(p.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &Error{`unlink() "` + p.path + `"`, err}
	}
	return nil
}
