package tests

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/miekg/dns"
	"golang.org/x/net/websocket"

	"gateway/internal/net/resolver/dnstest"
	"gateway/tests/harness"
)

const webSocketEcho = `
	location /echo { content_by_lua_block {
		local ws, err = require("resty.websocket.server"):new { max_payload_len = 100000 }
		if not ws then return ngx.print(err) end
		while true do
			local data, kind, extra = ws:recv_frame()
			if not data then return ngx.log(ngx.WARN, "bad frame: ", extra) end
			if kind == "close" then return ws:send_close(extra, data) end
			ws:send_frame(extra ~= "again", ({ continuation = 0, text = 1, binary = 2, ping = 10 })[kind], data)
		end
	} }`

// A client that shares no code with ours checks masks and the three sizes of length.
func TestWebSocketServer(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(webSocketEcho))
	g.Get("/echo").Expect(200, `bad "upgrade" request header: nil`)
	config, err := websocket.NewConfig("ws://"+g.Addr()+"/echo", "http://a.test")
	if err != nil {
		t.Fatal(err)
	}
	ws, err := websocket.NewClient(config, g.Dial())
	if err != nil {
		t.Fatal(err)
	}
	for _, size := range []int{0, 13, 125, 126, 65535, 65536} {
		sent, got := fmt.Sprintf("%0*d", size, 123456789)[:size], ""
		err = websocket.Message.Send(ws, sent)
		if err == nil {
			err = websocket.Message.Receive(ws, &got)
		}
		if err != nil || got != sent {
			t.Fatalf("size %d: got %d bytes, %v", size, len(got), err)
		}
	}
}

func TestWebSocketClient(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	expectScripts(t, g, webSocketEcho, `
		local client = require "resty.websocket.client"
		local function open(opts)
			local ws = client:new(opts)
			assert(ws:connect("ws://127.0.0.1:{{port}}/echo", { protocols = { "a", "b" } }))
			return ws
		end`, map[string][2]string{
		"frames": {`
			local ws = open()
			ws:send_binary(12) show(ws:recv_frame())
			ws:send_ping("p") show(ws:recv_frame())
			ws:send_frame(false, 1, "a") show(ws:recv_frame())
			ws:send_frame(true, 0, "b") show(ws:recv_frame())
			ws:send_close(1000, "bye") show(ws:recv_frame()) show(ws:send_text("late")) show(ws:close())`,
			"12 binary nil;p pong nil;a text again;b continuation nil;bye close 1000;nil already closed;1;"},
		"timeout": {`
			local ws = open()
			ws:set_timeout(1) show(ws:recv_frame())
			ws:set_timeout(0) ws:send_text("on") show(ws:recv_frame())`,
			"nil nil failed to receive the first 2 bytes: timeout;on text nil;"},
		"unmasked": {`local ws = open { send_unmasked = true } ws:send_text("") show(ws:recv_frame())`,
			"nil nil failed to receive the first 2 bytes: closed;"},
		"limits": {`
			show(open { max_send_len = 1 }:send_text("ab"))
			local ws = open { max_recv_len = 1 }
			ws:send_text("ab") show(ws:recv_frame()) show(ws:recv_frame())`,
			"nil payload too big;nil nil exceeding max payload len;nil nil fatal error already happened;"},
		"uri": {`show(client:new():connect("http://127.0.0.1/"))`, "nil bad websocket uri;"},
	})
	g.WaitLog("bad frame: frame unmasked")
}

func TestRestyDNS(t *testing.T) {
	t.Parallel()
	server, silent, g := dnstest.Start(t), dnstest.Start(t), harness.New(t)
	silent.SetSilent(true)
	g.Vars["dns"], g.Vars["silent"] = strconv.Itoa(int(server.Addr.Port())), strconv.Itoa(int(silent.Addr.Port()))
	server.Set("a.test", "127.0.0.2", "fd00::1")
	server.SetRecords("more.test",
		&dns.SRV{Hdr: dns.RR_Header{Rrtype: dns.TypeSRV}, Priority: 1, Weight: 2, Port: 80, Target: "a.test."},
		&dns.TXT{Hdr: dns.RR_Header{Rrtype: dns.TypeTXT}, Txt: []string{`say \"\001`, "two"}})
	server.SetRecords("2.0.0.127.in-addr.arpa", &dns.PTR{Hdr: dns.RR_Header{Rrtype: dns.TypePTR}, Ptr: "a.test."})
	var many []string
	for i := range 100 {
		many = append(many, fmt.Sprint("127.0.1.", i))
	}
	server.Set("many.test", many...)
	expectScripts(t, g, "", `
		local resolver = require "resty.dns.resolver"
		local r = assert(resolver:new { nameservers = { { "127.0.0.1", {{dns}} } }, timeout = 20000 })
		local function first(name, qtype) return assert(r:query(name, { qtype = qtype }))[1] end`, map[string][2]string{
		"a":       {`local a = first("a.test") show(a.name, a.type, a.class, a.ttl, a.section, a.address)`, "a.test 1 1 300 1 127.0.0.2;"},
		"aaaa":    {`local a = first("a.test", r.TYPE_AAAA).address show(a, r.compress_ipv6_addr(a))`, "fd00:0:0:0:0:0:0:1 fd00::1;"},
		"srv":     {`local a = first("more.test", r.TYPE_SRV) show(a.priority, a.weight, a.port, a.target)`, "1 2 80 a.test;"},
		"txt":     {`show(first("more.test", r.TYPE_TXT).txt)`, `["say \"\u0001","two"];`},
		"reverse": {`show(r:reverse_query("127.0.0.2")[1].ptrdname, r.expand_ipv6_addr("::1"))`, "a.test 0:0:0:0:0:0:0:1;"},
		"missing": {`local a = r:query("none.test") show(#a, a.errcode, a.errstr) show(r:query(".a"))`, "0 3 name error;nil bad name;"},
		"tcp":     {`show(#r:query("many.test"), #r:tcp_query("a.test")) r:destroy() show(r:query("a.test"))`, "100 1;nil not initialized;"},
		"tries": {`
			r = resolver:new { nameservers = { { "127.0.0.1", {{silent}} } }, timeout = 5, retrans = 2 }
			local _, err, tries = r:query("a.test", nil, {})
			show((err:gsub(":%d+", "")), #tries)`, "failed to receive reply from UDP server 127.0.0.1: timeout 2;"},
	})
}
