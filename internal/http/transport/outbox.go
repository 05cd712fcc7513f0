package transport

import (
	"errors"
	"sync"
	"time"

	"gateway/internal/http/httpcore"
)

// sender is the network under an outbox.
type sender interface {
	// send writes the parts in order, and fails with an *httpcore.Error. With last, nothing follows.
	send(queued, direct, tail []byte, last bool) error
}

// outbox gathers a response into few writes. Queueing never waits for a write
// in progress, so that Lua can print while another of its threads flushes.
type outbox struct {
	sender sender
	// timeout and postpone are send_timeout and postpone_output, as they were when the head was written.
	timeout  time.Duration
	postpone int
	// proxied is set with them, for a response from an upstream.
	proxied bool

	mu          sync.Mutex
	queued      []byte
	total, head int64
	// due is set when something is owed to the client, though queued may be empty.
	due, last bool
	err       error

	sendMu sync.Mutex // held through a send; guards spare
	spare  []byte
}

// copyLimit is the size up to which a piece of body is cheaper to copy than to send apart.
const copyLimit = 8 << 10

func (o *outbox) begin(s sender) {
	o.sender, o.total, o.head, o.due, o.last, o.err = s, 0, 0, false, false, nil
	o.timeout = time.Minute
}

func (o *outbox) end() {
	o.queued, o.spare = trimmed(o.queued), trimmed(o.spare)
}

func trimmed(buffer []byte) []byte {
	if cap(buffer) > keptBuffer {
		return nil
	}
	return buffer[:0]
}

func (o *outbox) timedOut() bool { return o.err != nil && errors.Is(o.err, httpcore.ErrClientTimeout) }

// headWritten notes a head of that length. The caller holds mu.
func (o *outbox) headWritten(core *httpcore.Core, length int) {
	o.timeout, o.postpone, o.due = core.SendTimeout, int(core.PostponeOutput), true
	o.total, o.head = o.total+int64(length), int64(length)
}

// write takes a piece of body, between the framing before and after it.
func (o *outbox) write(before, p, after []byte, flags httpcore.WriteFlags) error {
	hold := flags&httpcore.Hold != 0
	direct := !hold && len(p) > copyLimit
	if direct {
		o.sendMu.Lock()
		defer o.sendMu.Unlock()
	}
	o.mu.Lock()
	if o.err != nil {
		defer o.mu.Unlock()
		return o.err
	}
	o.total += int64(len(before) + len(p) + len(after))
	o.last = flags&httpcore.Last != 0
	o.due = o.due || o.last || len(p) > 0
	o.queued = append(o.queued, before...)
	if direct {
		return o.sendQueued(p, after)
	}
	o.queued = append(append(o.queued, p...), after...)
	ripe := flags&(httpcore.Flush|httpcore.Last) != 0 || len(p) > 0 && len(o.queued) >= o.postpone
	o.mu.Unlock()
	if hold || !ripe {
		return nil
	}
	return o.drain()
}

func (o *outbox) drain() error {
	o.sendMu.Lock()
	defer o.sendMu.Unlock()
	o.mu.Lock()
	if !o.due || o.err != nil {
		defer o.mu.Unlock()
		return o.err
	}
	return o.sendQueued(nil, nil)
}

// tryDrain offers what is queued to a write that does not wait, unless a send is in progress.
func (o *outbox) tryDrain(write func([]byte) (int, error)) (done bool, err error) {
	if !o.sendMu.TryLock() {
		return false, nil
	}
	defer o.sendMu.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err == nil && len(o.queued) > 0 {
		n, err := write(o.queued)
		o.queued = o.queued[:copy(o.queued, o.queued[n:])]
		if err != nil {
			o.err = httpcore.ErrClientGone
		}
	}
	return o.err != nil || len(o.queued) == 0, o.err
}

// sendQueued is called with both locks, and releases mu.
func (o *outbox) sendQueued(direct, tail []byte) error {
	queued, last := o.queued, o.last
	o.queued, o.due = o.spare[:0], false
	o.mu.Unlock()
	err := o.sender.send(queued, direct, tail, last)
	o.spare = queued
	if err != nil {
		o.mu.Lock()
		o.err = err
		o.mu.Unlock()
	}
	return err
}

// interim sends a 1xx response, unless the real one has begun.
func (o *outbox) interim(send func() error) error {
	o.sendMu.Lock()
	defer o.sendMu.Unlock()
	if total, _ := o.sent(); total > 0 {
		return nil
	}
	return send()
}

func (o *outbox) pending() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.queued)
}

func (o *outbox) sent() (total, head int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.total, o.head
}
