package upstream

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"gateway/internal/http/httpcore"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
)

// stallAfter is how long a write to the client may last before the reply is spooled. A client
// that keeps up then costs no goroutine, no copy and no disk.
const stallAfter = 10 * time.Millisecond

// spool holds what an upstream has sent and a slow client has not yet taken: in memory up to
// proxy_buffers, then in a file up to proxy_max_temp_file_size. Past that the upstream waits.
// A body that is being saved is read back from that file instead, and never waits.
// One goroutine fills it, and meanwhile owns the call's connection.
type spool struct {
	mu       sync.Mutex
	changed  sync.Cond
	queue    []segment
	inMemory int64
	stopped  bool  // by the emptier
	unwanted bool  // the client has gone, but the body is being saved
	done     bool  // by the filler
	err      error // set with done

	file     *os.File
	fileSize int64
	fileErr  error
}

// segment is the first size bytes of a buffer or, without one, a part of a file.
type segment struct {
	buffer       *buffer
	file         *os.File
	offset, size int64
}

// writeOrSpool writes data, or sends what is queued if there is none. If that takes long,
// the timer's goroutine starts to fill c.spool.
func (c *response) writeOrSpool(data []byte) error {
	if c.idleSpool == nil {
		c.idleSpool = new(spool)
		c.idleSpool.changed.L = &c.idleSpool.mu
	}
	if c.stall == nil {
		c.stall = time.AfterFunc(stallAfter, c.fillSpool)
	} else {
		c.stall.Reset(stallAfter)
	}
	defer func() {
		if !c.stall.Stop() {
			c.spool = c.idleSpool
		}
	}()
	return c.writeOrDrain(data)
}

// Spooling reports whether the body is being read on a goroutine that may not touch the request.
func (c *Call) Spooling() bool { return c.response.spooling.Load() }

func (c *response) writeOrDrain(data []byte) error {
	if len(data) == 0 {
		return c.Request.Drain()
	}
	return c.Request.Write(data, 0)
}

func (c *response) fillSpool() {
	s := c.idleSpool
	c.spooling.Store(true)
	var err error
	for err == nil {
		var data []byte
		b := newBuffer()
		data, err = c.source.ReadBody(b[:])
		if len(data) > 0 {
			if !s.add(c, b, copy(b[:], data)) {
				err = netio.ErrInterrupted
			}
			continue
		}
		buffers.Put(b)
		if err == nil && !c.source.Buffered() {
			err = CutShort(c.source.Wait())
		}
	}
	if errors.Is(err, io.EOF) {
		c.source.Release()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done, s.err = true, err
	s.changed.Broadcast()
}

// add takes over b, and reports whether the spool is still wanted.
func (s *spool) add(c *response, b *buffer, size int) bool {
	o, next := c.Options, segment{buffer: b, size: int64(size)}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.changed.Broadcast()
	if saver := c.saver; s.unwanted || saver != nil && saver.intact {
		buffers.Put(b)
		if !s.unwanted {
			s.addPart(saver.draft.File, saver.draft.Start+saver.draft.Size-next.size, next.size)
		}
		return !s.stopped && saver.intact
	}
	// Small pieces share a buffer, or a trickle would use up the memory at once.
	if n := len(s.queue); n > 0 && s.queue[n-1].buffer != nil && s.queue[n-1].size+next.size <= bufferSize {
		last := &s.queue[n-1]
		last.size += int64(copy(last.buffer[last.size:], b[:size]))
		buffers.Put(b)
		return !s.stopped
	}
	full := func() bool { return s.inMemory >= max(o.bufferSpace, 1) }
	if full() && s.fileErr == nil && s.fileSize+next.size <= o.maxTempFile && s.store(c, b[:size]) {
		buffers.Put(b)
		return !s.stopped
	}
	for full() && !s.stopped && !s.unwanted {
		s.changed.Wait()
	}
	s.queue, s.inMemory = append(s.queue, next), s.inMemory+bufferSize
	return !s.stopped
}

// store appends data to the file. It needs s.mu, and drops it meanwhile. If the disk fails,
// the upstream is held back instead, and the reply stays whole.
func (s *spool) store(c *response, data []byte) bool {
	file, offset := s.file, s.fileSize
	s.mu.Unlock()
	var err error
	if file == nil {
		file, err = httpcore.CreateTemp(c.config, c.Options.tempPath)
	}
	if err == nil {
		_, err = file.WriteAt(data, offset)
	}
	s.mu.Lock()
	s.file, s.fileErr = file, err
	if err != nil {
		return false
	}
	s.addPart(file, offset, int64(len(data)))
	s.fileSize += int64(len(data))
	return true
}

// addPart queues the next part of a file. It needs s.mu.
func (s *spool) addPart(file *os.File, offset, size int64) {
	if n := len(s.queue); n > 0 && s.queue[n-1].file == file {
		s.queue[n-1].size += size
	} else {
		s.queue = append(s.queue, segment{file: file, offset: offset, size: size})
	}
}

// abandon waits until the filler has saved the body, or has failed to.
func (s *spool) abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unwanted = true
	s.changed.Broadcast()
	for !s.done {
		s.changed.Wait()
	}
}

// take moves the next piece into buf. With wait it returns nothing only at the end.
func (s *spool) take(buf []byte, wait bool) (data []byte, end bool, err error) {
	s.mu.Lock()
	for wait && len(s.queue) == 0 && !s.done {
		s.changed.Wait()
	}
	if len(s.queue) == 0 {
		defer s.mu.Unlock()
		return nil, s.done, nil
	}
	first := s.queue[0]
	data = buf[:min(first.size, bufferSize)]
	s.queue[0].offset += int64(len(data))
	s.queue[0].size -= int64(len(data))
	if s.queue[0].size == 0 {
		s.queue[0].buffer, s.queue = nil, s.queue[1:]
	}
	if first.buffer != nil {
		s.inMemory -= bufferSize
		s.changed.Broadcast()
	}
	s.mu.Unlock()
	if first.buffer != nil {
		copy(data, first.buffer[:])
		buffers.Put(first.buffer)
	} else {
		_, err = first.file.ReadAt(data, first.offset)
	}
	return data, false, err
}

// relaySpooled is the rest of relay, once the spool is in use.
func (c *response) relaySpooled() httpcore.Result {
	s := c.spool
	for wait := false; ; {
		data, end, err := s.take(c.Buffer(), wait)
		if err != nil {
			c.Request.Logf(errlog.Crit, "pread() of a temporary file failed %s", errlog.Errno(err))
			return httpcore.Abort
		}
		if end {
			break
		}
		if err := c.writeOrDrain(data); err != nil {
			return httpcore.Outcome(err)
		}
		wait = len(data) == 0
	}
	c.stopSpool()
	if !errors.Is(s.err, io.EOF) {
		return c.cutShort(nil, s.err)
	}
	c.close(io.EOF)
	return httpcore.Outcome(c.writeLast(nil))
}

// stopSpool ends the filler, if there is one, and takes the connection back.
func (c *response) stopSpool() {
	s := c.spool
	if s == nil {
		return
	}
	s.mu.Lock()
	s.stopped = true
	if !s.done {
		c.Interrupt()
		s.changed.Broadcast()
	}
	for !s.done {
		s.changed.Wait()
	}
	s.mu.Unlock()
	c.spool, c.idleSpool = nil, nil
	c.spooling.Store(false)
	if s.file != nil {
		c.Request.Logf(errlog.Warn, "an upstream response is buffered to a temporary file %s", s.file.Name())
		_ = s.file.Close() // it has been removed, and nothing in it is needed
	}
	if s.fileErr != nil {
		c.Request.Logf(errlog.Crit, "an upstream response could not be buffered: %v", s.fileErr)
	}
}
