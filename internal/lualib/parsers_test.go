package lualib

import (
	"testing"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/sys/errlog"
	bundled "gateway/lua"
)

// fuzzScript runs code, which raises an error for a fault, with two texts from input().
func fuzzScript(f *testing.F, code string) {
	var texts [2]lua.LValue
	log := errlog.New()
	worker := luart.New(luart.Options{
		Log: log, Modules: Modules(), Bundled: bundled.Libraries(), Path: "/none/?.lua",
		Open: func(L *lua.LState) {
			lval.SetString(L.G.Global, "input", L.NewFunction(func(L *lua.LState) int { return lval.Return(L, texts[:]...) }))
		},
	}).NewWorker(0, 1)
	call := &luart.Call{Phase: luart.Timer, Chunk: luart.InlineChunk("=fuzz", code), Log: log}
	f.Fuzz(func(t *testing.T, first, second string) {
		texts = [2]lua.LValue{lua.LString(first), lua.LString(second)}
		if result := worker.Run(call); result.Outcome != luart.Returned {
			t.Errorf("%+v", result)
		}
	})
}

// FuzzGrammar requires a pattern to match as it does behind a lookahead and inside a grammar.
func FuzzGrammar(f *testing.F) {
	f.Add(`s <- {| ({:k: [a-c]+ :} '=' =k / {~ %d -> '<%0>' ~} / '(' s ')')* |}`, "a=a(1)")
	f.Add(`(!'b' .)^-3 &. {} [^x]^+1 -- c`, "aab")
	fuzzScript(f, `
		local lpeg, source, subject = require "lpeg", input()
		local function attempt(...)
			local ok, result = pcall(...)
			assert(ok or not result:find "attempt to" and not result:find "runtime error", result)
			return ok and result
		end
		local pattern = attempt(require("re").compile, source)
		if pattern then
			pattern = pattern / 0
			subject = subject:sub(1, 12) -- a grammar may take exponential time
			local stop = attempt(lpeg.match, pattern, subject)
			assert(stop == attempt(lpeg.match, { lpeg.V "p", p = #pattern * pattern }, subject))
			attempt(require("re").match, subject, source)
		end`)
}

// FuzzQuotedPrintable requires a text to come back from its encoding, wherever either is cut.
func FuzzQuotedPrintable(f *testing.F) {
	f.Add("caf\xe9 = \r", "\n\t \r\n=4")
	fuzzScript(f, `
		local mime, first, second = require "mime.core", input()
		local function filter(convert, a, b)
			local head, rest = convert(a, b)
			return (head or "") .. (rest and convert(rest) or "")
		end
		local encoded = filter(mime.qp, first, second)
		assert(filter(mime.unqp, encoded:sub(1, #first), encoded:sub(#first + 1)) == first .. second, encoded)
		filter(mime.unqp, first, second)`)
}
