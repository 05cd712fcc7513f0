package dav

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"gateway/internal/http/httpcore"
	"gateway/internal/modules/static"
	"gateway/internal/sys/tempfile"
)

// writeFile replaces path in one step. A zero time leaves the present one.
func writeFile(path string, content io.Reader, access fs.FileMode, modified time.Time) error {
	file, err := tempfile.Create(filepath.Dir(path))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err == nil {
		err = errors.Join(tempfile.Link(file), file.Chmod(access))
	}
	err = errors.Join(err, file.Close())
	if err == nil {
		err = os.Chtimes(file.Name(), time.Time{}, modified)
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // it may never have had the name
	}
	return err
}

// makeFolder lets whoever may read a folder enter it, whatever the umask.
func makeFolder(path string, access fs.FileMode) error {
	access |= access & 0o444 >> 2
	if err := os.Mkdir(path, access); err != nil {
		return err
	}
	return os.Chmod(path, access)
}

func makeFolders(path string, access fs.FileMode) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolders(filepath.Dir(path), access); err != nil {
		return err
	}
	if err := makeFolder(path, access); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// copyFile reads within disable_symlinks, and keeps the permissions and the time.
func copyFile(r *httpcore.Request, from, to string) error {
	file, info, err := static.Open(r, from)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if !info.Mode().IsRegular() {
		return syscall.EINVAL
	}
	return writeFile(to, file, info.Mode().Perm(), info.ModTime())
}

// copyFolder leaves out links, devices and pipes, as nginx does.
func copyFolder(r *httpcore.Request, from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	if err == nil {
		err = os.Mkdir(to, 0o700)
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		source, target := filepath.Join(from, entries[i].Name()), filepath.Join(to, entries[i].Name())
		switch kind := entries[i].Type(); {
		case kind.IsDir():
			err = copyFolder(r, source, target)
		case kind.IsRegular():
			err = copyFile(r, source, target)
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(os.Chmod(to, info.Mode().Perm()), os.Chtimes(to, time.Time{}, info.ModTime()))
}
