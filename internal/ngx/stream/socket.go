package ngxstream

import (
	"errors"
	"io"
	"os"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cosocket"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/net/netio"
	"gateway/internal/ngx/api"
)

func reqSocket(L *lua.LState) int {
	lval.CheckCount(L, 0, 1, "expecting zero arguments, but got %d")
	ngxapi.CheckPhase(L, responding)
	e := sessionEnv(L)
	if e.taken {
		return lval.Fail(L, "duplicate call")
	}
	e.taken = true
	if e.stream.Socket == nil {
		return lval.Return(L, newDatagramSocket(L, e))
	}
	object, socket := ngxapi.NewStreamSocket(L, &client{env: e, stop: make(signal, 1)}, peek, shutdown)
	e.socket = socket
	return lval.Return(L, object)
}

// client is a TCP client, as a socket reads and writes it. It implements cosocket.Stream.
type client struct {
	env          *Env
	stop         signal
	writeTimeout time.Duration
}

func (*client) String() string { return "the client" }

func (c *client) Read(p []byte) (int, error) {
	e := c.env
	e.reading.Store(true)
	n, err := e.stream.Read(p)
	if n > 0 || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, netio.ErrInterrupted) {
		e.reading.Store(false)
	}
	if errors.Is(err, io.EOF) && e.checksAbort() {
		err = cosocket.ErrClientAborted
		e.task.ClientGoneAtNextWait()
	}
	return n, err
}

func (c *client) Write(p []byte) (int, error) {
	err := c.env.out.write(p, c.writeTimeout)
	if err == nil {
		err = c.env.out.wait(c.stop)
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (c *client) CloseWrite() error { return c.env.stream.CloseWrite() }

// SetReadTimeout comes before each read, under the worker's lock.
func (c *client) SetReadTimeout(d time.Duration) {
	c.env.consumed = true
	c.env.stream.Socket.SetReadTimeout(d)
}

func (c *client) SetWriteTimeout(d time.Duration) { c.writeTimeout = d }
func (c *client) InterruptRead()                  { c.env.stream.Socket.InterruptRead() }
func (c *client) InterruptWrite()                 { c.stop.Interrupt() }

// peek leaves the bytes for the peer. As in nginx, the session ends if they do not come.
func peek(L *lua.LState) int {
	t := ngxapi.CheckPhase(L, Preread.Bit)
	lval.CheckCount(L, 2, 2, "expecting 2 arguments (including the object), but got %d")
	socket, e := ngxapi.OwnedSocket(L), sessionEnv(L)
	size, isNumber := lval.ToNumber(L.Get(2))
	switch err := socket.Busy(true, false); {
	case socket != e.socket:
		return lval.Fail(L, "closed")
	case err != nil:
		return lval.Fail(L, err.Error())
	case e.consumed:
		lval.Error(L, "attempt to peek on a consumed socket")
	case !isNumber:
		lval.Error(L, "argument must be a number")
	case size <= -1:
		lval.ArgError(L, 2, "bytes can not be negative")
	}
	s, want := e.stream, max(lval.ToInt(size), 0)
	for len(s.Ahead()) < want {
		var err error
		socket.WhileReading(func() {
			t.Wait(luart.Wait{On: readStopper{s.Socket}, Op: "receive from the client", Long: true}, func() { err = s.Preread() })
		})
		if err != nil {
			t.Exit(int(s.PrereadFailure(err)))
		}
	}
	return lval.Return(L, lua.LString(s.Ahead()[:want]))
}

type readStopper struct{ socket *netio.Conn }

func (r readStopper) Interrupt() { r.socket.InterruptRead() }

func shutdown(L *lua.LState) int {
	ngxapi.CheckPhase(L, Content.Bit)
	e := sessionEnv(L)
	if e.ended {
		return lval.Fail(L, seenEOF)
	}
	if idle, _ := e.out.state(); idle != nil && ngxapi.OwnedSocket(L).Busy(false, true) == nil {
		_ = e.awaitOutput(L, true) // what was printed goes first; a failure shows in the next read
	}
	results := ngxapi.Shutdown(L)
	e.ended = results == 1
	return results
}
