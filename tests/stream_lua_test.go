package tests

import (
	"crypto/tls"
	"net"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestStreamLuaHasItsOwnState(t *testing.T) {
	t.Parallel()
	const script = `content_by_lua_block { ngx.print(ngx.config.subsystem, " ", who, " ", ngx.shared.d:incr("n", 1, 0), " ", type(ngx.header)) }`
	g := harness.Start(t, `stream { lua_shared_dict d 1m; init_by_lua_block { who = "s" }
		server { listen 127.0.0.1:{{port_stream}}; `+script+` } }
		`+harness.Server("location / { "+script+" }", `lua_shared_dict d 1m; init_by_lua_block { who = "h" }`))
	addr := harness.Addr(g.Port("port_stream"))
	expectRest(t, dialStream(t, "tcp", addr), "stream s 1 nil")
	g.Get("/").Expect(200, "http h 1 table")
	g.Reload()
	expectRest(t, dialStream(t, "tcp", addr), "stream s 2 nil")
}

func TestStreamLuaPhasesRouteASession(t *testing.T) {
	g := startStreams(t, `lua_add_variable $tenant;
		upstream u { server 127.0.0.1:1; balancer_by_lua_block {
			local balancer = require "ngx.balancer"
			if balancer.get_last_failure() then return assert(balancer.set_current_peer("{{echo}}")) end
			assert(balancer.set_current_peer("127.0.0.1", {{port_dead}}))
			balancer.set_more_tries(1)
		} }
		server { listen 127.0.0.1:{{port}}; proxy_pass u;
			preread_by_lua_block {
				local sock = ngx.req.socket()
				if sock:peek(2) == "no" then return ngx.exit(403) end
				assert(sock:peek(2) ~= "er", "a broken guard")
				ngx.var.tenant, ngx.ctx.phase = sock:receive(), ngx.get_phase()
			}
			log_by_lua_block { ngx.log(ngx.WARN, ngx.var.status, " ", ngx.var.tenant, " ", ngx.ctx.phase, " ", ngx.var.bytes_received) } }`)
	conn := g.Dial()
	converse(t, conn, "ada\nthe rest", "the rest")
	_ = conn.Close()
	g.WaitLog(`stream \[lua\] log_by_lua\(nginx.conf:\d+\):1: 200 ada preread 12`)
	for text, status := range map[string]string{"no\nx": "403", "error\nx": "500"} {
		conn := g.Dial()
		converse(t, conn, text, "")
		expectRest(t, conn, "")
		g.WaitLog(": " + status + " nil nil")
	}
}

func TestStreamLuaOutputKeepsItsOrder(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.WriteCert("site", harness.NewCert(t, "site.test"))
	g.Start(streamConfig(`server { listen 127.0.0.1:{{port}}; listen 127.0.0.1:{{port_tls}} ssl;
		ssl_certificate site.crt; ssl_certificate_key site.key;
		content_by_lua_block {
			local sock = ngx.req.socket(true)
			ngx.print(("a"):rep(8e6))
			assert(sock:send("b"))
			ngx.say("c")
			assert(sock:shutdown("send"))
			ngx.log(ngx.WARN, "then read ", sock:receive(), ", ", select(2, ngx.say("d")))
		} }`))
	secure := tls.Client(dialStream(t, "tcp", harness.Addr(g.Port("port_tls"))), &tls.Config{InsecureSkipVerify: true})
	for name, conn := range map[string]net.Conn{"plain": g.Dial(), "secure": secure} {
		expectRest(t, conn, strings.Repeat("a", 8e6)+"bc\n")
		converse(t, conn, name+"\n", "")
		g.WaitLog("then read " + name + ", seen eof")
	}
}

func TestStreamLuaLearnsOfAnAbort(t *testing.T) {
	g := startStreams(t, `server { listen 127.0.0.1:{{port}}; lua_check_client_abort on; content_by_lua_block {
		ngx.on_abort(function() ngx.log(ngx.WARN, "gone") ngx.exit(444) end)
		ngx.print("ready")
		ngx.sleep(600)
	} log_by_lua_block { ngx.log(ngx.WARN, "status ", ngx.status) } }`)
	conn := g.Dial()
	converse(t, conn, "", "ready")
	_ = conn.Close()
	g.WaitLog(`(?s)gone.*status 444`)
}

func TestStreamLuaAnswersDatagrams(t *testing.T) {
	g := startStreams(t, `server { listen 127.0.0.1:{{port}} udp; content_by_lua_block {
		local sock = ngx.req.socket()
		sock:send { sock:receive(1), ",", sock:receive(), ",", (select(2, sock:receive())) }
	} }`)
	conn := dialStream(t, "udp", g.Addr())
	converse(t, conn, "abc", "a,bc,no more data")
	converse(t, conn, "de", "d,e,no more data")
}

func TestStreamLuaIsStoppedAtTheWaitAfterAnAbortedRead(t *testing.T) {
	g := startStreams(t, `server { listen 127.0.0.1:{{port}}; lua_check_client_abort on; content_by_lua_block {
		local sock = ngx.req.socket()
		ngx.timer.at(0, function() ngx.log(ngx.WARN, "waiting") end) -- it runs once the read has begun
		ngx.log(ngx.WARN, "read: ", (select(2, sock:receive())))
		ngx.sleep(600)
	} log_by_lua_block { ngx.log(ngx.WARN, "ended") } }`)
	conn := g.Dial()
	g.WaitLog(`: waiting`)
	_ = conn.Close()
	g.WaitLog(`(?s)read: client aborted.*ended`)
}

func TestHandlersOfOneFileRunOneVersionOfIt(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("say.lua", `ngx.print("old")`)
	g.Start(streamConfig(`server { listen 127.0.0.1:{{port}}; content_by_lua_file say.lua; }
		server { listen 127.0.0.1:{{port_other}}; content_by_lua_file say.lua; }`))
	expectRest(t, g.Dial(), "old")
	g.Write("say.lua", `ngx.print("new")`)
	expectRest(t, dialStream(t, "tcp", harness.Addr(g.Port("port_other"))), "old")
	g.Reload()
	expectRest(t, g.Dial(), "new")
}
