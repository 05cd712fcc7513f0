package strbuf

import (
	"encoding/binary"
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// The tags of LuaJIT's format, so that either side reads what the other stored.
const (
	tagNil       = 0x00
	tagFalse     = 0x01
	tagTrue      = 0x02
	tagNull      = 0x03
	tagInt       = 0x06
	tagNumber    = 0x07
	tagTable     = 0x08 // plus the flags below
	tagMetatable = 0x0e
	tagWord      = 0x0f
	tagString    = 0x20 // plus the length

	hasHash     = 1
	hasArrayAt0 = 2
	hasArrayAt1 = 4
	tableFlags  = hasHash | hasArrayAt1

	maxDepth = 100
)

// A count takes one byte below the first of these, two below the second, and else five.
const (
	oneByteCounts = 0xe0
	twoByteCounts = 0x1fe0
)

func appendCount(dst []byte, n int) []byte {
	switch {
	case n < oneByteCounts:
		return append(dst, byte(n))
	case n < twoByteCounts:
		n -= oneByteCounts
		return append(dst, oneByteCounts|byte(n>>8), byte(n))
	}
	return binary.LittleEndian.AppendUint32(append(dst, 0xff), uint32(n))
}

// encode appends v. After an error the buffer is as it was.
func (b *buffer) encode(L *lua.LState, v lua.LValue) { b.data = b.appendValue(L, b.data, v, 0) }

func (b *buffer) appendValue(L *lua.LState, dst []byte, v lua.LValue, depth int) []byte {
	const longestHead = 16
	lval.CheckAppend(dst, longestHead)
	switch v := v.(type) {
	case lua.LString:
		return lval.AppendText(appendCount(dst, tagString+len(v)), string(v))
	case lua.LNumber:
		return binary.LittleEndian.AppendUint64(append(dst, tagNumber), math.Float64bits(float64(v)))
	case *lua.LTable:
		return b.appendTable(L, dst, v, depth+1)
	}
	tag := slices.Index([]lua.LValue{tagNil: lua.LNil, tagFalse: lua.LFalse, tagTrue: lua.LTrue, tagNull: luart.Null}, v)
	if tag < 0 {
		lval.Errorf(L, "cannot serialize '%s'", lval.TypeName(v))
	}
	return append(dst, byte(tag))
}

func (b *buffer) appendTable(L *lua.LState, dst []byte, t *lua.LTable, depth int) []byte {
	if depth > maxDepth {
		lval.Error(L, "too deep to serialize")
	}
	lval.Poll(L)
	if i := slices.Index(b.metatables, t.Metatable); i >= 0 {
		dst = appendCount(append(dst, tagMetatable), i)
	}
	items := 0
	for !lval.IsNil(lval.GetInt(t, items+1)) {
		items++
	}
	tagAt := len(dst)
	dst = append(dst, tagTable)
	if items > 0 {
		dst[tagAt] |= hasArrayAt1
		dst = appendCount(dst, items+1)
	}
	if fields := lval.Count(t) - items; fields > 0 {
		dst[tagAt] |= hasHash
		dst = appendCount(dst, fields)
	}
	for i := range items {
		dst = b.appendValue(L, dst, lval.GetInt(t, i+1), depth)
	}
	for key, value := range lval.All(t) {
		if n, ok := key.(lua.LNumber); ok && 1 <= n && n <= lua.LNumber(items) && n == lua.LNumber(int(n)) {
			continue
		}
		if i := slices.Index(b.words, key); i >= 0 && key.Type() == lua.LTString {
			dst = appendCount(append(dst, tagWord), i)
		} else {
			dst = b.appendValue(L, dst, key, depth)
		}
		dst = b.appendValue(L, dst, value, depth)
	}
	return dst
}

type decoder struct {
	buffer // a copy, so that an error consumes nothing
	L      *lua.LState
}

func (b *buffer) decode(L *lua.LState) lua.LValue {
	d := decoder{*b, L}
	v := d.value(0)
	b.read = d.read
	return v
}

func (d *decoder) bytes(n int) []byte {
	if n > len(d.unread()) {
		lval.Error(d.L, "unexpected end of buffer")
	}
	return d.take(n)
}

func (d *decoder) count() int {
	switch first := int(d.bytes(1)[0]); {
	case first < oneByteCounts:
		return first
	case first < 0xff:
		return (first&^oneByteCounts)<<8 + int(d.bytes(1)[0]) + oneByteCounts
	}
	return int(binary.LittleEndian.Uint32(d.bytes(4)))
}

func (d *decoder) entry(list []lua.LValue, kind lua.LValueType) lua.LValue {
	i := d.count()
	if i >= len(list) || list[i].Type() != kind {
		lval.Errorf(d.L, "cannot deserialize dictionary index %d", i+1)
	}
	return list[i]
}

func (d *decoder) value(depth int) lua.LValue {
	switch tag := d.count(); {
	case tag >= tagString:
		return lua.LString(d.bytes(tag - tagString))
	case tag <= tagNull:
		return [...]lua.LValue{tagNil: lua.LNil, tagFalse: lua.LFalse, tagTrue: lua.LTrue, tagNull: luart.Null}[tag]
	case tag == tagInt:
		return lval.Int(int(int32(binary.LittleEndian.Uint32(d.bytes(4)))))
	case tag == tagNumber:
		return lval.Number(math.Float64frombits(binary.LittleEndian.Uint64(d.bytes(8))))
	case tag == tagWord:
		return d.entry(d.words, lua.LTString)
	case tag == tagMetatable:
		metatable := d.entry(d.metatables, lua.LTTable)
		t := d.table(d.count(), depth+1)
		t.Metatable = metatable
		return t
	default:
		return d.table(tag, depth+1)
	}
}

// table trusts no count to size anything: a false one runs into the end of the data.
func (d *decoder) table(tag, depth int) *lua.LTable {
	if tag < tagTable || tag > tagTable|tableFlags {
		lval.Errorf(d.L, "cannot deserialize tag 0x%02x", tag)
	}
	if depth > maxDepth {
		lval.Error(d.L, "too deep to serialize")
	}
	var first, end, fields int
	if tag&hasArrayAt1 != 0 {
		first = 1
	}
	if tag&(hasArrayAt0|hasArrayAt1) != 0 {
		end = d.count()
	}
	if tag&hasHash != 0 {
		fields = d.count()
	}
	t := lval.NewTable(0, 0)
	for i := first; i < end; i++ {
		lval.SetInt(t, i, d.value(depth))
	}
	for range fields {
		key := d.value(depth)
		lval.CheckKey(d.L, key)
		if !lval.IsNil(lval.Get(t, key)) {
			lval.Error(d.L, "duplicate table key")
		}
		lval.Set(t, key, d.value(depth))
	}
	return t
}
