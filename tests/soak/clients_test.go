package soak

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"gateway/tests/harness"
)

var (
	httpPaths     = []string{"/buffered", "/buffered", "/streamed", "/compressed", "/named", "/captured", "/watched"}
	errBadGateway = errors.New("status 502")
)

// startClients starts the load. The function that it returns closes the shared connections.
func (s *soak) startClients(ctx context.Context, running *sync.WaitGroup) (closeAll func()) {
	repeat := func(clients int, step func()) {
		for range clients {
			running.Go(func() {
				for rest(ctx, rand.N(2**pause+1)) {
					step()
				}
			})
		}
	}
	transport := &http.Transport{Protocols: new(http.Protocols), TLSClientConfig: trusting(), DisableCompression: true}
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(true)
	channel := s.dialGRPC()

	repeat(2, func() { s.visitHTTP1(ctx, false) })
	repeat(2, func() { s.visitHTTP1(ctx, true) })
	repeat(2, func() { s.askHTTP2(transport, "HTTP/2", "http://127.0.0.1:{{port_h2c}}") })
	repeat(2, func() { s.askHTTP2(transport, "HTTP/2 with TLS", "https://127.0.0.1:{{port_tls}}") })
	repeat(2, func() {
		r := s.newRequest("/soak.Echo/Stream")
		s.judge("gRPC", r, s.callGRPC(channel, r))
	})
	repeat(2, func() {
		r := s.newRequest("/socket", "/scripted")
		s.judge("WebSocket", r, s.talkWebSocket(r))
	})
	repeat(2, s.talkTCP)
	repeat(1, s.talkUDP)
	repeat(2, s.askCache)
	return func() {
		transport.CloseIdleConnections()
		_ = channel.Close()
	}
}

func trusting() *tls.Config { return &tls.Config{InsecureSkipVerify: true} }

// dial returns a connection, and the socket under it.
func (s *soak) dial(secure bool) (conn, socket net.Conn, err error) {
	port := "port"
	if secure {
		port = "port_tls"
	}
	socket, err = net.DialTimeout("tcp", harness.Addr(s.gateway.Port(port)), harness.Patience)
	if err != nil {
		return nil, nil, wrongAnswer{err}
	}
	if secure {
		return tls.Client(socket, trusting()), socket, nil
	}
	return socket, socket, nil
}

func (r *request) header() http.Header {
	return http.Header{"X-Id": {r.id}, "X-Tenant": {r.tenant}, "X-Size": {strconv.Itoa(r.download)}, "Accept-Encoding": {"gzip"}}
}

func (r *request) http(ctx context.Context, origin string) *http.Request {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, origin+r.path, bytes.NewReader(payload(r.id, r.upload)))
	req.Header = r.header()
	if r.upload%2 == 1 {
		req.ContentLength = -1
	}
	return req
}

// visitHTTP1 makes some requests on one connection. It does without net/http's
// client, whose retries would hide a connection that was closed under a request.
func (s *soak) visitHTTP1(ctx context.Context, secure bool) {
	protocol := map[bool]string{false: "HTTP/1.1", true: "HTTP/1.1 with TLS"}[secure]
	kills := s.kills.Load()
	conn, socket, err := s.dial(secure)
	if err != nil {
		s.fail("%s: %v", protocol, err)
		return
	}
	defer func() { _ = socket.Close() }()
	reader := bufio.NewReader(conn)
	for left := rand.IntN(40); left >= 0 && rest(ctx, rand.N(2**pause+1)); left-- {
		r := s.newRequest(httpPaths...)
		r.kills = kills // A kill ends an idle connection too.
		_ = conn.SetDeadline(time.Now().Add(harness.Patience))
		closing, err := s.askHTTP1(conn, reader, r)
		if errors.Is(err, errAborted) && rand.IntN(2) == 0 {
			resetConn(socket)
		}
		s.judge(protocol, r, err)
		if err != nil || closing {
			return
		}
	}
}

func (s *soak) askHTTP1(conn net.Conn, reader *bufio.Reader, r *request) (closing bool, err error) {
	var wire bytes.Buffer
	_ = r.http(context.Background(), "http://site.test").Write(&wire)
	if r.abort && rand.IntN(2) == 0 {
		_, _ = conn.Write(wire.Next(pick(wire.Len(), rand.IntN(wire.Len()))))
		time.Sleep(rand.N(3 * time.Millisecond))
		return true, errAborted
	}
	for _, piece := range [][]byte{wire.Next(rand.IntN(wire.Len())), wire.Bytes()} {
		if _, err := conn.Write(piece); err != nil {
			return true, err
		}
	}
	reply, err := http.ReadResponse(reader, nil)
	if err != nil {
		return true, err
	}
	if err := s.checkReply(r, reply); err != nil {
		return true, err // closing the body would read the rest of it
	}
	return reply.Close, reply.Body.Close()
}

func (s *soak) askHTTP2(transport *http.Transport, protocol, origin string) {
	r := s.newRequest(httpPaths...)
	patience := harness.Patience
	if r.abort && rand.IntN(2) == 0 {
		patience = rand.N(3 * time.Millisecond)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	reply, err := transport.RoundTrip(r.http(ctx, s.gateway.Expand(origin)))
	if err == nil {
		err = s.checkReply(r, reply)
		_ = reply.Body.Close()
	}
	if patience != harness.Patience && errors.Is(err, context.DeadlineExceeded) {
		err = errAborted
	}
	s.judge(protocol, r, err)
}

func (s *soak) checkReply(r *request, reply *http.Response) (err error) {
	s.taken(r)
	switch reply.StatusCode {
	case http.StatusOK:
	case http.StatusBadGateway:
		return errBadGateway
	default:
		return wrongf("status %d", reply.StatusCode)
	}
	if err := s.checkLabels(r, reply.Header.Get, payload(r.id, r.upload)); err != nil {
		return err
	}
	if r.abort {
		return errAborted
	}
	if r.download > 100_000 {
		time.Sleep(rand.N(40 * time.Millisecond)) // so that the gateway has to hold the reply
	}
	var body io.Reader = reply.Body
	if reply.Header.Get("Content-Encoding") == "gzip" {
		body, err = gzip.NewReader(body)
		if err != nil {
			return err
		}
	}
	got, err := io.ReadAll(body)
	if want := payload(r.id, r.download); !bytes.HasPrefix(want, got) || err == nil && len(got) != len(want) {
		return wrongf("a body of %d bytes, starting %.40q", len(got), got)
	}
	if err != nil {
		return fmt.Errorf("after %d bytes: %w", len(got), err)
	}
	return nil
}
