package httpcore

import (
	"errors"
	"sync/atomic"

	"gateway/internal/sys/errlog"
)

// resend lets a body that was streamed to one upstream be read again after an
// internal redirect, if little of it had gone.
type resend struct {
	// kept is all that has been read, while that is at most room bytes.
	kept []byte
	room int64
	// replay is the part of kept that the present reader has still to get.
	replay  []byte
	rewound bool
	// stored is set once ReadBody has taken the body.
	stored bool
	// interrupted is set from Interrupt until a read reports it. If an earlier
	// reader's is still set, stale is too.
	interrupted atomic.Bool
	stale       bool
}

// bodyRoom is the most of a body that nginx holds in memory.
func (r *Request) bodyRoom() int64 {
	return r.Scope.Core.BodyBufferSize + r.Scope.Core.BodyBufferSize/4
}

// BodyAtHand reports whether ReadBody would neither wait nor need a file. nginx
// stores such a body even with request buffering off.
func (r *Request) BodyAtHand() bool {
	size, whole := r.BodyArrived()
	return whole && int64(size) < r.bodyRoom()
}

// StreamBody is BodyReader for a caller that will call Rewind when it stops reading.
func (r *Request) StreamBody() *BodyReader {
	b := r.BodyReader()
	if b.length <= r.bodyRoom() {
		b.room = r.bodyRoom()
	}
	return b
}

// Rewind offers the body to the next reader, if all that was read has been kept.
func (b *BodyReader) Rewind() { b.rewound = int64(len(b.kept)) == b.read }

// resume starts a rewound body again, under the limits of the block now in force.
func (b *BodyReader) resume() {
	if b.rewound {
		b.rewound, b.replay, b.room, b.stale = false, b.kept, 0, b.interrupted.Load()
		b.Timeout, b.limit = b.r.Scope.Core.BodyTimeout, b.r.Scope.Core.MaxBodySize
	}
}

// Read fails with an *Error, or ends with io.EOF.
func (b *BodyReader) Read(p []byte) (int, error) {
	if len(b.replay) > 0 {
		n := copy(p, b.replay)
		b.replay = b.replay[n:]
		return n, nil
	}
	n, err := b.readClient(p)
	if errors.Is(err, ErrInterrupted) {
		b.interrupted.Store(false)
		if b.stale {
			b.stale = false
			return b.Read(p)
		}
	}
	if b.read <= b.room {
		b.kept = append(b.kept, p[:n]...)
	} else {
		b.kept = nil
	}
	return n, err
}

// bodyGone is the outcome of asking for a body that was read and not kept. If
// ReadBody itself failed, the request is already on its way to an error page.
func (r *Request) bodyGone() error {
	if r.body.stored || !r.HasBody() {
		return nil
	}
	r.Logf(errlog.Error, "the request body was passed on without buffering, and cannot be read again")
	return ErrBodyGone
}
