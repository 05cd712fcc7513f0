package cosocket

import "cmp"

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
	w := &s.out
	var err error
	if s.conn != nil && s.conn.tls == nil {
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
