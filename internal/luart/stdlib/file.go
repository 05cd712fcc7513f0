package stdlib

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/sys/child"
	"gateway/internal/sys/gcpace"
	"gateway/internal/sys/wholelines"
)

// descriptor is an open file. One that init_by_lua opened is shared by the workers, hence the lock.
type descriptor struct {
	os       *os.File
	process  *child.Process // the other end, for io.popen
	standard bool
	writable bool
	appends  bool

	mu     sync.Mutex
	reader *bufio.Reader
}

// The modes of setvbuf, and the state of a file before its first write.
const (
	bufferUndecided = iota
	bufferFully
	bufferLines
	bufferNothing
)

// file is what a Lua file handle holds: one VM's use of a descriptor.
type file struct {
	*descriptor
	// inherited is set in a worker's copy, whose close leaves the descriptor to the others.
	inherited bool
	closed    bool
	counted   gcpace.Descriptors

	buffering int
	buffer    *writeBuffer
	dropped   runtime.Cleanup
}

func newFile(d *descriptor) *file { return &file{descriptor: d, counted: gcpace.Opened(1)} }

var fileClass = lval.NewClass(fileType, (*file).clone, lval.NoValues)

func (f *file) clone(func(lua.LValue) lua.LValue) *file {
	return &file{descriptor: f.descriptor, inherited: true, closed: f.closed, buffering: f.buffering}
}

// openFile is fopen.
func openFile(name, mode string) (*file, error) {
	var flags int
	switch {
	case strings.HasPrefix(mode, "r"):
		flags = os.O_RDONLY
	case strings.HasPrefix(mode, "w"):
		flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	case strings.HasPrefix(mode, "a"):
		flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	default:
		return nil, syscall.EINVAL
	}
	if strings.Contains(mode, "+") {
		flags = flags&^os.O_WRONLY | os.O_RDWR
	}
	if strings.Contains(mode, "x") {
		flags |= os.O_EXCL
	}
	f, err := os.OpenFile(name, flags, 0o666)
	if err != nil {
		return nil, err
	}
	if flags&os.O_APPEND != 0 && flags&os.O_RDWR == 0 {
		_, _ = f.Seek(0, io.SeekEnd) // for seek to report; a pipe has no end
	}
	return newFile(&descriptor{os: f, writable: flags&(os.O_WRONLY|os.O_RDWR) != 0, appends: flags&os.O_APPEND != 0}), nil
}

func (f *file) close() error {
	f.closed = true
	f.dropped.Stop()
	f.counted.Closed()
	err := f.buffer.flush()
	if f.inherited {
		return err
	}
	return cmp.Or(err, f.os.Close())
}

func (f *file) seek(offset int64, whence int) (int64, error) {
	if err := f.buffer.flush(); err != nil {
		return 0, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seekLocked(offset, whence)
}

func (d *descriptor) seekLocked(offset int64, whence int) (int64, error) {
	if d.reader == nil {
		return d.os.Seek(offset, whence)
	}
	if whence == io.SeekCurrent {
		offset -= int64(d.reader.Buffered())
	}
	pos, err := d.os.Seek(offset, whence)
	if err == nil {
		d.reader.Reset(d.os)
	}
	return pos, err
}

// unread goes back to where the script has read to.
func (d *descriptor) unread() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.reader != nil && d.reader.Buffered() > 0 {
		_, _ = d.seekLocked(0, io.SeekCurrent) // a device has no such place
	}
}

func (f *file) write(host Host, p []byte) error {
	f.unread()
	if f.buffer == nil && f.buffering != bufferNothing {
		f.startBuffer(host.LibState())
	}
	if f.buffering == bufferNothing {
		_, err := f.os.Write(p)
		return err
	}
	host.Writes().note(f.buffer)
	return f.buffer.add(p, f.buffering == bufferLines)
}

// startBuffer gives the file a buffer if others may be writing to it too.
func (f *file) startBuffer(state *State) {
	to := wholelines.New(f.os)
	shared := f.inherited || f.appends || !to.Regular() && !f.standard && f.process == nil
	if !shared || !f.writable || f.os == os.Stderr {
		f.buffering = bufferNothing
		return
	}
	f.buffer = &writeBuffer{to: to, held: &state.held}
	f.dropped = runtime.AddCleanup(f, func(b *writeBuffer) { go b.flush() }, f.buffer) //nolint:errcheck // Nobody is left to tell.
}

// read runs one of the readers of file_read.go. They give io.EOF if there is nothing to read.
func (f *file) read(how func(*bufio.Reader) (string, error)) (string, error) {
	if err := f.buffer.flush(); err != nil {
		return "", err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reader == nil {
		f.reader = bufio.NewReader(f.os)
	}
	return how(f.reader)
}
