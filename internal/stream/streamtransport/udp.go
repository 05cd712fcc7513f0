package streamtransport

import (
	"bytes"
	"cmp"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/stream/streamcore"
)

const (
	maxDatagram = 65535
	// maxQueued bounds the memory of one client's datagrams that its session has yet to take.
	// Each counts for queuedOverhead more than its length.
	maxQueued, queuedOverhead = 1 << 20, 64
	// readPause is the rest after a failure to read, which might otherwise repeat at once.
	readPause = 100 * time.Millisecond
	// replyGrace is how long sessions can still reply through a socket that is read no more.
	replyGrace = 5 * time.Second
)

// udpSocket sorts a socket's datagrams into flows.
type udpSocket struct {
	net.PacketConn
	owner *listener

	mu    sync.Mutex // also guards the flows' queues
	flows map[flowKey]*flow
	// sessions counts those that are running, which may have left flows.
	sessions sync.WaitGroup
}

// flowKey is a client, and the address that it sent to if the socket has several.
type flowKey struct {
	remote netio.Addr
	local  netip.Addr
}

// flow is the datagrams of one session. It implements streamcore.Datagrams.
type flow struct {
	flowKey
	socket  *udpSocket
	gen     *Generation
	arrived chan struct{}
	queue   [][]byte
	queued  int
}

func newUDPSocket(ln *listener, file *os.File) (socket, error) {
	conn, err := net.FilePacketConn(file)
	if err != nil {
		return nil, err
	}
	// A reply must come from the address that was asked, which a wildcard does not tell.
	if ip := ln.spec.Addr.Addr(); ip == netip.IPv4Unspecified() {
		err = ipv4.NewPacketConn(conn).SetControlMessage(ipv4.FlagDst, true)
	} else if ip.IsUnspecified() {
		err = ipv6.NewPacketConn(conn).SetControlMessage(ipv6.FlagDst, true)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &udpSocket{PacketConn: conn, owner: ln, flows: map[flowKey]*flow{}}, nil
}

func (u *udpSocket) serve() {
	data, control := make([]byte, maxDatagram), make([]byte, 128)
	for {
		n, key, err := u.read(data, control)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		} else if err != nil {
			u.owner.logFailure("recvmsg()", err)
			time.Sleep(readPause)
			continue
		}
		u.deliver(key, bytes.Clone(data[:n]))
	}
}

func (u *udpSocket) stop() { _ = u.SetReadDeadline(time.Unix(1, 0)) } // fails only once closed

// release keeps the socket for the replies that are on their way, which no other can send.
func (u *udpSocket) release() {
	closeSocket := func() { _ = u.Close() } // nothing is lost if it fails
	late := time.AfterFunc(replyGrace, closeSocket)
	go func() {
		u.sessions.Wait()
		late.Stop()
		closeSocket()
	}()
}

func (u *udpSocket) read(data, control []byte) (n int, key flowKey, err error) {
	conn, overIP := u.PacketConn.(*net.UDPConn)
	if !overIP {
		n, from, err := u.ReadFrom(data)
		if from, ok := from.(*net.UnixAddr); ok && from != nil {
			key.remote.Path = from.Name
		}
		return n, key, err
	}
	n, size, _, from, err := conn.ReadMsgUDPAddrPort(data, control)
	key.remote.IP = from
	if size == 0 {
		return n, key, err
	}
	// A message that cannot be parsed leaves the choice of a reply's address to the system.
	if from.Addr().Is4() {
		var message ipv4.ControlMessage
		_ = message.Parse(control[:size])
		key.local, _ = netip.AddrFromSlice(message.Dst.To4())
	} else {
		var message ipv6.ControlMessage
		_ = message.Parse(control[:size])
		key.local, _ = netip.AddrFromSlice(message.Dst)
	}
	return n, key, err
}

func (u *udpSocket) deliver(key flowKey, datagram []byte) {
	u.mu.Lock()
	defer u.mu.Unlock()
	f, size := u.flows[key], len(datagram)+queuedOverhead
	// After a reload a client's next datagram takes the new configuration, as in nginx.
	if f == nil || f.gen != u.owner.binding.Load().gen {
		u.begin(key, [][]byte{datagram}, size)
		return
	}
	if f.queued+size <= maxQueued {
		f.queue, f.queued = append(f.queue, datagram), f.queued+size
		f.signal()
	}
}

// begin starts a session with the datagrams given, if there is room. The lock is held.
func (u *udpSocket) begin(key flowKey, queue [][]byte, queued int) {
	f := &flow{flowKey: key, socket: u, arrived: make(chan struct{}, 1), queue: queue, queued: queued}
	s, spec := &streamcore.Session{Datagrams: f}, u.owner.spec
	local := netio.Addr{IP: netip.AddrPortFrom(cmp.Or(key.local, spec.Addr.Addr()), spec.Addr.Port()), Path: spec.Path}
	f.gen = u.owner.admit(s, func(stats *config.Stats) *inbound.Connection {
		return inbound.NewConnection(stats, local, key.remote.IP)
	})
	if f.gen == nil {
		return
	}
	if key.remote != (netio.Addr{}) { // Unix clients with no name cannot be told apart
		u.flows[key] = f
	}
	u.sessions.Go(func() { f.gen.run(s) })
}

func (f *flow) signal() {
	select {
	case f.arrived <- struct{}{}:
	default:
	}
}

func (f *flow) Arrived() <-chan struct{} { return f.arrived }

func (f *flow) Take() ([]byte, bool) {
	f.socket.mu.Lock()
	defer f.socket.mu.Unlock()
	if len(f.queue) == 0 {
		return nil, false
	}
	datagram := f.queue[0]
	f.queue[0], f.queue, f.queued = nil, f.queue[1:], f.queued-len(datagram)-queuedOverhead
	if len(f.queue) > 0 {
		f.signal()
	}
	return datagram, true
}

func (f *flow) Detach() {
	u := f.socket
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.flows[f.flowKey] == f {
		delete(u.flows, f.flowKey)
	}
	if len(f.queue) > 0 {
		u.begin(f.flowKey, f.queue, f.queued)
		f.queue, f.queued = nil, 0
	}
}

func (f *flow) Send(p []byte) error {
	conn, overIP := f.socket.PacketConn.(*net.UDPConn)
	if !overIP {
		// A Unix client that does not read would block the write; it loses the datagram as over UDP.
		return dial.SendNow(f.socket.PacketConn.(*net.UnixConn), p, &syscall.SockaddrUnix{Name: f.remote.Path})
	}
	var control []byte
	if f.local.Is4() || f.local.Is4In6() {
		control = (&ipv4.ControlMessage{Src: f.local.AsSlice()}).Marshal()
	} else if f.local.IsValid() {
		control = (&ipv6.ControlMessage{Src: f.local.AsSlice()}).Marshal()
	}
	_, _, err := conn.WriteMsgUDPAddrPort(p, control, f.remote.IP)
	return err
}
