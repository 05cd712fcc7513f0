package tests

import (
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestCheckFollowsRequiresAndRunsNothing(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("routes.lua", "\ufeff#!/usr/bin/env resty\r\nreturn = 1\r\n")
	g.Write("geo.so", "")
	g.Write("cjson.lua", "never loaded")
	g.Write("host.lua", `local ffi = require "ffi"
		ffi.cdef [[ int fork(void); int pid(void) asm("getpid"); ]]
		io.open("{{prefix}}/ran", "w"):write(ffi.C.pid(), ffi.load("c").pid())
		return { split = function() return ffi.C.fork() end }`)
	check := func(code string) harness.Result {
		return g.Check(harness.Server("location / { content_by_lua_block {\n"+code+"} }", `
			lua_package_path "{{prefix}}/?.lua;;"; lua_package_cpath "{{prefix}}/?.so";
			init_by_lua_block { host = require "host" }`))
	}
	for code, want := range map[string]string{
		`require "routes"`:                  `routes.lua:2: unexpected symbol near '=' (module 'routes' does not compile)`,
		`require "geo"`:                     `: module 'geo' is the C module `,
		`host.split()`:                      `host.lua:4: the C function fork is not available`,
		`require("ffi").load "ssl"`:         `ffi.load cannot load the C library 'ssl'`,
		`require("ffi").cdef "int f(int&)"`: `ffi.cdef: references are not supported`,
	} {
		r := check(code)
		if r.Code != 1 || !strings.Contains(r.Stderr, want) {
			t.Errorf("%s: status %d, %s", code, r.Code, r.Stderr)
		}
	}
	r := check(`require "cjson" require "table.new" require "bit" require "resty.lock" require "lfs" require "ngx.ssl" pcall(require, "geo")`)
	if r.Code != 0 || strings.Count(r.Stderr, "[warn]") != 1 || !strings.Contains(r.Stderr, "host.lua:4: the C function fork") {
		t.Errorf("status %d, %s", r.Code, r.Stderr)
	}
	if g.Read("ran") != "" {
		t.Error("-t ran a module")
	}
}

func TestCheckGivesInlineLuaTheLinesOfItsFile(t *testing.T) {
	t.Parallel()
	for _, directive := range []string{"init_by_lua_block {\n\nrequire('ffi').load 'z'\n}", "init_by_lua\n\"\nrequire('ffi').load 'z'\n\";"} {
		harness.Refused(t, "events {} http { "+directive+" }", "nginx.conf:3: ffi.load")
	}
}
