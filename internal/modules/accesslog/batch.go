package accesslog

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/spool"
)

// A log with no buffer= still gathers lines this briefly, because a system call
// for each would be a fifth of what a proxied request costs. Under load even
// a call for each few dozen shows, so a batch after one of busySize waits longer.
const (
	usualDelay = 5 * time.Millisecond
	busyDelay  = 40 * time.Millisecond
	busySize   = 2 << 10
	usualSize  = 64 << 10
)

// buffering is the buffer=, flush= and gzip= of an access_log.
type buffering struct {
	size  int64
	flush time.Duration
	gzip  int64
}

func (b *buffering) parse(n *conf.Node, arg string) error {
	var ok bool
	switch name, value, hasValue := strings.Cut(arg, "="); {
	case name == "buffer" && hasValue:
		b.size, ok = conf.ParseSize(value)
		if !ok || b.size == 0 {
			return n.Errorf(`invalid buffer size "%s"`, value)
		}
	case name == "flush" && hasValue:
		b.flush, ok = conf.ParseDuration(value)
		if !ok || b.flush == 0 {
			return n.Errorf(`invalid flush time "%s"`, value)
		}
	case name == "gzip":
		b.size = cmp.Or(b.size, usualSize)
		b.gzip, ok = conf.ParseNumber(cmp.Or(value, "1"))
		if !ok || b.gzip < 1 || b.gzip > 9 {
			return n.Errorf(`invalid compression level "%s"`, value)
		}
	default:
		return n.BadParameter(arg)
	}
	return nil
}

// batch gathers whole lines for one file, in order.
type batch struct {
	buffering
	file   *errlog.File
	config *config.Config
	// spool has a copy of the lines for the supervisor, which writes them after a crash.
	spool *spool.Spool

	mu       sync.Mutex // guards the next three
	pending  []byte
	lastSize int
	timer    *time.Timer

	writing    sync.Mutex // held while a batch is written, and guards the rest
	spare      []byte
	complained time.Time
}

func openBatch(l *config.Loader, path string, buffer buffering) (*batch, error) {
	file, err := l.Config.LogFile(path)
	if err != nil {
		return nil, err
	}
	batches := stateOf(l).batches
	b := batches[file]
	if b == nil {
		b = &batch{file: file, config: l.Config}
		batches[file] = b
		l.Config.AddHooks(config.Hooks{Start: b.share, Flush: b.writeOut})
	}
	if buffer.size > 0 {
		if b.size > 0 && b.buffering != buffer {
			return nil, fmt.Errorf(`access_log "%s" already defined with conflicting parameters`, path)
		}
		b.buffering = buffer
	}
	return b, nil
}

// share keeps nginx's promise that without buffer= a crash loses no line.
func (b *batch) share() {
	provider, ok := b.config.Host.(spool.Provider)
	if !ok || b.size > 0 {
		return
	}
	lines, err := provider.Spools().New(b.file.Path)
	b.writing.Lock() // A stop may be flushing already.
	b.spool = lines
	b.writing.Unlock()
	if err != nil {
		b.config.Main.Log.Logf(errlog.Warn, `a crash may lose the last lines of "%s": mmap() failed %s`, b.file.Path, errlog.Errno(err))
	}
}

// Write queues a line. It waits for the disk only when the batch is full.
func (b *batch) Write(line []byte) (int, error) {
	size, delay := b.size, b.flush
	if size == 0 {
		size, delay = usualSize, usualDelay
	}
	b.mu.Lock()
	if b.size == 0 && b.lastSize >= busySize {
		delay = busyDelay
	}
	switch {
	case len(b.pending) > 0 || delay == 0:
	case b.timer == nil:
		b.timer = time.AfterFunc(delay, b.writeOut)
	default:
		b.timer.Reset(delay)
	}
	b.pending = append(b.pending, line...)
	b.spool.Add(line)
	full := int64(len(b.pending)) >= size
	b.mu.Unlock()
	if full {
		b.writeOut()
	}
	return len(line), nil
}

func (b *batch) writeOut() {
	b.writing.Lock()
	defer b.writing.Unlock()
	b.mu.Lock()
	data := b.pending
	b.pending, b.spare, b.lastSize = b.spare[:0], data, len(data)
	b.spool.Turn()
	if b.timer != nil {
		b.timer.Stop()
	}
	b.mu.Unlock()
	if len(data) == 0 {
		return
	}
	b.spool.Writing(b.file)
	defer b.spool.Written()
	if b.gzip > 0 {
		data = compressed(data, int(b.gzip))
	}
	// A full disk would otherwise flood the error log as well.
	if _, err := b.file.Write(data); err != nil && time.Since(b.complained) > time.Minute {
		b.complained = time.Now()
		b.config.Main.Log.Logf(errlog.Alert, `write() to "%s" failed %s`, b.file.Path, errlog.Errno(err))
	}
}

// compressed makes a whole gzip member, so that the file can be read at any
// time. Nothing can fail: the level was checked and the output is memory.
func compressed(data []byte, level int) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, level)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}
