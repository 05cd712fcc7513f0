package bench

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/net/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"gateway/tests/harness"
)

// An operation makes one exchange with a server, and checks the answer.
type operation func() error

// A client opens what n concurrent users need, until the test ends.
type client func(t testing.TB, server *harness.Gateway, n int) []operation

// streamsPerConnection is how many users share an HTTP/2 connection.
const streamsPerConnection = 8

// each makes a client of users that share nothing.
func each(open func(t testing.TB, server *harness.Gateway, user int) operation) client {
	return func(t testing.TB, server *harness.Gateway, n int) (users []operation) {
		for user := range n {
			users = append(users, open(t, server, user))
		}
		return users
	}
}

// multiplexed makes a client of users that share connections.
func multiplexed(open func(t testing.TB, addr string) operation) client {
	return func(t testing.TB, server *harness.Gateway, n int) (users []operation) {
		var shared operation
		for user := range n {
			if user%streamsPerConnection == 0 {
				shared = open(t, harness.Addr(server.Port("port_h2")))
			}
			users = append(users, shared)
		}
		return users
	}
}

func expect(status int, got, want []byte) error {
	if status != http.StatusOK || !bytes.Equal(got, want) {
		return fmt.Errorf("got %d and %d bytes, %.200q; want 200 and %d bytes, %.200q", status, len(got), got, len(want), want)
	}
	return nil
}

func get(path, host, headers string) []byte {
	return []byte("GET " + path + " HTTP/1.1\r\nHost: " + host + "\r\nUser-Agent: bench\r\nAccept: */*\r\n" + headers + "\r\n")
}

func post(path, body string) []byte {
	return fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: bench\r\nContent-Length: %d\r\n\r\n%s", path, len(body), body)
}

func dial(t testing.TB, addr string) net.Conn {
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// exchange repeats a request on one connection.
func exchange(conn net.Conn, request, want []byte) operation {
	reader, reply := bufio.NewReader(conn), new(fasthttp.Response)
	return func() error {
		_ = conn.SetDeadline(time.Now().Add(harness.Patience)) // A closed connection fails the write too.
		if _, err := conn.Write(request); err != nil {
			return err
		}
		if err := reply.Read(reader); err != nil {
			return err
		}
		return expect(reply.StatusCode(), reply.Body(), want)
	}
}

func keepAlive[Text string | []byte](request []byte, want Text) client {
	return each(func(t testing.TB, server *harness.Gateway, _ int) operation {
		return exchange(dial(t, server.Addr()), request, []byte(want))
	})
}

func routedClient(t testing.TB, server *harness.Gateway, user int) operation {
	return exchange(dial(t, server.Addr()), get("/routed/small", fmt.Sprintf("api-t%d.example.test", user%tenants), ""), smallFile)
}

// tlsConfig offers one key exchange, or Go's server would pick a post-quantum one that OpenSSL 3.0 lacks.
var tlsConfig = &tls.Config{InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{tls.X25519}}

func handshakeClient(_ testing.TB, server *harness.Gateway, _ int) operation {
	addr, request := harness.Addr(server.Port("port_tls")), get("/hello", "bench", "Connection: close\r\n")
	return func() error {
		conn, err := tls.DialWithDialer(&net.Dialer{Timeout: harness.Patience}, "tcp", addr, tlsConfig)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close() }()
		return exchange(conn, request, []byte("hello\n"))()
	}
}

func secureDownloadClient(t testing.TB, server *harness.Gateway, _ int) operation {
	conn := tls.Client(dial(t, harness.Addr(server.Port("port_tls"))), tlsConfig)
	return exchange(conn, get("/files/large", "bench", ""), largeFile)
}

func http2Client(t testing.TB, addr string) operation {
	transport := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1, DisableCompression: true}
	transport.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(transport.CloseIdleConnections)
	web := &http.Client{Transport: transport, Timeout: harness.Patience}
	return func() error {
		reply, err := web.Get("http://" + addr + "/files/small")
		if err != nil {
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		body, err := io.ReadAll(reply.Body)
		if err != nil {
			return err
		}
		return expect(reply.StatusCode, body, smallFile)
	}
}

var message = pattern(128)

func grpcClient(t testing.TB, addr string) operation {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return func() error {
		var reply []byte
		if err := conn.Invoke(t.Context(), "/bench.Echo/Say", &message, &reply, grpc.ForceCodec(rawCodec{})); err != nil {
			return err
		}
		return expect(http.StatusOK, reply, message)
	}
}

func websocketClient(t testing.TB, server *harness.Gateway, _ int) operation {
	config, err := websocket.NewConfig("ws://"+server.Addr()+"/websocket", "http://bench/")
	must(t, err)
	conn, err := websocket.NewClient(config, dial(t, server.Addr()))
	must(t, err)
	reply := make([]byte, len(message))
	return func() error {
		_ = conn.SetDeadline(time.Now().Add(harness.Patience)) // A closed connection fails the write too.
		if _, err := conn.Write(message); err != nil {
			return err
		}
		if _, err := io.ReadFull(conn, reply); err != nil {
			return err
		}
		return expect(http.StatusOK, reply, message)
	}
}
