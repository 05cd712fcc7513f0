// Package zlib is lua-zlib and lua-ffi-zlib, on Go's deflate. Any zlib reads what it
// writes, though the bytes are not those that zlib would have chosen.
package zlib

import (
	"errors"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

const badSettings = "InternalError: inconsistent internal zlib stream (bad level or window size)"

// stream is the state of a function that zlib.deflate or zlib.inflate returned, or ffi-zlib's z_stream.
type stream struct {
	deflater *deflater
	inflater *inflater
	in, out  int
	begun    bool
	closed   bool
}

var streamClass = lval.NewClass("zlib stream", (*stream).clone, lval.NoValues)

// clone cannot copy a compressor's state, so a stream that init_by_lua left half done is closed.
func (s *stream) clone(func(lua.LValue) lua.LValue) *stream {
	switch {
	case s.begun:
		return &stream{begun: true, closed: true}
	case s.deflater != nil:
		return &stream{deflater: &deflater{format: s.deflater.format, level: s.deflater.level, bits: s.deflater.bits}}
	case s.inflater != nil:
		return &stream{inflater: &inflater{format: s.inflater.format}}
	}
	return new(stream)
}

// Open returns the module zlib.core, to which lua/lib/zlib.lua adds lzlib's interface.
func Open(L *lua.LState) lua.LValue {
	return lval.Functions{
		"deflate": newDeflate, "inflate": newInflate, "adler32": adler.newSummer, "crc32": crc.newSummer,
		"version": func(L *lua.LState) int { return lval.Return(L, lval.Int(1), lval.Int(2), lval.Int(13)) },
	}.Table(L)
}

func newDeflate(L *lua.LState) int {
	z, ok := newDeflater(lval.OptInt(L, 1, -1), lval.OptInt(L, 2, maxWindowBits))
	if !ok {
		lval.Error(L, badSettings)
	}
	return lval.Return(L, L.NewClosure(deflatePiece, streamClass.New(&stream{deflater: z}, lua.LNil)))
}

func newInflate(L *lua.LState) int {
	f, _, ok := parseWindow(lval.OptInt(L, 1, maxWindowBits+32))
	if !ok {
		lval.Error(L, badSettings)
	}
	return lval.Return(L, L.NewClosure(inflatePiece, streamClass.New(&stream{inflater: &inflater{format: f}}, lua.LNil)))
}

// running returns the calling function's stream, or nil if that has ended and is given nothing more.
func running(L *lua.LState, name string) *stream {
	s, _ := streamClass.Of(L.Get(lua.UpvalueIndex(1)))
	if !s.closed {
		s.begun = true
		return s
	}
	if !lval.IsNil(lval.Arg(L, 1)) {
		lval.Errorf(L, "IllegalState: calling %s function when stream was previously closed", name)
	}
	return nil
}

func (s *stream) report(L *lua.LState, output string, used int, ended bool) int {
	s.in, s.out, s.closed = s.in+used, s.out+len(output), ended
	if ended {
		s.deflater, s.inflater = nil, nil
	}
	return lval.Return(L, lua.LString(output), lval.Bool(ended), lval.Int(s.in), lval.Int(s.out))
}

func deflatePiece(L *lua.LState) int {
	data, mode := lval.OptString(L, 1, ""), flush(lval.CheckOption(L, 2, "none", "none", "sync", "full", "finish"))
	if lval.IsNil(lval.Arg(L, 1)) {
		mode = flushFinish
	}
	s := running(L, "deflate")
	if s == nil {
		return lval.Return(L, lua.LString(""), lua.LTrue)
	}
	lval.CheckRoom(len(data))
	return s.report(L, s.deflater.write(data, mode), len(data), mode == flushFinish)
}

func inflatePiece(L *lua.LState) int {
	s := running(L, "inflate")
	if s == nil {
		return lval.Return(L, lua.LString(""), lua.LTrue)
	}
	output, used, ended, err := s.inflater.write(lval.OptString(L, 1, ""))
	switch {
	case errors.Is(err, errTooLarge):
		lval.Errorf(L, "OutOfMemory: not enough memory (%v)", err)
	case errors.Is(err, errDictionary):
		lval.Error(L, "RequiresDictionary: input stream requires a dictionary to be deflated")
	case err != nil:
		lval.Error(L, "InvalidInput: input string does not conform to zlib format or checksum failed")
	}
	return s.report(L, string(output), used, ended)
}

// sum is the state of a function that zlib.crc32 or zlib.adler32 returned.
type sum struct {
	value  uint32
	length uint64
}

var sumClass = lval.NewClass("zlib checksum", func(s *sum, _ func(lua.LValue) lua.LValue) *sum {
	return &sum{s.value, s.length}
}, lval.NoValues)

// newSummer given a checksum and a text is lzlib's function: it returns the next checksum.
func (a algorithm) newSummer(L *lua.LState) int {
	if L.GetTop() > 0 {
		value := a.initial // lzlib's scripts begin with the result of a call without arguments
		if _, isSummer := L.Get(1).(*lua.LFunction); !isSummer {
			value = uint32(int64(lval.CheckNumber(L, 1)))
		}
		return lval.Return(L, lua.LNumber(a.update(value, []byte(lval.CheckString(L, 2)))))
	}
	return lval.Return(L, L.NewClosure(a.add, sumClass.New(&sum{value: a.initial}, lua.LNil)))
}

// add takes more text, or another such function, whose text then counts as following.
func (a algorithm) add(L *lua.LState) int {
	s, _ := sumClass.Of(L.Get(lua.UpvalueIndex(1)))
	if other, ok := lval.Arg(L, 1).(*lua.LFunction); ok {
		L.SetTop(0)
		lval.Push(L, other)
		lval.Call(L, 0, 2)
		value, isValue := lval.ToNumber(L.Get(1))
		length, isLength := lval.ToNumber(L.Get(2))
		if !isValue || !isLength || !(length >= 0) {
			lval.ArgError(L, 1, "expected function to return two numbers")
		}
		s.value, s.length = a.join(s.value, uint32(int64(value)), uint64(length)), s.length+uint64(length)
	} else {
		data := lval.OptString(L, 1, "")
		s.value, s.length = a.update(s.value, []byte(data)), s.length+uint64(len(data))
	}
	return lval.Return(L, lua.LNumber(s.value), lua.LNumber(s.length))
}
