package supervisor

import (
	"bytes"
	"fmt"
	"net"
	"time"
)

// startStandby answers on the status listener while no child does.
func (s *supervisor) startStandby() {
	spec := s.inForce.settings.Status
	if s.standby != nil || spec == nil || s.listeners[spec.Key()] == nil {
		return
	}
	// On a failure probes wait in the backlog, and time out.
	file, err := s.listeners[spec.Key()].sockets[0].open(spec.String())
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	socket, err := net.FileListener(file)
	if err != nil {
		return
	}
	s.standby = socket
	go func(restarts uint64) {
		// A few at a time, so that clients cannot use up root's descriptors.
		for busy := make(chan struct{}, 16); ; {
			busy <- struct{}{}
			conn, err := socket.Accept()
			if err != nil {
				return
			}
			go func() {
				answerProbe(conn, restarts)
				<-busy
			}()
		}
	}(s.restarts)
}

func (s *supervisor) stopStandby() {
	if s.standby != nil {
		_ = s.standby.Close()
		s.standby = nil
	}
}

// answerProbe runs as root, so it looks at two words and parses nothing.
func answerProbe(conn net.Conn, restarts uint64) {
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(2 * time.Second))
	head, length := make([]byte, 16<<10), 0
	for !bytes.Contains(head[:length], []byte("\n\r\n")) {
		n, err := conn.Read(head[length:])
		length += n
		if err != nil || length == len(head) {
			return
		}
	}
	method, rest, _ := bytes.Cut(head[:length], []byte(" "))
	path := rest[:max(bytes.IndexAny(rest, " ?"), 0)]
	status, body := "503 Service Unavailable", "no process is serving\n"
	switch string(path) {
	case "/healthz":
		status, body = "200 OK", "ok\n"
	case "/metrics":
		status = "200 OK"
		body = fmt.Sprintf("# TYPE gateway_ready gauge\ngateway_ready 0\n"+
			"# TYPE gateway_restarts_total counter\ngateway_restarts_total %d\n", restarts)
	}
	answer := fmt.Sprintf("HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\n"+
		"Cache-Control: no-store\r\nConnection: close\r\n\r\n", status, len(body))
	if string(method) != "HEAD" {
		answer += body
	}
	_, _ = conn.Write([]byte(answer))
}
