package tests

import (
	"testing"

	"gateway/tests/harness"
)

func startWithLittleMemory(t *testing.T) *harness.Gateway {
	t.Helper()
	return harness.Start(t, harness.Server(`
		location /run { content_by_lua_block {
			ngx.req.read_body()
			ngx.print(select(2, pcall(assert(loadstring(ngx.req.get_body_data())))))
		} }
		location /large { content_by_lua_block {
			for _ = 1, 100 do
				if not (ngx.print(megabyte) and ngx.flush(true)) then return end
			end
		} }`, `
		lua_memory_limit 32m; lua_busy_limit 10m;
		init_by_lua_block {
			megabyte, many, named = ("x"):rep(1e6), {}, {}
			for i = 1, 100 do many[i], named["k" .. i] = megabyte, megabyte end
		}`))
}

func TestLibrariesAskTheMemoryLimit(t *testing.T) {
	t.Parallel()
	g := startWithLittleMemory(t)
	const refused = "not enough memory"
	for script, want := range map[string]string{
		`return #require("cjson").encode(many)`:                                                         refused,
		`return #require("cjson").encode(named)`:                                                        refused,
		`local t = 1 for _ = 1, 24 do t = { a = t, b = t } end return #require("cjson").encode(t)`:      refused,
		`return #ngx.encode_args(named)`:                                                                refused,
		`local lpeg = require "lpeg" return #lpeg.Cs((lpeg.P(1) / megabyte) ^ 0):match(("x"):rep(100))`: refused,
		`return #ngx.location.capture("/large").body`:                                                   refused,
		`local emit = require("yaml").emitter().emit
			emit { type = "DOCUMENT_START" } emit { type = "SEQUENCE_START" }
			for _ = 1, 100 do emit { type = "SCALAR", value = megabyte } end
			emit { type = "SEQUENCE_END" } return emit { type = "DOCUMENT_END" }`: refused,
		`local cipher = require("resty.openssl.cipher").new "aes-128-gcm"
			cipher:init(("k"):rep(16), ("i"):rep(12), { is_encrypt = true })
			for _ = 1, 100 do cipher:update(megabyte) end`: refused,
		`local zlib = require "zlib"
			local packed = zlib.deflate(6, -15)(megabyte, "full"):rep(100)
			return select(2, pcall(zlib.inflate(-15), packed)):match "not enough memory"`: refused,
		`local ffi = require "ffi" ffi.cdef "void *malloc(size_t);" return tostring(ffi.C.malloc(1e8) == nil)`: "true",
		`local sock = ngx.socket.tcp() assert(sock:connect("127.0.0.1", ngx.var.server_port))
			sock:send "GET /large HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n" return (select(2, sock:receive "*a"))`: "no memory",
		`local child = require("ngx.pipe").spawn { "head", "-c", "100000000", "/dev/zero" }
			return (select(2, child:stdout_read_all()))`: "no memory",
	} {
		g.Do("POST", "/run", script).Expect(200, want)
	}
}

// LuaSocket blocks its worker, so another gateway is the peer.
func TestALuaSocketReadAsksTheMemoryLimit(t *testing.T) {
	t.Parallel()
	g, peer := startWithLittleMemory(t), startWithLittleMemory(t)
	port := peer.Do("POST", "/run", "return ngx.var.server_port").Body
	g.Do("POST", "/run", `local sock = require("socket.core").tcp() assert(sock:connect("127.0.0.1", `+port+`))
		sock:send "GET /large HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n" return #sock:receive "*a"`).Expect(200, "not enough memory")
}

func TestBytesInUserDataCountAgainstTheirRequest(t *testing.T) {
	t.Parallel()
	for _, block := range []string{`require("ffi").new "char[500000]"`, `require("string.buffer").new():put(megabyte)`} {
		g := startWithLittleMemory(t)
		reply := g.Do("POST", "/run", `local t = {} for i = 1, 400 do t[i] = `+block+` ngx.sleep(0.001) end return #t`)
		// It is aborted if it is waiting, and gets an error if it is running.
		if reply.Body != "not enough memory" {
			g.WaitLog("not enough memory")
		}
	}
}

func TestEachWorkerFinalizesItsCopyOfCData(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "worker_processes 2;"+harness.HTTP(`
		init_by_lua_block {
			local ffi = require "ffi"
			held = ffi.gc(ffi.new("int[1]"), function(data) ngx.log(ngx.ERR, "finalized ", data[0]) end)
		}
		init_worker_by_lua_block { held[0] = 10 + ngx.worker.id() held = nil }`))
	g.WaitLog("finalized 10")
	g.WaitLog("finalized 11")
}
