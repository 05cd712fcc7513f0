package tests

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"gateway/tests/harness"
)

func projectWith(t *testing.T, server string) project {
	p := project{t, harness.TempDir(t)}
	p.write("nginx.conf", "events {}\nhttp { lua_shared_dict d 1m; server { listen 8080;\n"+server+"\n} }\n")
	return p
}

// bystander is a server that is no part of the test run. It counts its connections.
func bystander(t *testing.T, network, address string, count *atomic.Int64) string {
	listener := harness.Must(net.Listen(network, address))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			count.Add(1)
			go func() {
				_, _ = conn.Read(make([]byte, 4096))
				_, _ = conn.Write([]byte("HTTP/1.0 200 OK\r\n\r\n"))
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

func TestSpecsReachARealAddressOnlyIfAllowed(t *testing.T) {
	t.Parallel()
	var count atomic.Int64
	tcp, path := bystander(t, "tcp4", "127.0.0.1:0", &count), bystander(t, "unix", harness.TempDir(t)+"/s", &count)
	udp := harness.Must(net.ListenPacket("udp4", "127.0.0.1:0"))
	defer func() { _ = udp.Close() }()
	p := projectWith(t, fmt.Sprintf("location /tcp { proxy_pass http://%s; } location /unix { proxy_pass http://unix:%s; }", tcp, path))
	port := strings.TrimPrefix(tcp, "127.0.0.1:")
	p.write("spec/reach_spec.lua", fmt.Sprintf(`
		local t, socket = require "gateway.test", require "socket"
		local ip, port, path, udp = "127.0.0.1", %s, "unix:%s", %d
		for name, reaches in pairs {
			proxy = function() return t.request("/tcp").status == 200 end,
			proxy_unix = function() return t.request("/unix").status == 200 end,
			cosocket = function() return ngx.socket.tcp():connect(ip, port) end,
			by_name = function() return ngx.socket.tcp():connect("localhost", port) end,
			cosocket_unix = function() return ngx.socket.tcp():connect(path) end,
			cosocket_udp = function() return ngx.socket.udp():setpeername(ip, udp) end,
			http = function() return require("gateway.http").request("http://127.0.0.1:" .. port) end,
			luasocket = function() local s = socket.connect(ip, port) return s and s:close() end,
			luasocket_peer = function() return socket.udp():setpeername(ip, udp) end,
			luasocket_sendto = function() return socket.udp():sendto("x", ip, udp) end,
		} do
			it("refuses " .. name, function()
				assert.falsy(reaches())
				assert.truthy(t.log("no --allow")[1])
			end)
			it("allows " .. name, function() assert.truthy(reaches()) end)
		end`, port, path, udp.LocalAddr().(*net.UDPAddr).Port))
	p.test("--filter refuses", 0, "10 passed")
	if count.Load() != 0 {
		t.Errorf("real servers got %d connections", count.Load())
	}
	p.test(fmt.Sprintf("--filter allows --allow %s --allow unix:%s --allow %s", port, path, udp.LocalAddr()), 0, "10 passed")
	p.test("--allow db.internal:5432", 1, "expected PORT, IP:PORT or unix:PATH")
}

func TestSpecsReachWhatTheRunOwns(t *testing.T) {
	t.Parallel()
	path := harness.TempDir(t) + "/s"
	p := projectWith(t, "listen unix:"+path+"; return 200;")
	p.write("spec/own_spec.lua", `
		local t, socket = require "gateway.test", require "socket"
		it("a Unix listener", function() assert(ngx.socket.tcp():connect("unix:`+path+`")) end)
		it("a server of the spec's", function()
			local server = assert(socket.bind("127.0.0.1", 0))
			local ip, port = server:getsockname()
			assert(ngx.socket.tcp():connect(ip, tonumber(port)))
			server:close()
		end)
		it("but not where Redis has been", function()
			local old = socket.dns.toip("redis.dev.test")
			t.drill("move-redis-empty")
			t.drill("move-redis-empty")
			assert.falsy(ngx.socket.tcp():connect(old, 6379))
		end)
		it("Redis through LuaSocket", function()
			local client = assert(socket.connect("redis.dev.test", 6379))
			assert(client:send("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$1\r\nv\r\n"))
			assert.equal("+OK", client:receive())
			assert.equal("v", t.redis:get("k"))
		end)`)
	p.test("", 0, "4 passed")
}

func TestWhatATestLeavesRunningEndsWithIt(t *testing.T) {
	t.Parallel()
	p := projectWith(t, "")
	p.write("spec/leak_spec.lua", `
		local t = require "gateway.test"
		local function later(key) ngx.sleep(600) ngx.shared.d:set(key, 1) end
		setup(function() ngx.thread.spawn(later, "setup") end)
		it("leaves them", function()
			ngx.thread.spawn(later, "thread")
			ngx.timer.at(0, function() later("timer") end)
			t.advance(1)
		end)
		it("meets only the setup's", function()
			t.advance(700)
			assert.same({ "setup" }, ngx.shared.d:get_keys())
		end)`)
	p.test("", 0, "2 passed")
}

func TestAnAssertionInALightThreadIsNeverLost(t *testing.T) {
	t.Parallel()
	p := projectWith(t, "")
	const stray = "function() ngx.thread.spawn(function() assert.equal(1, 2) end) end"
	p.write("spec/test_spec.lua", "it('a', "+stray+") teardown(function() end)")
	p.write("spec/setup_spec.lua", "setup("+stray+") it('a', function() end)")
	p.test("spec/test_spec.lua --log-level emerg", 1, "0 passed, 1 failed")
	p.test("spec/setup_spec.lua", 1, "(setup)", "1 failed")
	p.test("--debug", 1, "--debug is refused")
}

func TestCoverageCountsHandlersThatNoSpecStarts(t *testing.T) {
	t.Parallel()
	p := projectWith(t, "location / { content_by_lua_block { ngx.say(1) } }")
	p.write("spec/unit_spec.lua", "it('a', function() end)")
	p.test("--coverage lcov.info", 0, "coverage: 0 of 1 lines")
}
