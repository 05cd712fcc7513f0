package redisclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"strings"
	"syscall"

	"gateway/internal/cosocket"
	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
)

type dialer struct {
	Options
	trust *cosocket.TLSSettings
}

func (d *dialer) dial(ctx context.Context, _, addr string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	c, err := d.connect(ctx, addr)
	switch {
	case err == nil:
		return c, nil
	case ctx.Err() != nil:
		return nil, &connectError{ErrTimeout}
	}
	return nil, &connectError{plain(err)}
}

func (d *dialer) connect(ctx context.Context, addr string) (*conn, error) {
	target, err := dial.ParseTarget(addr, 0)
	if err != nil {
		return nil, err
	}
	socket, peer, err := (&dial.Dialer{Names: &d.Names, Options: netio.DialOptions{Timeout: d.Timeout}}).Dial(ctx, target)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: socket, socket: socket, peer: peer, name: target.Name, dialer: d}
	if !d.TLS {
		return c, nil
	}
	host := cmp.Or(d.ServerName, strings.Trim(addr[:max(strings.LastIndexByte(addr, ':'), 0)], "[]"))
	layer := tls.Client(socket, d.trust.ClientConfig(host, d.Verify))
	if err := layer.HandshakeContext(ctx); err != nil {
		_ = socket.Close() // the handshake's error is the one to report
		return nil, err
	}
	c.Conn = layer
	return c, nil
}

// conn is a connection in go-redis's pool.
type conn struct {
	net.Conn
	socket *netio.Conn
	peer   dial.Peer
	name   string
	dialer *dialer
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, c.failed(err)
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	return n, c.failed(err)
}

func (c *conn) failed(err error) error {
	if err == nil {
		return nil
	}
	c.peer.Report(err)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return ErrTimeout
	}
	return ErrClosed
}

// SyscallConn is how go-redis checks a pooled connection before each use. It
// fails if the server has closed it, or its name has moved to another address.
func (c *conn) SyscallConn() (syscall.RawConn, error) {
	if !c.socket.Quiet() {
		return nil, ErrClosed
	}
	if names := &c.dialer.Names; c.name != "" && names.Follow {
		// No failure of DNS takes a live connection away.
		if answer, err := names.LookupBriefly(context.Background(), c.name); err == nil && c.peer.LeftBehind(answer) {
			return nil, ErrClosed
		}
	}
	return checked{}, nil
}

// checked is the RawConn of a connection that needs no further look.
type checked struct{}

func (checked) Control(func(uintptr)) error    { return nil }
func (checked) Read(func(uintptr) bool) error  { return nil }
func (checked) Write(func(uintptr) bool) error { return nil }
