//go:build linux && !portablepoll

package netio

import (
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// shortReadDrains holds because epoll reports a hang-up apart from bytes: after a
// short read, anything further raises a new event.
const shortReadDrains = true

// registration tells a Conn's events from those of an earlier socket that had the
// same descriptor number.
type registration struct{ serial int32 }

// poller is an edge-triggered epoll set, and the Conn of each descriptor in it.
type poller struct {
	fd    int
	conns atomic.Pointer[[]atomic.Pointer[Conn]] // replaced when it grows

	mu     sync.Mutex // for writers of conns
	serial int32
}

// Descriptors belong to the process, so there is one poller, which reloads share.
var (
	processPoller atomic.Pointer[poller]
	pollerStart   sync.Mutex
)

// getPoller starts the poller if need be. A failure, say for want of descriptors, is
// not remembered.
func getPoller() (*poller, error) {
	if p := processPoller.Load(); p != nil {
		return p, nil
	}
	pollerStart.Lock()
	defer pollerStart.Unlock()
	if p := processPoller.Load(); p != nil {
		return p, nil
	}
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	// The flag is what makes os.NewFile hand the descriptor to Go's own poller.
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return nil, os.NewSyscallError("fcntl", err)
	}
	raw, err := os.NewFile(uintptr(fd), "epoll").SyscallConn()
	if err != nil {
		return nil, err
	}
	p := &poller{fd: fd}
	p.conns.Store(new([]atomic.Pointer[Conn]))
	go p.run(raw)
	processPoller.Store(p)
	return p, nil
}

// run waits in Go's poller and not in epoll_wait, so it holds no thread and the
// goroutines that it wakes can run on the thread that found the events.
func (p *poller) run(raw syscall.RawConn) {
	events := make([]unix.EpollEvent, 256)
	err := raw.Read(func(uintptr) (done bool) {
		for {
			n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd),
				uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
			if errno == unix.EINTR {
				continue
			}
			if errno != 0 {
				panic(os.NewSyscallError("epoll_pwait", errno))
			}
			notePoll(int(n))
			p.deliver(events[:n])
			if int(n) < len(events) {
				return false
			}
		}
	})
	panic(err) // no socket could ever wake again
}

func (p *poller) deliver(events []unix.EpollEvent) {
	conns := *p.conns.Load()
	for _, event := range events {
		c := conns[event.Fd].Load()
		if c == nil || c.watch.serial != event.Pad {
			continue
		}
		var in, out uint32
		if event.Events&unix.EPOLLIN != 0 {
			in = ready
		}
		if event.Events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0 {
			in = ready | hungUp
		}
		if event.Events&(unix.EPOLLOUT|unix.EPOLLHUP|unix.EPOLLERR) != 0 {
			out = ready
		}
		c.notify(in, out)
	}
}

func (p *poller) add(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.serial++
	c.watch.serial = p.serial
	conns := *p.conns.Load()
	if c.fd >= len(conns) {
		grown := make([]atomic.Pointer[Conn], 2*c.fd+64)
		for i := range conns {
			grown[i].Store(conns[i].Load())
		}
		p.conns.Store(&grown)
		conns = grown
	}
	conns[c.fd].Store(c)
}

func (p *poller) remove(c *Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	(*p.conns.Load())[c.fd].Store(nil)
}

// register starts events for c, or closes its descriptor.
func (c *Conn) register() error {
	p, err := getPoller()
	if err != nil {
		_ = unix.Close(c.fd)
		return err
	}
	p.add(c)
	event := unix.EpollEvent{
		Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET,
		Fd:     int32(c.fd),
		Pad:    c.watch.serial,
	}
	if err := unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, c.fd, &event); err != nil {
		c.closeDescriptor()
		return os.NewSyscallError("epoll_ctl", err)
	}
	return nil
}

func (c *Conn) registerListener() error { return c.register() }

// unregister is needed only for a socket with duplicates: closing the last descriptor
// of a socket takes it out of the set.
func (c *Conn) unregister() {
	_ = unix.EpollCtl(processPoller.Load().fd, unix.EPOLL_CTL_DEL, c.fd, nil) // fails only if done already
}

func (c *Conn) closeDescriptor() {
	processPoller.Load().remove(c)
	_ = unix.Close(c.fd) // the descriptor is gone whatever close reports
}
