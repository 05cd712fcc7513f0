package zlib

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// streamError is Z_STREAM_ERROR.
const streamError = -2

// codeTexts are zlib's texts for its result codes.
var codeTexts = map[int]string{
	2: "need dictionary", 1: "stream end", -1: "file error", streamError: "stream error",
	-3: "data error", -4: "insufficient memory", -5: "buffer error", -6: "incompatible version",
}

func describeCode(L *lua.LState) int {
	return lval.Return(L, lua.LString(codeTexts[lval.CheckInt(L, 1)]))
}

// createStream gives the stream in place of the two buffers as well, since nothing reads them.
func createStream(L *lua.LState) int {
	s := streamClass.New(new(stream), lua.LNil)
	return lval.Return(L, s, s, s)
}

func initInflate(L *lua.LState) int {
	f, _, ok := parseWindow(lval.OptInt(L, 2, maxWindowBits+32))
	return prepare(L, stream{inflater: &inflater{format: f}}, ok)
}

func initDeflate(L *lua.LState) int {
	z, ok := deflaterFor(L, lval.OptTable(L, 2))
	return prepare(L, stream{deflater: z}, ok)
}

func prepare(L *lua.LState, fresh stream, valid bool) int {
	s := streamClass.Check(L, 1)
	if !valid {
		return lval.Return(L, lval.Int(streamError))
	}
	*s = fresh
	return lval.Return(L, lval.Int(0))
}

// takeStream empties the stream argument: each init allows one conversion.
func takeStream(L *lua.LState) (taken stream) {
	s := streamClass.Check(L, 4)
	taken, *s = *s, stream{}
	return taken
}

func inflateStream(L *lua.LState) int {
	if z := takeStream(L).inflater; z != nil {
		return checkCallbacks(L).inflate(z)
	}
	return verdict(L, false, "INFLATE: stream error")
}

func deflateStream(L *lua.LState) int {
	if z := takeStream(L).deflater; z != nil {
		return checkCallbacks(L).deflate(z)
	}
	return verdict(L, false, "DEFLATE: stream error")
}
