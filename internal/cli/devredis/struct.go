package devredis

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// structFunctions is the library struct, with the sizes of a 64-bit little-endian machine.
func structFunctions() lval.Functions {
	return lval.Functions{"pack": structPack, "unpack": structUnpack, "size": structSize}
}

// field is one letter of a format.
type field struct {
	letter      byte
	size, align int
	bigEndian   bool
}

var fieldSizes = map[byte]int{'b': 1, 'B': 1, 'h': 2, 'H': 2, 'i': 4, 'I': 4, 'l': 8, 'L': 8, 'T': 8, 'f': 4, 'd': 8, 'x': 1, 'c': 1, 's': 0, '!': 8}

// fields reads the format that is argument 1.
func fields(L *lua.LState) iter.Seq[field] {
	const longestInteger = 32
	return func(yield func(field) bool) {
		align, bigEndian := 1, false
		for format := lval.CheckString(L, 1); format != ""; {
			letter := format[0]
			size, known := fieldSizes[letter]
			format = format[1:]
			if rest := strings.TrimLeft(format, "0123456789"); rest != format && strings.Contains("iIc!", string(letter)) {
				number, err := strconv.ParseInt(format[:len(format)-len(rest)], 10, 32)
				if err != nil {
					lval.Error(L, "integral size overflow")
				}
				size, format = int(number), rest
			}
			switch {
			case letter == ' ':
			case letter == '<' || letter == '>':
				bigEndian = letter == '>'
			case !known:
				lval.ArgError(L, 1, "invalid format option '"+string(letter)+"'")
			case letter == '!' && (size == 0 || size&(size-1) != 0):
				lval.Errorf(L, "alignment %d is not a power of 2", size)
			case letter == '!':
				align = size
			case letter != 'c' && size > longestInteger:
				lval.Errorf(L, "integral size %d is larger than limit of %d", size, longestInteger)
			case !yield(field{letter, size, align, bigEndian}):
				return
			}
		}
	}
}

// padding is what precedes the field at an offset.
func (f field) padding(offset int) int {
	if f.size == 0 || f.letter == 'c' {
		return 0
	}
	unit := min(f.size, f.align)
	return (unit - offset&(unit-1)) & (unit - 1)
}

// order converts between little-endian and the field's order, in place.
func (f field) order(bytes []byte) []byte {
	if f.bigEndian {
		slices.Reverse(bytes)
	}
	return bytes
}

func (f field) encode(number float64) []byte {
	bits := uint64(int64(number))
	switch {
	case f.letter == 'f':
		bits = uint64(math.Float32bits(float32(number)))
	case f.letter == 'd':
		bits = math.Float64bits(number)
	case number > 0:
		bits = uint64(number)
	}
	bytes := make([]byte, max(f.size, 8))
	binary.LittleEndian.PutUint64(bytes, bits)
	return f.order(bytes[:f.size])
}

func (f field) decode(text string) float64 {
	bits := binary.LittleEndian.Uint64(append(f.order([]byte(text)), make([]byte, 8)...))
	switch unused := 64 - 8*min(f.size, 8); f.letter {
	case 'f':
		return float64(math.Float32frombits(uint32(bits)))
	case 'd':
		return math.Float64frombits(bits)
	case 'b', 'h', 'i', 'l':
		return float64(int64(bits<<unused) >> unused)
	}
	return float64(bits)
}

func structPack(L *lua.LState) int {
	var out []byte
	arg := 1
	for f := range fields(L) {
		out = append(out, make([]byte, f.padding(len(out)))...)
		if f.letter == 'x' {
			out = append(out, 0)
			continue
		}
		arg++
		switch f.letter {
		case 's':
			out = append(append(out, lval.CheckString(L, arg)...), 0)
		case 'c':
			text := lval.CheckString(L, arg)
			if len(text) < f.size {
				lval.ArgError(L, arg+1, "string too short")
			} else if f.size > 0 {
				text = text[:f.size]
			}
			out = append(out, text...)
		default:
			out = append(out, f.encode(lval.CheckNumber(L, arg))...)
		}
	}
	return lval.Return(L, lua.LString(out))
}

func structUnpack(L *lua.LState) int {
	data, at := lval.CheckString(L, 2), lval.OptInt(L, 3, 1)-1
	if at < 0 {
		lval.ArgError(L, 3, "offset must be 1 or greater")
	}
	var values []lua.LValue
	for f := range fields(L) {
		at += f.padding(at)
		if f.letter == 'c' && f.size == 0 {
			last := len(values) - 1
			if last < 0 || values[last].Type() != lua.LTNumber {
				return lval.Error(L, "format 'c0' needs a previous size")
			}
			f.size, values = lval.ToInt(float64(values[last].(lua.LNumber))), values[:last]
		}
		if f.size < 0 || f.size > len(data)-at {
			lval.ArgError(L, 2, "data string too short")
		}
		switch text := data[at : at+f.size]; f.letter {
		case 'x':
		case 'c':
			values = append(values, lua.LString(text))
		case 's':
			text, _, ended := strings.Cut(data[at:], "\x00")
			if !ended {
				return lval.Error(L, "unfinished string in data")
			}
			values, f.size = append(values, lua.LString(text)), len(text)+1
		default:
			values = append(values, lua.LNumber(f.decode(text)))
		}
		at += f.size
	}
	return lval.Return(L, append(values, lval.Int(at+1))...)
}

func structSize(L *lua.LState) int {
	size := 0
	for f := range fields(L) {
		if f.letter == 's' {
			lval.ArgError(L, 1, "option 's' has no fixed size")
		} else if f.letter == 'c' && f.size == 0 {
			lval.ArgError(L, 1, "option 'c0' has no fixed size")
		}
		size += f.padding(size) + f.size
	}
	return lval.Return(L, lval.Int(size))
}
