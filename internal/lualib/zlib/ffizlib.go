package zlib

import (
	"errors"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// OpenFFI returns the module ffi-zlib.
func OpenFFI(L *lua.LState) lua.LValue {
	module := lval.Functions{
		"inflateGzip": inflateGzip, "deflateGzip": deflateGzip, "adler": adler.of, "crc": crc.of,
		"createStream": createStream, "initInflate": initInflate, "initDeflate": initDeflate,
		"inflate": inflateStream, "deflate": deflateStream, "zlib_err": describeCode,
		"version": func(L *lua.LState) int { return lval.Return(L, lua.LString("1.2.13")) },
	}.Table(L)
	constants := lval.NewTable(0, 0)
	for _, c := range []struct {
		name  string
		value int
	}{
		{"Z_NO_COMPRESSION", 0}, {"Z_BEST_SPEED", 1}, {"Z_BEST_COMPRESSION", 9}, {"Z_DEFAULT_COMPRESSION", -1},
		{"Z_DEFAULT_STRATEGY", 0}, {"Z_FILTERED", 1}, {"Z_HUFFMAN_ONLY", 2}, {"Z_RLE", 3}, {"Z_FIXED", 4},
		{"Z_OK", 0}, {"Z_STREAM_END", 1}, {"Z_NEED_DICT", 2}, {"Z_ERRNO", -1}, {"Z_STREAM_ERROR", streamError},
		{"Z_DATA_ERROR", -3}, {"Z_MEM_ERROR", -4}, {"Z_BUF_ERROR", -5}, {"Z_VERSION_ERROR", -6}, {"Z_DEFLATED", 8},
	} {
		lval.SetString(constants, c.name, lval.Int(c.value))
	}
	lval.SetString(module, "zlib", constants)
	lval.SetString(module, "_VERSION", lua.LString("0.6.0"))
	return module
}

// of starts from 0 unless told otherwise, even for Adler-32, as the original does.
func (a algorithm) of(L *lua.LState) int {
	return lval.Return(L, lua.LNumber(a.update(uint32(int64(lval.OptNumber(L, 2, 0))), []byte(lval.OptString(L, 1, "")))))
}

// callbacks are the first three arguments of the functions that convert a whole stream.
type callbacks struct {
	L    *lua.LState
	size int
}

func checkCallbacks(L *lua.LState) callbacks {
	size := lval.OptInt(L, 3, 16384)
	if size < 1 {
		lval.ArgError(L, 3, "the buffer size must be positive")
	}
	return callbacks{L, size}
}

func (c callbacks) read() (data string, ok bool) {
	lval.Poll(c.L)
	v := lval.Call1(c.L, lval.Arg(c.L, 1), lval.Int(c.size))
	data, ok = lval.AsString(v)
	if !ok && !lval.IsNil(v) {
		lval.Errorf(c.L, "the input function returned a %s", lval.TypeName(v))
	}
	return data, ok
}

// write stops at a call that returns a false value and a message, and returns that.
func (c callbacks) write(data []byte) (refusal string, refused bool) {
	for piece := range slices.Chunk(data, c.size) {
		top := c.L.GetTop()
		lval.Return(c.L, lval.Arg(c.L, 2), lua.LString(piece))
		lval.Call(c.L, 1, 2)
		ok, message := c.L.Get(top+1), c.L.Get(top+2)
		c.L.SetTop(top)
		if !lval.Truthy(ok) && lval.Truthy(message) {
			return lval.ToString(c.L, message), true
		}
	}
	return "", false
}

func verdict(L *lua.LState, ok bool, message string) int {
	return lval.Return(L, lval.Bool(ok), lua.LString(message))
}

func inflateGzip(L *lua.LState) int {
	c := checkCallbacks(L)
	f, _, ok := parseWindow(lval.OptInt(L, 4, maxWindowBits+32))
	if !ok {
		return verdict(L, false, "INIT: stream error")
	}
	return c.inflate(&inflater{format: f})
}

func (c callbacks) inflate(z *inflater) int {
	L, total := c.L, 0
	for {
		data, _ := c.read()
		if data == "" {
			return verdict(L, false, "INFLATE: Data error, no input bytes")
		}
		output, _, ended, err := z.write(data)
		total += len(output)
		switch {
		case errors.Is(err, errTooLarge) || total > lval.MaxStringLength:
			return verdict(L, false, "INFLATE: insufficient memory")
		case errors.Is(err, errDictionary):
			return verdict(L, false, "INFLATE: need dictionary")
		case err != nil:
			return verdict(L, false, "INFLATE: data error")
		}
		if refusal, refused := c.write(output); refused {
			return verdict(L, false, "INFLATE: "+refusal)
		}
		if ended {
			return verdict(L, true, "stream end")
		}
	}
}

// deflaterFor takes the options of deflateGzip and initDeflate, which may be nil.
func deflaterFor(L *lua.LState, options *lua.LTable) (*deflater, bool) {
	option := func(name string, fallback int) int {
		if options != nil {
			if number, ok := lval.ToNumber(lval.Index(L, options, lua.LString(name))); ok {
				return lval.ToInt(number)
			}
		}
		return fallback
	}
	return newDeflater(option("level", -1), option("windowBits", maxWindowBits+16))
}

func deflateGzip(L *lua.LState) int {
	c := checkCallbacks(L)
	z, ok := deflaterFor(L, lval.OptTable(L, 4))
	if !ok {
		return verdict(L, false, "INIT: stream error")
	}
	return c.deflate(z)
}

func (c callbacks) deflate(z *deflater) int {
	L := c.L
	for mode := flushNone; mode != flushFinish; {
		data, more := c.read()
		if !more {
			mode = flushFinish
		}
		if !lval.HasRoom(len(data)) {
			return verdict(L, false, "DEFLATE: insufficient memory")
		}
		if refusal, refused := c.write([]byte(z.write(data, mode))); refused {
			return verdict(L, false, "DEFLATE: "+refusal)
		}
	}
	return verdict(L, true, "stream end")
}
