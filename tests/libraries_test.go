package tests

import (
	"path/filepath"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// TestLibraries runs the scripts that check the bundled libraries and the parts
// of ngx that need no request.
func TestLibraries(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(harness.Root(t), "tests", "testdata", "libraries")
	for name := range strings.FieldsSeq("json codecs regex crypto caches limits lock buffer") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := harness.Run(t, "run", "-I", dir, "--shdict", "store 1m", filepath.Join(dir, name+".lua"))
			if result.Code != 0 {
				t.Errorf("%+v", result)
			}
		})
	}
}

func TestModulesThatNeedTheFFIAreAlwaysOurs(t *testing.T) {
	t.Parallel()
	const fixed = `cjson cjson.safe ngx.balancer ngx.base64 ngx.errlog ngx.pipe ngx.process ngx.re ngx.req ngx.resp
		ngx.semaphore ngx.ssl resty.aes resty.core resty.core.base resty.core.regex resty.core.shdict resty.core.time
		resty.limit.req resty.lock resty.lrucache resty.lrucache.pureffi resty.md5 resty.random resty.sha1 resty.sha224
		resty.sha256 resty.sha384 resty.sha512 resty.string
		resty.websocket.client resty.websocket.protocol resty.websocket.server`
	const replaceable = "resty.redis resty.dns.resolver resty.limit.conn tablepool"
	g := harness.New(t)
	for name := range strings.FieldsSeq(fixed + " " + replaceable) {
		g.Write("lualib/"+strings.ReplaceAll(name, ".", "/")+".lua", `return { theirs = true }`)
	}
	g.Start(harness.Server(`location / { content_by_lua_block {
		local theirs = {}
		for name in ([[`+fixed+" "+replaceable+`]]):gmatch("%S+") do
			theirs[#theirs + 1] = require(name).theirs and name
		end
		ngx.print(table.concat(theirs, " "))
	} }`, `lua_package_path "{{prefix}}/lualib/?.lua;;";`))
	g.Get("/").Expect(200, replaceable)
}

func TestLibraryObjectsOfInitAreCopiedIntoWorkers(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "worker_processes 2;"+harness.HTTP(`
		init_by_lua_block {
			json = require("cjson").new()
			json.encode_number_precision(3)
			cache = require("resty.lrucache").new(2)
			cache:set("list", setmetatable({}, json.array_mt))
			digest = require("resty.md5"):new()
			digest:update("ab")
		}
		init_worker_by_lua_block {
			local list = cache:get("list")
			local before = json.encode { list, 1 / 3, json.null, json.empty_array }
			list[1] = true
			json.encode_number_precision(5)
			digest:update("c")
			ngx.log(ngx.ERR, ngx.worker.id(), " sees ", before, " ", digest:final() == ngx.md5_bin("abc"))
		}`))
	g.WaitLog(`0 sees \[\[\],0\.333,null,\[\]\] true`)
	g.WaitLog(`1 sees \[\[\],0\.333,null,\[\]\] true`)
}

func TestRegexMatchLimit(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`location / { content_by_lua_block {
		ngx.print(select(2, ngx.re.match(("ab"):rep(6) .. "!", "^(?:a|b|ab)*$")))
		ngx.print(", ", ngx.re.match(("ab"):rep(6) .. "!", "^(?:a|b|ab)*", "d")[0])
	} }`, "lua_regex_match_limit 20; lua_regex_cache_max_entries 0;"))
	g.Get("/").Expect(200, "pcre_exec() failed: -8, abababababab")
}
