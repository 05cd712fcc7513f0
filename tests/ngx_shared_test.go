package tests

import (
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestNgxShared(t *testing.T) {
	const prelude = `local d = ngx.shared.d d:flush_all() d:flush_expired()
		local function show(...) for i = 1, select("#", ...) do ngx.print(tostring((select(i, ...))), " ") end ngx.print("/ ") end `
	cases := []ngxCase{
		{name: "types and flags", lua: `d:set("s", "x", 0, 7) d:set(1, 2.5) d:set("b", false) show(d:get("s")) show(d:get("1")) show(d:get("b")) show(d:get("none"))`, want: "x 7 / 2.5 / false / nil / "},
		{name: "add and replace", lua: `show(d:replace("k", 1)) show(d:add("k", 1)) show(d:safe_add("k", 2))`, want: "false not found false / true nil false / false exists false / "},
		{name: "bad input", lua: `show(d:set(nil, 1)) show(d:get("")) show(d:set("k", {})) show(pcall(d.get, "d", "k"))`, want: `nil nil key / nil empty key / nil bad value type / false bad "zone" argument / `},
		{name: "incr", lua: `show(d:incr("n", 1)) show(d:incr("n", 1, 10)) show(d:incr("n", -2)) d:set("s", "x") show(d:incr("s", 1))`, want: "nil not found / 11 nil false / 9 / nil not a number / "},
		{
			name: "expiry", lua: `d:set("keep", 1) d:set("k", "v", 100) show(d:ttl("keep"), d:ttl("k") > 50) d:expire("k", 0.001)
				repeat ngx.sleep(0.002) until not d:get("k") show(d:get_stale("k")) show(unpack(d:get_keys())) show(d:flush_expired())`,
			want: "0 true / v nil true / keep / 1 / ",
		},
		{name: "lists", lua: `d:rpush("l", 1) show(d:lpush("l", "a")) show(d:get("l")) show(d:rpop("l"), d:llen("l"), d:lpop("l"), d:lpop("l"))`, want: "2 / nil value is a list / 1 1 a nil / "},
		{
			name: "eviction", lua: `local n = 0 repeat n = n + 1 until not d:safe_set(n, "v") d:get(1)
				show(n, d:capacity(), d:free_space()) show(d:set("more", "v")) show((d:get(1)), (d:get(2)))`,
			want: "448 65536 0 / true nil true / v nil / ",
		},
		{name: "a long value", lua: `d:set("k", ("ab"):rep(999)) show(d:get("k") == ("ab"):rep(999))`, want: "true / "},
	}
	for i := range cases {
		cases[i].lua = prelude + cases[i].lua
	}
	runNgxCases(t, cases, "", "lua_shared_dict d 64k;")
}

func TestDictionariesOutliveAReloadUnlessResized(t *testing.T) {
	t.Parallel()
	config := harness.Server(`location / { content_by_lua_block { ngx.print((ngx.shared.a:incr("n", 1, 0)), (ngx.shared.b:incr("n", 1, 0))) } }`,
		"lua_shared_dict a 1m; lua_shared_dict b 2m;")
	g := harness.Start(t, config)
	g.Get("/", "Connection: close").Expect(200, "11")
	g.Write(harness.ConfFile, strings.Replace(config, "b 2m", "b 3m", 1))
	g.Reload()
	g.Get("/").Expect(200, "21")
}
