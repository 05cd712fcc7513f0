package soak

import (
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"time"

	"gateway/tests/harness"
)

// talkTCP has messages echoed through the stream block: a proxy, and behind it a script.
func (s *soak) talkTCP() {
	r := s.newRequest("tcp")
	r.tenant = "" // no backend's fault excuses a failure
	s.judge("a TCP stream", r, s.echoOverTCP(r))
}

func (s *soak) echoOverTCP(r *request) error {
	secure := rand.IntN(2) == 0
	port := map[bool]string{false: "port_stream", true: "port_stream_tls"}[secure]
	conn, err := net.DialTimeout("tcp", harness.Addr(s.gateway.Port(port)), harness.Patience)
	if err != nil {
		return wrongAnswer{err}
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	if secure {
		conn = tls.Client(conn, trusting())
	}
	var length int
	_, err = converse(r, func(message []byte) error {
		length = len(message)
		_, err := conn.Write(message)
		return err
	}, func(echo *[]byte) error {
		*echo = make([]byte, length)
		_, err := io.ReadFull(conn, *echo)
		return err
	})
	return err
}

// talkUDP is talkTCP for one datagram.
func (s *soak) talkUDP() {
	r := s.newRequest("udp")
	r.tenant = ""
	s.judge("UDP", r, s.echoOverUDP(r))
}

func (s *soak) echoOverUDP(r *request) error {
	conn, err := net.Dial("udp", harness.Addr(s.gateway.Port("port_stream")))
	if err != nil {
		return wrongAnswer{err}
	}
	defer func() { _ = conn.Close() }()
	message, echo := payload(r.id, 1+r.upload%1200), make([]byte, 2000)
	if _, err := conn.Write(message); err != nil {
		return err
	}
	// A datagram that a kill lost gives no sign, so the wait is cut into steps.
	for end := time.Now().Add(harness.Patience); ; {
		_ = conn.SetDeadline(time.Now().Add(200 * time.Millisecond))
		n, err := conn.Read(echo)
		if err == nil && string(echo[:n]) != string(message) {
			return wrongf("an echo of %d bytes, starting %.40q", n, echo[:n])
		}
		if err == nil || s.metKill(r) || time.Now().After(end) {
			return err
		}
	}
}
