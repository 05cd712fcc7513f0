package tests

import (
	"path/filepath"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// TestModulesThatWereC runs the scripts that check what stands in for C modules. Each gets a folder of its own.
func TestModulesThatWereC(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(harness.Root(t), "tests", "testdata", "libraries")
	for name := range strings.FieldsSeq("lpeg zlib lfs luasocket yaml balancers radixtree shell") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if result := harness.Run(t, "run", "-I", dir, filepath.Join(dir, name+"_test.lua"), t.TempDir()); result.Code != 0 {
				t.Errorf("%+v", result)
			}
		})
	}
}

func TestPatternsRingsAndSocketsOfInitWorkInEachWorker(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "worker_processes 2;"+harness.HTTP(`
		init_by_lua_block {
			local calls = 0
			counter = require("lpeg").P(1) / function() calls = calls + 1 return calls end
			counter:match "x"
			ring = require("resty.chash"):new { a = 1 }
			deflate = require("zlib").deflate()
			udp = require("socket.core").udp()
			assert(udp:setsockname("127.0.0.1", 0))
		}
		init_worker_by_lua_block {
			ring:incr "a"
			ngx.log(ngx.ERR, ngx.worker.id(), " sees ", (counter * counter / 2):match "xx", " ", ring.npoints, " ",
				require("zlib").inflate()((deflate("text", "finish"))), " ", udp:getsockname(), " ", udp:close(), " ",
				select(2, require("resty.signal").kill(ngx.worker.pid(), "KILL")))
		}`))
	g.WaitLog(`0 sees 3 320 text 127.0.0.1 1 a single worker cannot be signalled`)
	g.WaitLog(`1 sees 3 320 text 127.0.0.1 1 a single worker cannot be signalled`)
}

func TestAUsersOwnFileComesBeforeACModule(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("yaml.lua", `return "mine"`)
	g.Write("re.lua", `return "mine too"`)
	g.Start(harness.Server(`location / { content_by_lua_block {
		ngx.print(require "yaml", ", ", require "re", ", ", type(require "zlib"))
	} }`, `lua_package_path "{{prefix}}/?.lua;;";`))
	g.Get("/").Expect(200, "mine, mine too, table")
}
