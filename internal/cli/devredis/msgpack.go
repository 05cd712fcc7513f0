package devredis

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// maxPackDepth is where cmsgpack writes nil in place of a table.
const maxPackDepth = 16

// msgpackFunctions is the library cmsgpack.
func msgpackFunctions() lval.Functions {
	return lval.Functions{
		"pack": func(L *lua.LState) int {
			if L.GetTop() == 0 {
				lval.ArgError(L, 0, "MessagePack pack needs input.")
			}
			var out bytes.Buffer
			for _, value := range lval.Args(L) {
				pack(L, msgpack.NewEncoder(&out), value, 0)
			}
			return lval.Return(L, lua.LString(out.String()))
		},
		"unpack":       func(L *lua.LState) int { return unpackFrom(L, 0, math.MaxInt) - 1 },
		"unpack_one":   func(L *lua.LState) int { return unpackFrom(L, lval.OptInt(L, 2, 0), 1) },
		"unpack_limit": func(L *lua.LState) int { return unpackFrom(L, lval.OptInt(L, 3, 0), lval.CheckInt(L, 2)) },
	}
}

// pack writes to memory, which cannot fail.
func pack(L *lua.LState, out *msgpack.Encoder, value lua.LValue, depth int) {
	switch value := value.(type) {
	case lua.LString:
		_ = out.EncodeString(string(value))
	case lua.LBool:
		_ = out.EncodeBool(bool(value))
	case lua.LNumber:
		switch f := float64(value); {
		case f == math.Trunc(f) && f >= math.MinInt64 && f < math.MaxInt64:
			_ = out.EncodeInt(int64(f))
		case float64(float32(f)) == f:
			_ = out.EncodeFloat32(float32(f))
		default:
			_ = out.EncodeFloat64(f)
		}
	case *lua.LTable:
		lval.Poll(L)
		count, items := lval.Count(value), 0
		for !lval.IsNil(lval.GetInt(value, items+1)) {
			items++
		}
		switch {
		case depth == maxPackDepth:
			_ = out.EncodeNil()
		case items == count:
			_ = out.EncodeArrayLen(count)
			for i := range count {
				pack(L, out, lval.GetInt(value, i+1), depth+1)
			}
		default:
			_ = out.EncodeMapLen(count)
			for key, item := range lval.All(value) {
				pack(L, out, key, depth+1)
				pack(L, out, item, depth+1)
			}
		}
	default:
		_ = out.EncodeNil()
	}
}

// unpackFrom returns the offset after the values that it read, or -1 at the end, and then those values.
func unpackFrom(L *lua.LState, offset, limit int) int {
	text := lval.CheckString(L, 1)
	if offset < 0 || limit < 0 {
		return lval.Errorf(L, "Invalid request to unpack with offset of %d and limit of %d.", offset, limit)
	} else if offset > len(text) {
		return lval.Errorf(L, "Start offset %d greater than input length %d.", offset, len(text))
	}
	in := strings.NewReader(text[offset:])
	decoder, results := msgpack.NewDecoder(in), []lua.LValue{lval.Int(-1)}
	for in.Len() > 0 && len(results) <= limit {
		value, err := unpack(L, decoder, 0)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return lval.Error(L, "Missing bytes in input.")
		} else if err != nil {
			return lval.Error(L, "Bad data format in input.")
		}
		results = append(results, value)
	}
	if in.Len() > 0 {
		results[0] = lval.Int(len(text) - in.Len())
	}
	return lval.Return(L, results...)
}

func unpack(L *lua.LState, in *msgpack.Decoder, depth int) (lua.LValue, error) {
	code, err := in.PeekCode()
	isMap := msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
	readCount := in.DecodeArrayLen
	switch {
	case err != nil:
		return nil, err
	case depth > maxDepth:
		return nil, errors.ErrUnsupported
	case code == msgpcode.Nil:
		return lua.LNil, in.DecodeNil()
	case code == msgpcode.True || code == msgpcode.False:
		truth, err := in.DecodeBool()
		return lval.Bool(truth), err
	case msgpcode.IsString(code):
		text, err := in.DecodeString()
		return lua.LString(text), err
	case code == msgpcode.Uint64:
		number, err := in.DecodeUint64()
		return lua.LNumber(number), err
	case isMap:
		readCount = in.DecodeMapLen
	case !msgpcode.IsFixedArray(code) && code != msgpcode.Array16 && code != msgpcode.Array32:
		number, err := in.DecodeFloat64()
		return lua.LNumber(number), err
	}
	table := lval.NewTable(0, 0)
	count, err := readCount()
	for i := 0; i < count && err == nil; i++ {
		key, value := lval.Int(i+1), lua.LNil
		if isMap {
			key, err = unpack(L, in, depth+1)
		}
		if err == nil {
			value, err = unpack(L, in, depth+1)
		}
		if err == nil {
			lval.CheckKey(L, key)
			lval.Set(table, key, value)
		}
	}
	return table, err
}
