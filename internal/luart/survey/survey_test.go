package survey

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// lacking has only strlen, and no library.
type lacking struct{}

func (lacking) Declare(text string, probed bool) string {
	if probed && strings.Contains(text, "fork") {
		return "fork"
	}
	return ""
}

func (lacking) Symbol(name string, _ bool) string { return strings.TrimPrefix(name, "strlen") }

func (lacking) Load(name string) string { return name }

var files = map[string]string{
	"lib/broken.lua":    "\nif if",
	"lib/chain.lua":     `return require "broken"`,
	"lib/ping.lua":      `require "pong"`,
	"lib/pong.lua":      `require "ping" require "native"`,
	"lib/lazy.lua":      "local M = {}\nfunction M.run() require 'native' end\nreturn M",
	"lib/binding.lua":   "local ffi = require 'ffi'\nffi.cdef 'int fork();'\nreturn function() ffi.C.fork() end",
	"more/extra.lua":    `require "native"`,
	"lib/native.so":     "",
	"lib/alternate.lua": "return { run = function() end }",
}

func host(name, path, _ string) (Origin, Script) {
	for template := range strings.SplitSeq(path, ";") {
		file := strings.ReplaceAll(template, "?", name)
		if source, ok := files[file]; ok {
			return LuaFile, Script{File: file, Source: []byte(source)}
		}
	}
	if _, ok := files["lib/"+name+".so"]; ok {
		return CModule, Script{File: name + ".so"}
	}
	return Nowhere, Script{}
}

// summary is the severity and place of each finding.
func summary(sources ...string) string {
	var handlers []Script
	for _, source := range sources {
		handlers = append(handlers, Script{File: "h", Source: []byte(source)})
	}
	var all []string
	for _, f := range Run(Options{Host: host, Foreign: lacking{}, Path: "lib/?.lua", System: "Linux"}, handlers) {
		place, _, _ := strings.Cut(strings.TrimPrefix(f.Message, "lib/"), ": ")
		all = append(all, map[bool]string{true: "fail ", false: "warn "}[f.Fatal]+place)
	}
	return strings.Join(all, ", ")
}

var cases = map[string]string{
	`require "chain"`:                          "fail broken.lua:2",
	`if x then require "chain" end`:            "warn broken.lua:2",
	`pcall(require, "chain")`:                  "warn broken.lua:2",
	`require "ping"`:                           "fail pong.lua:1",
	`local r = require r("nat" .. "ive")`:      "fail h:1",
	`require("native" .. x) require(x)`:        "",
	`x = x or require "native"`:                "warn h:1",
	`for _ in x do require "native" end`:       "warn h:1",
	`if x then return end require "native"`:    "warn h:1",
	`if x then ngx.exit(1) end require "ping"`: "warn pong.lua:1",
	`require "absent"`:                         "warn h:1",
	`if x then require "absent" end`:           "",

	`require "lazy"`:                                  "warn lazy.lua:2",
	`require("lazy").run()`:                           "fail lazy.lua:2",
	`require("lazy"):run()`:                           "fail lazy.lua:2",
	`pcall(require("lazy").run)`:                      "",
	`pcall(require, "lazy") require("lazy").run()`:    "fail lazy.lua:2",
	`local function f() f() require "native" end f()`: "fail h:1",
	`local m = require "alternate" if x then m = require "lazy" end m.run()`: "warn lazy.lua:2",

	`pcall(require, "native") pcall(require, "ping")`:                     "",
	`xpcall(function() require "native" end, print)`:                      "",
	`local ok = pcall(require, "native") if ok then require "native" end`: "",
	`if not pcall(require, "absent") then require "native" end`:           "fail h:1",
	`if pcall(require, "ffi") then require("ffi").load "z" end`:           "",
	`pcall(require, "binding")`:                                           "",
	`require "binding"`:                                                   "warn binding.lua:3",
	`require("binding")()`:                                                "fail binding.lua:3",

	"local C = require('ffi').C\nC.strlen ''\nlocal f = C.fork": "fail h:3",
	`local ffi = require "ffi" ffi.load "z"`:                    "fail h:1",
	`local ffi = require "ffi" ffi.load(x)`:                     "warn h:1",
	`local ffi = require "ffi" pcall(ffi.load, "z")`:            "",
	`if jit.os == "Windows" then require "native" end`:          "",
	`if jit.os ~= "Windows" then require "native" end`:          "fail h:1",
	`local C = {} C.fork()`:                                     "",

	`package.path = "more/?.lua;" .. package.path require "extra"`:       "fail more/extra.lua:1",
	`package.path = x .. package.path require "absent" require "native"`: "warn h:1",
	`table.insert(package.loaders, x) require "absent"`:                  "",
	`package.preload.native = function() end require "native"`:           "",
	`package.loaded["native"] = {} require "native"`:                     "",
}

func TestFindings(t *testing.T) {
	for source, want := range cases {
		if got := summary(source); got != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}

func TestALaterHandlerSeesGlobalsAndMayTurnAWarningIntoAFailure(t *testing.T) {
	if got := summary(`app = require "lazy"`, `app.run()`); got != "fail lazy.lua:2" {
		t.Error(got)
	}
}

func TestNothingUnderAnUnknownConditionIsFatal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var sources []string
	for source := range cases {
		sources = append(sources, source)
	}
	slices.Sort(sources)
	for range 500 {
		source := "if unknown then\n"
		for range 4 {
			source += "do " + sources[random.IntN(len(sources))] + " end\n"
		}
		if got := summary(source + "end"); strings.Contains(got, "fail") {
			t.Fatalf("%s: %s", source, got)
		}
	}
}

func FuzzSurvey(f *testing.F) {
	for source := range cases {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if got := summary("return function(...) " + source + "\nend"); strings.Contains(got, "fail") && !strings.Contains(source, "end") {
			t.Errorf("a function that is never called gave %s", got)
		}
	})
}
