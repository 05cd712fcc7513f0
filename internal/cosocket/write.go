package cosocket

import (
	"cmp"
	"errors"
	"io"

	"gateway/internal/net/netio"
)

// A writer is the writing half of a socket, and its blocking call.
type writer struct {
	busy, closed bool

	to   Stream
	data []byte
	err  error
}

func (w *writer) Run()       { _, w.err = w.to.Write(w.data) }
func (w *writer) Interrupt() { w.to.InterruptWrite() }

// Send writes all of data. After an error the socket can no longer send, so no
// byte is ever sent twice.
func (s *Socket) Send(c Caller, data []byte) error {
	s.sending(c, data)
	w := &s.out
	var err error
	if s.conn != nil && !s.conn.Encrypted() {
		// As in nginx, a send that fits the socket's buffer does not yield.
		var n int
		n, err = s.conn.TryWrite(data)
		data = data[n:]
	}
	if err == nil && len(data) > 0 {
		w.to, w.data = s.stream, data
		w.to.SetWriteTimeout(cmp.Or(s.Timeouts.Send, s.settings.Send))
		s.wait(c, &w.busy, Wait{Call: w, Op: "send to", Peer: w.to, Long: s.conn == nil})
		err, w.data = w.err, nil
	}
	if err != nil {
		w.closed = true
		return s.failure(c, err, "write", "send()")
	}
	return nil
}

// asker sends a request and waits for the start of its answer, as one blocking call.
type asker Socket

func (a *asker) Run() {
	a.out.Run()
	if a.out.err == nil {
		a.in.Run()
	}
}

func (a *asker) Interrupt() {
	a.out.Interrupt()
	a.in.Interrupt()
}

// Ask is Send for a caller that will read the answer next, and so is about to
// yield anyway. Under load it yields first, so that the write joins others' and
// is made without the caller's lock. A failure to read is left for the next Fill.
func (s *Socket) Ask(c Caller, data []byte) error {
	w, r := &s.out, &s.in
	if !netio.UnderLoad() || s.conn == nil || r.busy || r.closed || r.eof || len(s.Buffered()) > 0 {
		return s.Send(c, data)
	}
	s.sending(c, data)
	w.to, w.data, w.busy = s.stream, data, true
	defer func() { w.data, w.busy = nil, false }()
	r.from, r.room, r.n, r.err = s.stream, r.makeRoom(int(min(max(s.settings.BufferSize, 1), maxRead))), 0, nil
	w.to.SetWriteTimeout(cmp.Or(s.Timeouts.Send, s.settings.Send))
	r.from.SetReadTimeout(cmp.Or(s.Timeouts.Read, s.settings.Read))
	s.wait(c, &r.busy, Wait{Call: (*asker)(s), Op: "receive from", Peer: r.from, Long: s.Patient})
	if w.err != nil {
		w.closed = true
		return s.failure(c, w.err, "write", "send()")
	}
	s.received(c)
	r.eof = errors.Is(r.err, io.EOF)
	if r.n == 0 {
		r.unreported = r.err
	}
	return nil
}

// CloseWrite tells the peer that nothing more will be sent. A failure shows in the next read.
func (s *Socket) CloseWrite() {
	s.out.closed = true
	if stream, ok := s.stream.(interface{ CloseWrite() error }); ok {
		_ = stream.CloseWrite()
	}
}
