package tests

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gateway/internal/net/resolver/dnstest"
	"gateway/tests/harness"
)

func streamConfig(inside string) string { return "events {} stream { " + inside + "\n}\n" }

// streamPeer serves each connection to addr with handle, until the test ends or it is closed.
func streamPeer(t *testing.T, addr string, handle func(net.Conn)) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = conn.Close() }()
				handle(conn)
			}()
		}
	}()
	return l
}

func echoStream(conn net.Conn) { _, _ = io.Copy(conn, conn) }

// startStreams starts a stream block in which {{echo}} is a TCP echo server.
func startStreams(t *testing.T, inside string) *harness.Gateway {
	t.Helper()
	t.Parallel()
	g := harness.New(t)
	g.Vars["echo"] = streamPeer(t, "127.0.0.1:0", echoStream).Addr().String()
	return g.Start(streamConfig(inside))
}

func dialStream(t *testing.T, network, addr string) net.Conn {
	t.Helper()
	conn, err := net.Dial(network, addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	return conn
}

// converse sends some text, and expects an answer.
func converse(t *testing.T, conn net.Conn, send, want string) {
	t.Helper()
	if send != "" { // over UDP an empty write is a datagram
		if _, err := io.WriteString(conn, send); err != nil {
			t.Fatal(err)
		}
	}
	got := make([]byte, len(want))
	if n, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("sent %.80q, got %.80q (%v), want %.80q", send, got[:n], err, want)
	}
}

// expectRest asserts all that comes until the gateway closes or resets the connection.
func expectRest(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	got, err := io.ReadAll(conn)
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() || string(got) != want {
		t.Fatalf("got %.80q (%v), want %.80q", got, err, want)
	}
}

func TestStreamBlockMayBeEmpty(t *testing.T) {
	t.Parallel()
	harness.Start(t, "stream { }\n"+harness.Server("return 200 ok;")).Get("/").Expect(200, "ok")
}

func TestStreamMistakesAreRefused(t *testing.T) {
	t.Parallel()
	for inside, want := range map[string]string{
		"server { listen 127.0.0.1:9; }":                                                    "no handler for server",
		"server { return a; }":                                                              `no "listen" is defined for server`,
		"server { listen 127.0.0.1; return a; }":                                            "invalid port",
		"server { listen 127.0.0.1:9 udp ssl; return a; }":                                  `"ssl" parameter is incompatible with "udp"`,
		"server { listen 127.0.0.1:9 ssl; return a; }":                                      `no "ssl_certificate" is defined`,
		"server { listen 127.0.0.1:9; return a; } server { listen 127.0.0.1:9; return b; }": `duplicate "127.0.0.1:9" address and port pair`,
		"server { listen 127.0.0.1:9; proxy_pass 127.0.0.1; }":                              `no port in upstream "127.0.0.1"`,
		"upstream u { server 127.0.0.1; }":                                                  `no port in upstream "127.0.0.1"`,
		"server { listen 127.0.0.1:9; return $uri; }":                                       `unknown "uri" variable`,
		"geo $a { proxy 127.0.0.1; }":                                                       `"proxy" is not allowed`,
		"server { listen 127.0.0.1:9; return a; proxy_ssl_verify_by_lua_block { } }":        "use proxy_ssl_verify",
		"server { listen 127.0.0.1:9 multipath; return a; }":                                "there is no Multipath TCP",
		"access_log a.log;":                                                                 "log format is not specified",
		"server { listen 127.0.0.1:9; return a; health_check; }":                            "health check requires an upstream",
	} {
		harness.Refused(t, streamConfig(inside), want)
	}
}

func TestStreamRelaysBothWaysAndLogs(t *testing.T) {
	g := startStreams(t, `log_format all '$status $protocol $bytes_received $bytes_sent $upstream_bytes_sent $upstream_addr';
		upstream u { server 127.0.0.1:{{port_dead}}; server {{echo}} backup; }
		server { listen 127.0.0.1:{{port}}; proxy_pass u; proxy_half_close on; access_log logs/s.log all; }`)
	conn, data := g.Dial(), bytes.Repeat([]byte("0123456789abc"), 400_000)
	go func() {
		_, _ = conn.Write(data)
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	expectRest(t, conn, string(data))
	g.WaitFile("logs/s.log", g.Expand(`(?m)^200 TCP 5200000 5200000 0, 5200000 127.0.0.1:{{port_dead}}, {{echo}}$`))
}

func TestQuietStreamTimesOut(t *testing.T) {
	g := startStreams(t, `server { listen 127.0.0.1:{{port}}; proxy_pass {{echo}}; proxy_timeout 50ms; }`)
	expectRest(t, g.Dial(), "")
	g.WaitLog(`connection timed out \(\d+: .*\) while proxying connection, client: 127.0.0.1`)
}

func TestStreamGuardsSeeTheRealClient(t *testing.T) {
	g := startStreams(t, `limit_conn_zone $binary_remote_addr zone=z:1m; log_format s '$remote_addr $status';
		server { listen 127.0.0.1:{{port}} proxy_protocol; set_real_ip_from 127.0.0.1; deny 192.0.2.9; limit_conn z 1;
			access_log logs/s.log s; proxy_protocol on; proxy_pass {{echo}}; }`)
	from := func(last int) string { return fmt.Sprintf("PROXY TCP4 192.0.2.%d 192.0.2.100 7 8\r\n", last) }
	first := g.Dial()
	converse(t, first, from(1)+"hi", g.Expand("PROXY TCP4 192.0.2.1 127.0.0.1 7 {{port}}\r\nhi"))
	for _, refused := range [][2]string{{from(1), "192.0.2.1 503"}, {from(9), "192.0.2.9 403"}, {"hello\r\n", "127.0.0.1 400"}} {
		conn := g.Dial()
		converse(t, conn, refused[0], "")
		expectRest(t, conn, "")
		g.WaitFile("logs/s.log", refused[1])
	}
}

func TestStreamTLSChoosesAServerWithItsOwnGuards(t *testing.T) {
	t.Parallel()
	g, ca := harness.New(t), harness.NewCert(t, "ca")
	g.WriteCert("ca", ca)
	g.Start(streamConfig(`ssl_certificate ca.crt; ssl_certificate_key ca.key; ssl_client_certificate ca.crt;
		server { listen 127.0.0.1:{{port}} ssl; ssl_alpn one two; return "default $ssl_alpn_protocol"; }
		server { listen 127.0.0.1:{{port}}; server_name denied.test; deny all; return secret; }
		server { listen 127.0.0.1:{{port}}; server_name *.verified.test; ssl_verify_client on; return $ssl_client_s_dn; }`))
	for _, c := range []struct {
		name, want string
		client     *harness.Cert
	}{
		{"other.test", "default two", nil}, {"denied.test", "", nil}, {"a.verified.test", "", nil},
		{"a.verified.test", "", harness.NewCert(t, "stranger")}, {"a.verified.test", "CN=ada", ca.Issue(t, "ada")},
	} {
		options := &tls.Config{ServerName: c.name, InsecureSkipVerify: true, NextProtos: []string{"two"}}
		if c.client != nil {
			options.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &c.client.TLS, nil }
		}
		expectRest(t, tls.Client(g.Dial(), options), c.want)
	}
}

func TestStreamIsRoutedByItsHelloAndEncryptedAgain(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.WriteCert("site", harness.NewCert(t, "site.test"))
	g.Vars["echo"] = streamPeer(t, "127.0.0.1:0", echoStream).Addr().String()
	g.Start(streamConfig(`map $ssl_preread_server_name $to { site.test 127.0.0.1:{{port_tls}}; default 127.0.0.1:{{port_other}}; }
		server { listen 127.0.0.1:{{port_in}}; proxy_pass 127.0.0.1:{{port}}; proxy_ssl on; proxy_ssl_server_name on;
			proxy_ssl_name site.test; proxy_ssl_verify on; proxy_ssl_trusted_certificate site.crt; }
		server { listen 127.0.0.1:{{port}}; ssl_preread on; proxy_pass $to; }
		server { listen 127.0.0.1:{{port_tls}} ssl; ssl_certificate site.crt; ssl_certificate_key site.key; proxy_pass {{echo}}; }
		server { listen 127.0.0.1:{{port_other}}; proxy_pass {{echo}}; }`))
	long := strings.Repeat("x", 50_000)
	converse(t, dialStream(t, "tcp", harness.Addr(g.Port("port_in"))), long, long)
	converse(t, g.Dial(), "no TLS here", "no TLS here")
}

func TestStreamsOutliveAReloadAndDelayAQuit(t *testing.T) {
	g := startStreams(t, `server { listen 127.0.0.1:{{port}}; proxy_pass {{echo}}; }`)
	old := g.Dial()
	converse(t, old, "a", "a")
	g.Write(harness.ConfFile, streamConfig(`server { listen 127.0.0.1:{{port}}; return new; }`))
	g.Reload()
	expectRest(t, g.Dial(), "new")
	converse(t, old, "b", "b")
	g.Signal(syscall.SIGQUIT)
	harness.Eventually(t, "the listener to close", func() bool { return !harness.Listening(g.Addr()) })
	converse(t, old, "c", "c")
	_ = old.Close()
	if code := g.Wait().Code; code != 0 {
		t.Errorf("exit status %d", code)
	}
}

func TestShutdownTimeoutCutsStreams(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Vars["echo"] = streamPeer(t, "127.0.0.1:0", echoStream).Addr().String()
	g.Start("worker_shutdown_timeout 50ms;" + streamConfig(`server { listen 127.0.0.1:{{port}}; proxy_pass {{echo}}; }
		server { listen 127.0.0.1:{{port_lua}}; content_by_lua_block { ngx.print("a") ngx.sleep(600) } }`))
	proxied, scripted := g.Dial(), dialStream(t, "tcp", harness.Addr(g.Port("port_lua")))
	converse(t, proxied, "a", "a")
	converse(t, scripted, "", "a")
	g.Reload()
	expectRest(t, proxied, "")
	expectRest(t, scripted, "")
}

func TestStreamUpstreamFollowsDNSAndChecksHealth(t *testing.T) {
	t.Parallel()
	harness.NeedLoopback(t, "127.0.0.2")
	g, names := harness.New(t), dnstest.Start(t)
	peers := map[string]net.Listener{}
	for _, ip := range []string{"127.0.0.1", "127.0.0.2"} {
		peers[ip] = streamPeer(t, ip+":"+strconv.Itoa(g.Port("port_peer")), func(conn net.Conn) { _, _ = io.WriteString(conn, ip) })
	}
	names.Set("redis.test", "127.0.0.1")
	g.Vars["dns"] = names.Addr.String()
	g.Start("status_listen 127.0.0.1:{{port_status}};" + streamConfig(`resolver {{dns}} valid=1s ipv6=off;
		upstream redis { server redis.test:{{port_peer}} resolve; }
		server { listen 127.0.0.1:{{port}}; proxy_pass redis; health_check interval=50ms; }`))
	for _, ip := range []string{"127.0.0.1", "127.0.0.2"} {
		names.Set("redis.test", ip)
		harness.Eventually(t, "an answer from "+ip, func() bool { return g.Raw("") == ip })
	}
	_ = peers["127.0.0.2"].Close()
	g.WaitLog(`peer is unhealthy: .*upstream: "redis", peer: 127.0.0.2`)
	if metrics := fmt.Sprint(g.Metrics()); !strings.Contains(metrics, `"stream/redis"`) {
		t.Errorf("no stream upstream among %s", metrics)
	}
}

// startDatagramPeer answers each datagram with the port that it came from, and itself.
func startDatagramPeer(t *testing.T) string {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for data := make([]byte, 2000); ; {
			n, from, err := conn.ReadFrom(data)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(fmt.Appendf(nil, "%d %s\n", from.(*net.UDPAddr).Port, data[:n]), from)
		}
	}()
	return conn.LocalAddr().String()
}

func TestUDPSessions(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Vars["peer"] = startDatagramPeer(t)
	g.Start(streamConfig(`log_format s '$protocol $status $bytes_received';
		server { listen 127.0.0.1:{{port}} udp; proxy_pass {{peer}}; }
		server { listen 127.0.0.1:{{port}}; return tcp; }
		server { listen 127.0.0.1:{{port_once}} udp; proxy_pass {{peer}}; proxy_requests 1; proxy_responses 1; access_log logs/s.log s; }`))
	expectRest(t, g.Dial(), "tcp")
	// sources sends a burst, and returns the ports that the peer saw.
	sources := func(conn net.Conn, count int) map[string]bool {
		for i := range count {
			converse(t, conn, "m"+strconv.Itoa(i), "")
		}
		ports, texts, replies := map[string]bool{}, map[string]bool{}, bufio.NewReader(conn)
		for len(texts) < count {
			line, err := replies.ReadString('\n')
			if err != nil {
				t.Fatalf("after %d replies: %v", len(texts), err)
			}
			port, text, _ := strings.Cut(line, " ")
			ports[port], texts[text] = true, true
		}
		return ports
	}
	kept := dialStream(t, "udp", g.Addr())
	if ports := sources(kept, 10); len(ports) != 1 {
		t.Errorf("one session had the ports %v", ports)
	}
	sources(dialStream(t, "udp", harness.Addr(g.Port("port_once"))), 10)
	g.WaitFile("logs/s.log", `^(UDP 200 2\n){10}$`)
	g.Reload()
	sources(kept, 1)
	g.Stop() // which does not wait for proxy_timeout
}
