package cache

import (
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"gateway/internal/sys/tempfile"
)

// Draft is a file that is being written. It has no name until Commit, so however the process
// ends, it is there whole or not at all.
type Draft struct {
	// File may be read from Start on, as far as it has been written, until Close.
	File  *os.File
	Start int64
	// Size is how much of the body has been written.
	Size int64
	// HeadOnly may be set before Commit, for the entry to have.
	HeadOnly bool

	path   string
	access fs.FileMode // of the file; its folders may also be searched
	sum    uint32
	// finish completes the file, and published, which may be nil, follows when it has its name.
	finish    func() error
	published func()
}

func (d *Draft) create(folder string) error {
	return d.inFolder(folder, func() (err error) {
		d.File, err = tempfile.Create(folder)
		return err
	})
}

// inFolder does something that needs a folder, which it makes if that fails for want of it.
func (d *Draft) inFolder(folder string, do func() error) error {
	if err := do(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(folder, d.access|d.access&0o444>>2); err != nil {
		return err
	}
	return do()
}

// Create begins an entry.
func (z *Zone) Create(name Name, key []byte, m *Meta) (*Draft, error) {
	p := newPrefix(key, m)
	if len(p) >= maxPrefix {
		return nil, errors.New("its key and headers take more than 64k")
	}
	d := &Draft{Start: int64(len(p)), path: z.Path(name), access: 0o600}
	d.finish = func() error {
		p.setBody(d.Size, d.sum, d.HeadOnly)
		p.seal()
		_, err := d.File.WriteAt(p, 0)
		return err
	}
	d.published = func() {
		var identity uint64
		if d.Start+d.Size >= maxPrefix {
			identity, _, _ = identify(int(d.File.Fd())) // a failure only has the body checked again
		}
		z.update(name, func(r *record) { r.size, r.checked, r.status = diskSpace(d.Start+d.Size), identity, 0 })
	}
	return d, d.create(z.Folder)
}

// CreatePlain begins a file that holds a body and nothing else. modified may be zero.
func CreatePlain(path string, access fs.FileMode, modified time.Time) (*Draft, error) {
	d := &Draft{path: path, access: access}
	d.finish = func() error {
		return errors.Join(d.File.Chmod(access), os.Chtimes(d.File.Name(), modified, modified))
	}
	return d, d.create(filepath.Dir(path))
}

// Write adds to the body. After an error the draft is good only for Close.
func (d *Draft) Write(p []byte) error {
	n, err := d.File.WriteAt(p, d.Start+d.Size)
	d.Size, d.sum = d.Size+int64(n), crc32.Update(d.sum, sumsTable, p[:n])
	return err
}

// Commit puts the file in the place of any other at its path.
func (d *Draft) Commit() error {
	if err := tempfile.Link(d.File); err != nil {
		return err
	}
	err := d.finish()
	if err == nil {
		err = d.inFolder(filepath.Dir(d.path), func() error { return os.Rename(d.File.Name(), d.path) })
	}
	if err != nil {
		return errors.Join(err, os.Remove(d.File.Name()))
	}
	if d.published != nil {
		d.published()
	}
	return nil
}

// Close discards the file, unless it has been committed.
func (d *Draft) Close() { _ = d.File.Close() } // a write that failed late shows in the checksum
