package cosocket

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"

	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/net/resolver"
	"gateway/internal/sys/errlog"
)

// MaxDatagram is the most that one receive returns, as in nginx.
const MaxDatagram = 8192

// ErrBusy is the error of a call on a datagram socket that another is waiting on.
var ErrBusy = errors.New("socket busy")

var datagrams = sync.Pool{New: func() any { return new([MaxDatagram]byte) }}

// A Datagram is the socket of ngx.socket.udp. The zero value is closed.
type Datagram struct {
	// Timeout, unless zero, overrides the read timeout of the settings.
	Timeout time.Duration
	// Local, if valid, is the address to send from.
	Local netip.Addr

	settings *Settings
	conn     dial.DatagramConn
	peer     dial.Peer
	busy     bool
}

// IsOpen reports whether the socket has a peer.
func (d *Datagram) IsOpen() bool { return d.conn != nil }

// Busy reports whether a call is waiting on the socket.
func (d *Datagram) Busy() bool { return d.busy }

// Close closes the socket, if it is open.
func (d *Datagram) Close() {
	if d.conn != nil {
		_ = d.conn.Close()
		d.conn = nil
	}
}

func (d *Datagram) wait(c Caller, op string, peer dial.Target, run func(context.Context)) {
	defer func() { d.busy = false }()
	d.busy = true
	c.Wait(Wait{Op: op, Peer: peer, Call: newJob(run)})
}

// SetPeer opens the socket towards host.
func (d *Datagram) SetPeer(c Caller, settings *Settings, names *resolver.Settings, host string, port uint16) error {
	d.Close()
	d.settings = settings
	target, err := dial.ParseTarget(host, port)
	d.peer = dial.Peer{Addr: target.Addr}
	if err == nil && target.Name != "" {
		err = d.resolve(c, names, target)
	}
	if err == nil {
		err = d.open(names)
		if err != nil {
			c.Log(errlog.Crit, failedCall(err)+"() failed "+errlog.Errno(err))
			err = reasonFor(err)
		}
	}
	if err != nil {
		c.Failed()
	}
	return err
}

func (d *Datagram) resolve(c Caller, names *resolver.Settings, target dial.Target) (err error) {
	answer := names.Cached(target.Name)
	if answer == nil {
		d.wait(c, "resolve", target, func(ctx context.Context) { answer, err = names.Lookup(c.Span().In(ctx), target.Name) })
	}
	if err == nil {
		d.peer = dial.Peer{Addr: netio.Addr{IP: netip.AddrPortFrom(answer.Addrs[rand.N(len(answer.Addrs))], target.Port)}, Answer: answer}
	}
	return err
}

func (d *Datagram) open(names *resolver.Settings) (err error) {
	addr := d.peer.Addr
	if addr.IP.IsValid() {
		addr.IP = names.Env.Route(addr.IP)
	}
	d.conn, err = dial.Datagram(addr, netio.DialOptions{Local: netip.AddrPortFrom(d.Local, 0)})
	return err
}

// Send sends one datagram. It never waits.
func (d *Datagram) Send(c Caller, data []byte) error {
	return d.failure(c, dial.SendNow(d.conn, data, nil), "send()")
}

// Receive returns the next datagram, cut to size bytes.
func (d *Datagram) Receive(c Caller, size int) (data string, err error) {
	conn := d.conn
	d.wait(c, "receive from", dial.Target{Addr: d.peer.Addr}, func(ctx context.Context) {
		buf := datagrams.Get().(*[MaxDatagram]byte)
		defer datagrams.Put(buf)
		err = conn.SetReadDeadline(time.Now().Add(cmp.Or(d.Timeout, d.settings.Read)))
		if err != nil {
			return
		}
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		var n int
		n, err = conn.Read(buf[:])
		data = string(buf[:max(0, min(n, size))])
	})
	return data, d.failure(c, err, "recv()")
}

func (d *Datagram) failure(c Caller, err error, call string) error {
	if err == nil {
		return nil
	}
	d.peer.Report(err)
	c.Failed()
	reason := reasonFor(err)
	if !errors.Is(reason, ErrTimeout) {
		c.Log(errlog.Error, call+" failed "+errlog.Errno(err))
	} else if d.settings.LogErrors {
		c.Log(errlog.Error, "lua udp socket read timed out")
	}
	return reason
}
