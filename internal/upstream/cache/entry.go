package cache

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"gateway/internal/sys/errlog"
)

// Entry is an open file of the cache. It stays whole when the file is replaced or removed.
type Entry struct {
	Meta
	// Size is the length of the body.
	Size int64
	// HeadOnly means that the reply has a body, which was not fetched.
	HeadOnly bool

	zone   *Zone
	name   Name
	prefix prefix
	// start is the part of the body that the first read took in. Only if that is not all is there a file.
	start []byte
	file  *os.File
	space *[maxPrefix]byte
}

var entries = sync.Pool{New: func() any { return &Entry{space: new([maxPrefix]byte)} }}

// Find returns the entry of a key, or else the status given to Refuse. With neither it is a
// miss, and an error says what is wrong with the file that is there.
func (z *Zone) Find(name Name, key []byte) (e *Entry, status int, err error) {
	var known record
	now := z.Now()
	z.mu.Lock()
	if z.index.find(name) != nil {
		known = *z.index.touch(name, now)
	}
	z.mu.Unlock()
	if known.status != 0 && known.statusUntil >= now {
		return nil, int(known.status), nil
	}
	e, _ = entries.Get().(*Entry)
	e.zone, e.name = z, name
	err = e.open(key, &known, now)
	if err == nil {
		return e, 0, nil
	}
	e.Close()
	if !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) {
		return nil, 0, describe(z.Path(name), err)
	}
	if known.size > 0 {
		z.update(name, func(r *record) { r.size = 0 })
	}
	return nil, 0, nil
}

func describe(path string, err error) error {
	if _, system := errors.AsType[unix.Errno](err); system {
		return fmt.Errorf(`cache file "%s" could not be used %s`, path, errlog.Errno(err))
	}
	return fmt.Errorf(`cache file "%s" %w`, path, err)
}

// open uses bare system calls, since for a small entry those of an os.File would double the work.
func (e *Entry) open(key []byte, known *record, now int64) (err error) {
	fd, isOpen := e.zone.recent.take(e.name, now)
	if !isOpen {
		fd, err = unix.Open(e.Name(), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
		if err != nil {
			return err
		}
	}
	defer func() {
		switch {
		case e.file != nil:
		case err == nil:
			e.zone.recent.keep(e.name, fd, now)
		default:
			_ = unix.Close(fd) // it was only read
		}
	}()
	n, err := unix.Pread(fd, e.space[:], 0)
	if err != nil {
		return err
	}
	e.prefix, err = parsePrefix(e.space[:n], key, &e.Meta)
	if err != nil {
		return err
	}
	var sum uint32
	e.Size, sum = e.prefix.body()
	e.start, e.HeadOnly = e.space[len(e.prefix):n], e.prefix[atHeadOnly] != 0
	if n == len(e.space) {
		e.file = os.NewFile(uintptr(fd), e.Name())
		return e.checkLarge(fd, sum, known)
	}
	if int64(len(e.start)) != e.Size || crc32.Checksum(e.start, sumsTable) != sum {
		return ErrDamaged
	}
	if known.size == 0 {
		e.zone.update(e.name, func(r *record) { r.size = diskSpace(int64(n)) })
	}
	return nil
}

// checkLarge reads the whole body, unless this very file has been checked or written here.
func (e *Entry) checkLarge(fd int, sum uint32, known *record) error {
	identity, size, err := identify(fd)
	switch {
	case err != nil:
		return err
	case size-int64(len(e.prefix)) != e.Size:
		return ErrDamaged
	case identity == known.checked && known.size > 0:
		return nil
	}
	hash := crc32.New(sumsTable)
	if _, err := io.Copy(hash, io.NewSectionReader(e, 0, e.Size)); err != nil {
		return err
	}
	if hash.Sum32() != sum {
		return ErrDamaged
	}
	e.zone.update(e.name, func(r *record) { r.size, r.checked = diskSpace(size), identity })
	return nil
}

// identify returns a number that changes when a file is replaced or written to.
func identify(fd int) (identity uint64, size int64, err error) {
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	const odd = 0x9e3779b97f4a7c15
	return stat.Ino*odd + uint64(stat.Mtim.Nano()), stat.Size, err
}

// diskSpace is what a file takes in blocks of the usual size.
func diskSpace(size int64) int64 {
	const block = 4 << 10
	return max((size+block-1)/block, 1) * block
}

// Name is the entry's path.
func (e *Entry) Name() string { return e.zone.Path(e.name) }

// Body returns the body, if all of it is at hand. It is valid until Close.
func (e *Entry) Body() (body []byte, whole bool) { return e.start, e.file == nil }

// ReadAt reads the body.
func (e *Entry) ReadAt(p []byte, offset int64) (int, error) {
	switch {
	case offset+int64(len(p)) <= int64(len(e.start)):
		return copy(p, e.start[offset:]), nil
	case e.file == nil:
		return copy(p, e.start[min(offset, e.Size):]), io.EOF
	}
	return e.file.ReadAt(p, int64(len(e.prefix))+offset)
}

// Renew gives the entry a new life, unless its file has been replaced or removed.
func (e *Entry) Renew(f Freshness) error {
	file, err := os.OpenFile(e.Name(), os.O_RDWR|unix.O_NOFOLLOW, 0)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = errors.Join(e.rewrite(file, f), file.Close())
	}
	if err != nil {
		return describe(e.Name(), err)
	}
	return nil
}

// rewrite changes the fixed part in one small write, which a kill cannot tear.
func (e *Entry) rewrite(file *os.File, f Freshness) error {
	var fixed [fixedSize]byte
	if n, _ := file.ReadAt(fixed[:], 0); string(fixed[:n]) != string(e.prefix[:fixedSize]) {
		return nil
	}
	e.Freshness = f
	e.prefix.setFreshness(f)
	e.prefix.seal()
	before, _, _ := identify(int(file.Fd())) // a failure only has the body checked again
	if _, err := file.WriteAt(e.prefix[:fixedSize], 0); err != nil {
		return err
	}
	after, _, err := identify(int(file.Fd()))
	e.zone.update(e.name, func(r *record) {
		if r.checked == before {
			r.checked = after
		}
	})
	return err
}

// Close must be called once. It may be called on nil.
func (e *Entry) Close() {
	if e == nil {
		return
	}
	if e.file != nil {
		_ = e.file.Close() // it was only read
	}
	*e = Entry{space: e.space}
	entries.Put(e)
}
