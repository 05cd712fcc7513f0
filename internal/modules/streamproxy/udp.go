package streamproxy

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"gateway/internal/net/dial"
	"gateway/internal/stream/streamcore"
	"gateway/internal/upstream/peers"
)

// retiredTimeout is how long a UDP session of a replaced configuration waits for responses.
// It gets no more requests, so a longer wait would only hold that configuration's memory.
const retiredTimeout = 2 * time.Second

// udpRelay is a proxy's state in a UDP session.
type udpRelay struct {
	*proxy
	// mu makes taking a request, and judging the session complete, one step each.
	mu                  sync.Mutex
	requests, responses int64
	failure             error // of the peer
	// lastResponse completes the session. It is sent once the peer is free, so that the
	// client's next request is balanced without this one.
	lastResponse []byte
}

func (p *proxy) relayDatagrams() streamcore.Status {
	s, u := p.session, &udpRelay{proxy: p}
	var downward sync.WaitGroup
	first := s.Ahead()
	if p.settings.proxyProtocol != 0 {
		first = append(p.proxyHeader(), first...)
	}
	u.requests++
	u.send(first)
	downward.Go(u.relayResponses)
	u.relayRequests()
	s.Datagrams.Detach()
	_ = p.datagrams.Close() // which ends the wait for responses
	downward.Wait()
	if u.lastResponse != nil {
		p.Count(peers.Answered)
		p.finish()
		p.reply(u.lastResponse)
	}

	expected := p.settings.responses != unlimited && u.responses < int64(p.settings.responses)*u.requests
	switch {
	case u.failure != nil && u.lastResponse == nil:
		p.Diagnose(u.failure, false)
		p.Fail(peers.Failed, 0)
		return streamcore.OK // as in nginx
	case p.cause == timedOut && expected:
		result, level, text := p.Diagnose(os.ErrDeadlineExceeded, false)
		s.Logf(level, "%s", text)
		p.Fail(result, 0)
		return streamcore.BadGateway
	case !s.Informs():
	case p.cause == shutDown:
		s.Infof("disconnected on shutdown")
	case p.cause == timedOut:
		s.Infof("udp timed out, packets from/to client:%d/%d%s", u.requests, u.responses, p.counts())
	default:
		s.Infof("udp done, packets from/to client:%d/%d%s", u.requests, u.responses, p.counts())
	}
	if u.lastResponse == nil {
		p.Count(peers.Answered)
	}
	return streamcore.OK
}

// relayRequests returns when the session has ended.
func (u *udpRelay) relayRequests() {
	s, timeout, expired := u.session, u.Choice.Timeouts.Read, timedOut
	retired, idle := s.Retired, time.NewTimer(timeout)
	defer idle.Stop()
	var heldUntil time.Duration
	if u.up.rate > 0 {
		heldUntil = u.Elapsed() + time.Duration(u.up.read.Load()*1000/u.up.rate)*time.Millisecond
	}
	for {
		select {
		case <-u.done:
			return
		case <-retired:
			retired = nil
			if timeout > retiredTimeout {
				timeout, expired = retiredTimeout, shutDown
				idle.Reset(timeout)
			}
		case <-idle.C:
			if left := u.idleLeft(timeout); left > 0 {
				idle.Reset(left)
			} else {
				u.end(expired)
			}
		case <-s.Datagrams.Arrived():
			// As in nginx, a datagram beyond proxy_upload_rate is dropped.
			datagram, ok := u.take(u.up.rate > 0 && (u.Elapsed() < heldUntil || u.allowance(&u.up) <= 0))
			if ok {
				u.send(datagram)
			}
			if ok && u.up.rate > 0 {
				heldUntil = u.Elapsed() + time.Duration(int64(len(datagram))*1000/u.up.rate)*time.Millisecond
			}
		}
	}
}

// take leaves the datagram for another session if this one is over.
func (u *udpRelay) take(drop bool) ([]byte, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	select {
	case <-u.done:
		return nil, false
	default:
	}
	datagram, ok := u.session.Datagrams.Take()
	if !ok || drop {
		return nil, false
	}
	u.requests++
	u.session.Received.Add(int64(len(datagram)))
	return datagram, true
}

func (u *udpRelay) send(datagram []byte) {
	u.moved(&u.up, len(datagram))
	switch err := dial.SendNow(u.datagrams, datagram, nil); {
	case err == nil:
		u.up.written.Add(int64(len(datagram)))
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENOBUFS): // lost, as it might be on the way
	case errors.Is(err, syscall.EMSGSIZE): // no fault of the peer
		u.logFailure("send()", err, true)
	default:
		u.failed("send()", err)
	}
	if u.requests == int64(u.settings.requests) {
		u.session.Datagrams.Detach()
	}
	u.judge(0)
}

func (u *udpRelay) failed(call string, err error) {
	u.logFailure(call, err, true)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.failure = err
	u.end(upstreamLeft)
}

func (u *udpRelay) relayResponses() {
	raw, err := u.datagrams.SyscallConn()
	for err == nil && (u.down.rate == 0 || u.awaitAllowance(&u.down) > 0) {
		var n int
		var buffer *[]byte
		closed := raw.Read(func(fd uintptr) (done bool) {
			buffer = u.settings.buffers.Get().(*[]byte)
			n, err = syscall.Read(int(fd), *buffer)
			if err == syscall.EAGAIN { //nolint:errorlint // it is returned bare
				u.settings.buffers.Put(buffer)
				return false
			}
			return true
		})
		if closed != nil {
			return
		}
		if err == nil {
			u.respond((*buffer)[:n])
		}
		u.settings.buffers.Put(buffer)
		if err == nil && u.down.rate > 0 {
			u.pause(&u.down, int64(n))
		}
	}
	if err != nil {
		u.failed("recv()", err)
	}
}

// judge counts responses, and ends the session if proxy_requests and proxy_responses are met.
func (u *udpRelay) judge(responses int64) (met bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.responses += responses
	c := u.settings
	met = u.requests >= int64(c.requests) && c.responses != unlimited && u.responses >= int64(c.responses)*u.requests
	if met {
		u.end(complete)
	}
	return met
}

func (u *udpRelay) respond(datagram []byte) {
	u.moved(&u.down, len(datagram))
	switch {
	case u.lastResponse != nil: // the session is over
	case u.judge(1):
		u.lastResponse = bytes.Clone(datagram)
	default:
		u.reply(datagram)
	}
}

// reply sends a datagram to the client.
func (p *proxy) reply(datagram []byte) {
	if _, err := p.session.Write(datagram); err != nil && !errors.Is(err, syscall.EAGAIN) {
		p.logFailure("sendmsg()", err, false)
		p.end(clientLeft)
	}
}
