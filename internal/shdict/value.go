package shdict

import (
	"encoding/binary"
	"math"
	"unsafe"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds of Value. The zero Value is nil.
const (
	KindNil Kind = iota
	KindBool
	KindNumber
	KindString
	kindList
)

// Value is what is stored under a key, or in a list.
type Value struct {
	Kind   Kind
	Bool   bool
	Number float64
	Data   []byte // a string's bytes
}

// String returns s as a Value, without copying it: Data must not be written.
func String(s string) Value {
	return Value{Kind: KindString, Data: unsafe.Slice(unsafe.StringData(s), len(s))}
}

// Number returns n as a Value.
func Number(n float64) Value { return Value{Kind: KindNumber, Number: n} }

// Bool returns b as a Value.
func Bool(b bool) Value { return Value{Kind: KindBool, Bool: b} }

func (v *Value) size() int {
	switch v.Kind {
	case KindBool:
		return 1
	case KindNumber:
		return 8
	default:
		return len(v.Data)
	}
}

func (v *Value) encode(dst []byte) {
	switch v.Kind {
	case KindBool:
		dst[0] = 0
		if v.Bool {
			dst[0] = 1
		}
	case KindNumber:
		binary.LittleEndian.PutUint64(dst, math.Float64bits(v.Number))
	default:
		copy(dst, v.Data)
	}
}

// decode reads a stored value, appending a string's bytes to buf.
func decode(kind Kind, src, buf []byte) Value {
	switch kind {
	case KindBool:
		return Bool(src[0] != 0)
	case KindNumber:
		return Number(math.Float64frombits(binary.LittleEndian.Uint64(src)))
	default:
		return Value{Kind: KindString, Data: append(buf, src...)}
	}
}
