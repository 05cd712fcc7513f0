package tests

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"testing"

	"gateway/tests/harness"
)

// echoOn copies the bytes of each connection back, and returns how many are open.
func echoOn(t *testing.T, l net.Listener, err error) *atomic.Int32 {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	open := new(atomic.Int32)
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			open.Add(1)
			go func() {
				_, _ = io.Copy(c, c)
				_ = c.Close()
				open.Add(-1)
			}()
		}
	}()
	return open
}

func startEchoSocket(t *testing.T, g *harness.Gateway) *atomic.Int32 {
	l, err := net.Listen("tcp", harness.Addr(g.Port("port_echo")))
	return echoOn(t, l, err)
}

func TestTCPCosockets(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	open := startEchoSocket(t, g)
	l, err := net.Listen("unix", g.Path("echo.sock"))
	echoOn(t, l, err)
	expectScripts(t, g, `
		location /foreign { content_by_lua_block { ngx.print(select(2, pcall(package.shared.send, package.shared, "x"))) } }`,
		`local sock = assert(ngx.socket.connect("127.0.0.1", {{port_echo}}))`, map[string][2]string{
			"reads": {`
				show(sock:send({ "a\r\n", { 12, "34" }, "x--y--" }))
				show(sock:receive()) show(sock:receive(3)) show(sock:receiveany(1))
				local part = sock:receiveuntil("--", { inclusive = true })
				show(part()) show(part(9)) show(part(9))`, "13;a;123;4;x--;y--;nil nil nil;"},
			"partial": {`
				sock:send("abc") sock:receive(1) sock:settimeout(10)
				show(sock:receive()) show(sock:close()) show(sock:close())`, "nil timeout bc;1;nil closed;"},
			"unix": {`
				show(sock:connect("unix:{{prefix}}/none")) sock:connect("unix:{{prefix}}/echo.sock")
				sock:send("u\n") show(sock:receive())`, "nil no such file or directory;u;"},
			"duplex": {`
				local reader = ngx.thread.spawn(function() return #sock:receive(2e7) end)
				show(sock:receive()) show(sock:close()) show(sock:send(("x"):rep(2e7))) show(ngx.thread.wait(reader))`,
				"nil socket busy reading;nil socket busy reading;20000000;true 20000000;"},
			"killed": {`
				ngx.thread.kill(ngx.thread.spawn(function() sock:receive() end))
				show(sock:send("x"))`, "nil closed;"},
			"options": {`
				show(sock:setoption("keepalive", true), sock:getoption("keepalive") ~= 0) show(sock:getoption("colour"))
				show(sock:bind("nowhere")) show(sock:bind("127.0.0.1"), sock:connect("127.0.0.1", {{port_echo}}))`,
				"true true;nil unsupported option colour;nil bad address;true 1;"},
			"foreign": {`
				package.shared = sock
				show(ngx.location.capture("/foreign").body)`, "bad request;"},
			"cycle": {`
				local t = {} t[1] = t
				show((select(2, pcall(sock.send, sock, t)):match("%(.*")))`, "(table nested too deeply);"},
		})
	harness.Eventually(t, "sockets to close with their requests", func() bool { return open.Load() == 0 })
}

func TestDroppedSocketsAreCollected(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	open := startEchoSocket(t, g)
	g.Start(harness.HTTP(`init_worker_by_lua_block {
		ngx.timer.at(0, function()
			for _ = 1, 100 do
				local sock = assert(ngx.socket.connect("127.0.0.1", {{port_echo}}))
				sock:send("\n") sock:receive()
			end
			ngx.log(ngx.WARN, "all open")
			while not ngx.worker.exiting() do collectgarbage() ngx.sleep(0.05) end
		end)
	}`))
	g.WaitLog("all open")
	harness.Eventually(t, "dropped sockets to close", func() bool { return open.Load() < 20 })
}

func TestUDPCosockets(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	socket, err := net.ListenPacket("udp", harness.Addr(g.Port("port_echo")))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	go func() {
		buf := make([]byte, 100)
		for n, from, err := socket.ReadFrom(buf); err == nil; n, from, err = socket.ReadFrom(buf) {
			_, _ = socket.WriteTo(buf[:n], from)
		}
	}()
	expectScripts(t, g, "", `local sock = ngx.socket.udp()`, map[string][2]string{
		"echo": {`
			show(sock:send("x")) sock:setpeername("127.0.0.1", {{port_echo}})
			show(sock:send({ "ab", 1 }), sock:send("long")) show(sock:receive()) show(sock:receive(2))
			sock:settimeout(5) show(sock:receive()) show(sock:close())`, "nil closed;1 1;ab1;lo;nil timeout;1;"},
		"refused": {`sock:setpeername("127.0.0.1", {{port_none}}) sock:send("x") show(sock:receive())`, "nil connection refused;"},
	})
}

func TestTLSCosockets(t *testing.T) {
	t.Parallel()
	g, ca := harness.New(t), harness.NewCert(t, "ca.test")
	startEchoSocket(t, g)
	g.WriteCert("ca", ca)
	g.WriteCert("client", ca.Issue(t, "client.test"))
	g.WriteCert("stranger", harness.NewCert(t, "stranger.test"))
	var resumed atomic.Bool
	for port, config := range map[string]*tls.Config{
		"port_good":   {Certificates: []tls.Certificate{ca.Issue(t, "good.test").TLS}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: ca.Pool},
		"port_forged": {Certificates: []tls.Certificate{harness.NewCert(t, "good.test").TLS}},
	} {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			resumed.CompareAndSwap(false, state.DidResume)
			return nil
		}
		l, err := tls.Listen("tcp", harness.Addr(g.Port(port)), config)
		echoOn(t, l, err)
	}
	expectScripts(t, g, `lua_ssl_trusted_certificate ca.crt; lua_ssl_certificate client.crt; lua_ssl_certificate_key client.key;`, `
		local sock = ngx.socket.tcp()
		local function start(port, ...)
			assert(sock:connect("127.0.0.1", port, { pool = ngx.var.uri }))
			return sock:sslhandshake(...)
		end
		local function echo() sock:send("hi\n") return sock:receive() end`, map[string][2]string{
		"pooled": {`
			show(start({{port_good}}, false, "good.test", true), echo(), sock:setkeepalive())
			show(start({{port_good}}, false, "good.test", true), echo(), sock:getreusedtimes())`, "true hi 1;true hi 1;"},
		"resumed": {`
			local session = start({{port_good}}, nil, "good.test", true) echo()
			show(type(start({{port_good}}, session, "good.test", true)), echo())`, "userdata hi;"},
		"identity": {`
			local ssl = require "ngx.ssl"
			local function present(name)
				local function read(suffix) return io.open("{{prefix}}/conf/" .. name .. suffix):read("*a") end
				assert(sock:setclientcert(ssl.parse_pem_cert(read(".crt")), (ssl.parse_pem_priv_key(read(".key")))))
				return start({{port_good}}, false) and echo()
			end
			show(present("stranger")) show(present("client"))`, "nil;hi;"},
		"name":       {`show(start({{port_good}}, false, "other.test", true)) show(sock:send("x"))`, "nil certificate host mismatch;nil closed;"},
		"forged":     {`show(start({{port_forged}}, false, "good.test", true))`, "nil 18: self-signed certificate;"},
		"unverified": {`show(start({{port_forged}}, false), echo())`, "true hi;"},
		"plain":      {`show(start({{port}}, false))`, "nil handshake failed;"},
	})
	if !resumed.Load() {
		t.Error("no session was resumed")
	}
}

func TestRequestSockets(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		location /body { content_by_lua_block {
			local sock, err = ngx.req.socket()
			if not sock then return ngx.print(err) end
			ngx.print(sock:receiveuntil("&")(), " ", #sock:receive("*a"), " ", select(2, ngx.req.socket()))
		} }
		location /raw { content_by_lua_block {
			local sock = assert(ngx.req.socket(true))
			for line in function() return sock:receive() end do sock:send(line:upper() .. "\n") end
		} }`))
	g.Do("POST", "/body", "a=1&"+string(make([]byte, 100000))).Expect(200, "a=1 100000 request body already exists")
	g.Get("/body").Expect(200, "no body")

	conn := g.Dial()
	replies, send := bufio.NewReader(conn), "GET /raw HTTP/1.1\r\nHost: a\r\n\r\n"
	for i := range 2 {
		_, _ = io.WriteString(conn, send+"line "+strconv.Itoa(i)+"\n")
		if got, err := replies.ReadString('\n'); got != "LINE "+strconv.Itoa(i)+"\n" {
			t.Fatalf("got %q, %v", got, err)
		}
		send = ""
	}
}
