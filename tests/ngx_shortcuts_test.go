package tests

import "testing"

// Compiled code calls some bindings without a frame. Each tier must give the same answers.
func TestBindingsAgreeInEachTier(t *testing.T) {
	t.Parallel()
	const prelude = `local d = ngx.shared.d d:flush_all() d:flush_expired()
		local function show(...) for i = 1, select("#", ...) do ngx.print(tostring((select(i, ...))), " ") end ngx.print("/ ") end
		local function fails(f) ngx.print((select(2, pcall(f)):gsub("^.*:%d+: ", ""):sub(1, 24)), " / ") end `
	for _, tier := range luaTiers {
		cases := []ngxCase{
			{
				name: "get", lua: `d:set("s", "x", 0, 7) d:set("n", 2.5) d:set("b", false) d:set("e", "") d:rpush("l", 1)
					show(d:get("s")) show(d:get("n")) show(d:get("b")) show(d:get("e")) show(d:get("none")) show(d:get("l")) show(d:get(""))`,
				want: "x 7 / 2.5 / false /  / nil / nil value is a list / nil empty key / ",
			},
			{
				name: "a value outlives its entry", lua: `local long = ("ab"):rep(99) d:set("k", long) d:set("j", "abc")
					local k, j = d:get("k"), d:get("j") d:set("k", ("cd"):rep(99)) d:set("j", "xyz") show(k == long, j)`,
				want: "true abc / ",
			},
			{
				name: "set", lua: `show(d:set("k", "v", 100)) show(d:ttl("k") > 50) d:set("k", 1, "100") show(d:ttl("k") > 50) d:set("k", true, false) show(d:ttl("k"))
					show(d:set("k", nil)) show(d:get("k")) show(d:set("k", show)) show(d:set("k", ("x"):rep(70000))) fails(function() d:set("k", 1, -1) end)`,
				want: `true nil false / true / true / 0 / true nil false / nil / nil bad value type / false no memory false / bad "exptime" argument / `,
			},
			{
				name: "incr", lua: `show(d:incr("n", 1)) show(d:incr("n", 1, 10)) show(d:incr("n", -2)) show(d:incr("n", "2", nil)) d:set("s", "x") show(d:incr("s", 1))`,
				want: "nil not found / 11 nil false / 9 / 11 / nil not a number / ",
			},
			{
				name: "variables", conf: `set $v "a";`, rest: "?q=1", lua: `show(ngx.var.v, ngx.var.ARG_q, ngx.var.none, ngx.var[1])
					for _, value in ipairs { "b", 2, "" } do ngx.var.v = value show(ngx.var.v) end ngx.var.v = nil show(ngx.var.v)
					fails(function() ngx.var.none = "x" end) fails(function() ngx.var.uri = "x" end) fails(function() return ngx.var[true] end)`,
				want: `a 1 nil nil / b / 2 /  / nil / variable "none" not foun / variable "uri" not chang / bad variable name / `,
			},
			{
				name: "a changed __newindex", lua: `local meta = {} local t = setmetatable({}, meta)
					for _, handler in ipairs { function(_, k, v) show(k, v) end, {}, rawset, error } do meta.__newindex = handler t.k = 1 show(rawget(t, "k")) end`,
				want: "k 1 / nil / nil / 1 / 1 / ",
			},
			{
				name: "require", lua: `local env = setmetatable({}, { __index = _G })
					local get = setfenv(function() local m = require "m" return m end, env)
					env.require, package.loaded.m = require, 1 show(get()) package.loaded.m = 2 show(get())
					package.loaded.m, package.preload.m = nil, function() return 3 end show(get()) env.require = string.upper show(get())`,
				want: "1 / 2 / 3 / M / ",
			},
			{
				name: "format", lua: `show(("%s:%d"):format("a", -7), ("%d%%"):format(2.5), ("%s"):format(1), ("%d"):format("3"), #("%s."):format(("x"):rep(128)))
					show((pcall(function() local s = ("%s %s"):format("a") return s end)))`,
				want: "a:-7 2% 1 3 129 / false / ",
			},
		}
		for i := range cases {
			cases[i].lua = prelude + cases[i].lua
		}
		t.Run(tier, func(t *testing.T) { runNgxCases(t, cases, "", "lua_tier "+tier+"; lua_shared_dict d 64k;") })
	}
}
