package httpclient

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/valyala/fasthttp"

	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
)

// transport replaces fasthttp's own round trip, which cannot be interrupted, knows nothing
// of DNS, and takes whatever a server sent on an idle connection for the next response.
type transport struct{ set *Set }

// RoundTrip implements fasthttp.RoundTripper. It never asks for a retry.
func (t transport) RoundTrip(pool *fasthttp.HostClient, req *fasthttp.Request, resp *fasthttp.Response) (bool, error) {
	call, _ := req.UserValue(callKey{}).(*Call)
	for {
		pooled, err := pool.AcquireConn(0, req.ConnectionClose())
		if err != nil {
			return false, err
		}
		c, _ := pooled.Conn().(*conn)
		if c.socket != nil && !c.usable(call) {
			pool.CloseConn(pooled) // nothing of this request was sent on it
			continue
		}
		reusable, err := c.exchange(call, pool)
		if reusable && !req.ConnectionClose() && !resp.ConnectionClose() && !t.set.closed.Load() {
			pool.ReleaseConn(pooled)
		} else {
			pool.CloseConn(pooled)
		}
		return false, err
	}
}

// conn is a place in fasthttp's pool. Its first call connects it, since fasthttp's dial knows no call.
type conn struct {
	net.Conn
	address string
	name    string
	socket  *netio.Conn
	peer    dial.Peer
	under   *underTLS
	// failure is why the last read failed. fasthttp does not always pass it on.
	failure error
}

func unconnected(address string) (net.Conn, error) { return &conn{address: address}, nil }

// Handshake tells fasthttp not to add TLS of its own.
func (c *conn) Handshake() error { return nil }

func (c *conn) Close() error {
	if c.socket == nil {
		return nil
	}
	return c.socket.Close() // a TLS goodbye could wait, and each response has said where it ends
}

func (c *conn) Read(p []byte) (n int, err error) {
	n, c.failure = c.Conn.Read(p)
	return n, c.failure
}

// underTLS is the socket as crypto/tls sees it.
type underTLS struct {
	*netio.Conn
	polling bool
}

func (u *underTLS) Read(p []byte) (int, error) {
	if u.polling {
		return 0, netio.ErrInterrupted // temporary, so the TLS layer stays usable
	}
	return u.Conn.Read(p)
}

// drained reports whether the TLS layer, if any, holds nothing beyond the response.
func (c *conn) drained() bool {
	if c.under == nil {
		return true
	}
	c.under.polling = true
	n, err := c.Conn.Read(make([]byte, 1))
	c.under.polling = false
	return n == 0 && errors.Is(err, netio.ErrInterrupted)
}

// usable reports whether an idle connection is open, silent, and still where its name points.
func (c *conn) usable(call *Call) bool {
	if c.name != "" && call.Names.Follow {
		// No failure of DNS takes a live connection away.
		answer, err := call.Names.LookupBriefly(call.span.In(context.Background()), c.name)
		if err == nil && c.peer.LeftBehind(answer) {
			return false
		}
	}
	return c.socket.Quiet()
}

func (c *conn) connect(call *Call, secure bool) error {
	target, err := dial.ParseTarget(c.address, 0)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(call.span.In(context.Background()), call.deadline)
	defer cancel()
	call.stopWith(cancel)
	timeout := min(cmp.Or(call.ConnectTimeout, call.Timeout), call.Timeout)
	c.socket, c.peer, err = (&dial.Dialer{Names: call.Names, Options: netio.DialOptions{Timeout: timeout}}).Dial(ctx, target)
	c.Conn, c.name = c.socket, target.Name
	if err == nil && secure {
		host := cmp.Or(call.ServerName, strings.Trim(c.address[:strings.LastIndexByte(c.address, ':')], "[]"))
		c.under = &underTLS{Conn: c.socket}
		layer := tls.Client(c.under, call.Sockets.TLS.ClientConfig(host, call.Verify))
		c.Conn, err = layer, layer.HandshakeContext(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (c *conn) exchange(call *Call, pool *fasthttp.HostClient) (reusable bool, err error) {
	if c.socket == nil {
		if err := c.connect(call, pool.IsTLS); err != nil {
			return false, err
		}
	}
	_ = c.socket.SetDeadline(call.deadline) // fails only once closed, as the write then does
	call.stopWith(c.socket.Interrupt)
	writer, reader := pool.AcquireWriter(c), pool.AcquireReader(c)
	sendErr := call.request.Write(writer)
	if sendErr == nil {
		sendErr = writer.Flush()
	}
	// A server may answer and close before it has taken the whole body.
	if sendErr == nil || netio.Errno(sendErr) != 0 {
		err = c.receive(call, reader)
	}
	if sendErr != nil && (err != nil || netio.Errno(sendErr) == 0) {
		err = sendErr
	}
	reusable = err == nil && sendErr == nil && c.failure == nil && reader.Buffered() == 0 &&
		call.Response.StatusCode() != fasthttp.StatusSwitchingProtocols && c.drained()
	pool.ReleaseWriter(writer)
	pool.ReleaseReader(reader)
	c.peer.Report(err)
	return !call.stopWith(nil) && reusable, err
}

func (c *conn) receive(call *Call, reader *bufio.Reader) error {
	call.Response.SkipBody = call.request.Header.IsHead()
	err := call.Response.ReadLimitBody(reader, call.MaxBody)
	// Only a clean end of the stream may end a body that has no length.
	if c.failure != nil && (err != nil || !errors.Is(c.failure, io.EOF)) {
		return c.failure
	}
	if err != nil && !errors.Is(err, fasthttp.ErrBodyTooLarge) {
		return ErrInvalid
	}
	return err
}

// stopper ends whatever a call is waiting for.
type stopper struct {
	mu      sync.Mutex
	stopped bool
	stop    func()
}

// Interrupt makes the call fail soon. It does not block.
func (s *stopper) Interrupt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	if s.stop != nil {
		s.stop()
	}
}

// stopWith names what ends the next wait, or nil, and reports whether the call has been interrupted.
func (s *stopper) stopWith(stop func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stop = stop
	if s.stopped && stop != nil {
		stop()
	}
	return s.stopped
}
