package stdlib

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"gateway/internal/child"
	"gateway/internal/luart/lval"
)

// file is what a Lua file handle holds. One that init_by_lua opened is shared by
// the workers, hence the lock.
//
// Writes are not buffered. C flushes a forgotten file when it is collected or at
// exit; here __gc never runs, and buffering would lose that data.
type file struct {
	os       *os.File
	process  *child.Process // the other end, for io.popen
	standard bool
	closed   atomic.Bool

	mu     sync.Mutex
	reader *bufio.Reader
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
	return &file{os: f}, nil
}

func (f *file) close() error {
	f.closed.Store(true)
	return f.os.Close()
}

func (f *file) seek(offset int64, whence int) (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seekLocked(offset, whence)
}

func (f *file) seekLocked(offset int64, whence int) (int64, error) {
	if f.reader == nil {
		return f.os.Seek(offset, whence)
	}
	if whence == io.SeekCurrent {
		offset -= int64(f.reader.Buffered())
	}
	pos, err := f.os.Seek(offset, whence)
	if err == nil {
		f.reader.Reset(f.os)
	}
	return pos, err
}

func (f *file) Write(b []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reader != nil && f.reader.Buffered() > 0 {
		// Go back to where the script has read to. A device has no such place.
		_, _ = f.seekLocked(0, io.SeekCurrent)
	}
	return f.os.Write(b)
}

// read runs one of the readers below. They give io.EOF if there is nothing to read.
func (f *file) read(how func(*bufio.Reader) (string, error)) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reader == nil {
		f.reader = bufio.NewReader(f.os)
	}
	return how(f.reader)
}

func readLine(r *bufio.Reader) (string, error) {
	var line []byte
	for len(line) <= lval.MaxStringLength {
		part, err := r.ReadSlice('\n')
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			line = append(line, part...)
		case err == nil || err == io.EOF && len(line)+len(part) > 0:
			return string(line) + string(part), nil
		default:
			return "", err
		}
	}
	return "", syscall.ENOMEM
}

// readUpTo reads n bytes, or fewer at the end of the file.
func readUpTo(r *bufio.Reader, n int) (string, error) {
	if _, err := r.Peek(1); err != nil {
		return "", err
	}
	var out strings.Builder
	for out.Len() < n {
		if _, err := r.Peek(1); err == io.EOF {
			break
		} else if err != nil {
			return "", err
		}
		part, _ := r.Peek(min(r.Buffered(), n-out.Len()))
		if out.Len()+len(part) > lval.MaxStringLength {
			return "", syscall.ENOMEM
		}
		out.Grow(len(part)) // doubles, where Write alone grows by a quarter
		out.Write(part)
		_, _ = r.Discard(len(part))
	}
	return out.String(), nil
}

// readNumeral skips space and takes as much as could begin a number, as scanf does.
func readNumeral(r *bufio.Reader) (string, error) {
	var text []byte
	var failure error
	take := func(set string) bool {
		next, err := r.Peek(1)
		if failure = err; err != nil || strings.IndexByte(set, next[0]) < 0 {
			return false
		}
		text = append(text, next[0])
		_, _ = r.Discard(1)
		return true
	}
	takeAll := func(set string) {
		for take(set) {
			continue
		}
	}
	takeAll(" \t\n\v\f\r")
	text = text[:0]
	take("+-")
	digits, exponent := "0123456789", "eE"
	if take("iI") && take("nN") && take("fF") || take("nN") && take("aA") && take("nN") {
		return string(text), nil
	}
	if take("0") && take("xX") {
		digits, exponent = "0123456789abcdefABCDEF", "pP"
	}
	takeAll(digits)
	if take(".") {
		takeAll(digits)
	}
	if bytes.ContainsAny(text, digits) {
		if mantissa := len(text); take(exponent) {
			take("+-")
			if !take("0123456789") {
				text = text[:mantissa]
			}
			takeAll("0123456789")
		}
	}
	if len(text) > 0 {
		return string(text), nil
	}
	return "", failure
}
