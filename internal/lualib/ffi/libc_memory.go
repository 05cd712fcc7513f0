package ffi

import (
	"bytes"
	"syscall"

	"gateway/internal/lualib/ffi/ctype"
	"gateway/internal/luart/lval"
)

func memoryFunctions() map[string]cFunction {
	move := cFunction{3, func(v *vm, a []word) word {
		v.move(a[0].pointer, a[1].pointer, a[2].int())
		return a[0]
	}}
	return map[string]cFunction{
		"malloc":  {1, func(v *vm, a []word) word { return v.malloc(1, a[0].bits) }},
		"calloc":  {2, func(v *vm, a []word) word { return v.malloc(a[0].bits, a[1].bits) }},
		"realloc": {2, realloc},
		"free": {1, func(v *vm, a []word) word {
			v.free(a[0].pointer)
			return word{}
		}},
		"memcpy": move, "memmove": move,
		"memset": {3, func(v *vm, a []word) word {
			v.fill(a[0].pointer, a[2].int(), byte(a[1].bits))
			return a[0]
		}},
		"memcmp": {3, func(v *vm, a []word) word {
			return intResult(bytes.Compare(v.readable(a[0].pointer, a[2].int()), v.readable(a[1].pointer, a[2].int())))
		}},
		"memchr": {3, func(v *vm, a []word) word {
			return found(a[0], bytes.IndexByte(v.readable(a[0].pointer, a[2].int()), byte(a[1].bits)))
		}},
		"memrchr": {3, func(v *vm, a []word) word {
			return found(a[0], bytes.LastIndexByte(v.readable(a[0].pointer, a[2].int()), byte(a[1].bits)))
		}},
		"memmem": {4, func(v *vm, a []word) word {
			return found(a[0], bytes.Index(v.readable(a[0].pointer, a[1].int()), v.readable(a[2].pointer, a[3].int())))
		}},
	}
}

// found returns the place of a search's result, or NULL if that is negative.
func found(in word, index int) word {
	if index < 0 {
		return word{}
	}
	return word{pointer: in.plus(index)}
}

func (v *vm) malloc(count, size uint64) word {
	if count > ctype.MaxSize || size > ctype.MaxSize || count*size > ctype.MaxSize || !lval.HasRoom(int(count*size)) {
		v.errno = int(syscall.ENOMEM)
		return word{}
	}
	p := v.allocate(int(count * size))
	p.block().onHeap = true
	return word{pointer: p}
}

func (v *vm) free(p pointer) {
	if p.isNull() {
		return
	}
	v.rest(p)
	b := p.block()
	if !b.onHeap || p.offset != 0 {
		v.fail("attempt to free memory that malloc did not return")
	}
	b.data, b.pointers, b.freed = nil, nil, true
}

func realloc(v *vm, a []word) word {
	old, grown := a[0].pointer, v.malloc(1, a[1].bits)
	if !old.isNull() && !grown.isNull() {
		v.move(grown.pointer, old, min(len(v.rest(old)), a[1].int()))
		v.free(old)
	}
	return grown
}
