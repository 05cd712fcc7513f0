package ffi

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"sync/atomic"
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/ffi/ctype"
	"gateway/internal/luart/lval"
)

// block is one allocation.
type block struct {
	data []byte
	// address is made up. It serves only to print and compare pointers.
	address uint64
	// isString says that data is a Lua string: it cannot be written, and a NUL follows it.
	isString bool
	// onHeap says that it came from malloc, and freed that it has gone back.
	onHeap, freed bool
	// pointers has the pointers that were stored in data, by offset. data has only
	// their addresses, from which no pointer can be made.
	pointers map[int]pointer
}

// A block is a userdata so that the pointers into it still share it in a worker's copy.
var blockClass = lval.NewClass("C memory", (*block).clone, (*block).visit)

func (b *block) clone(copied func(lua.LValue) lua.LValue) *block {
	c := *b
	if !b.isString {
		c.data = slices.Clone(b.data)
	}
	c.pointers = maps.Clone(b.pointers)
	for offset, p := range c.pointers {
		c.pointers[offset] = p.clone(copied)
	}
	return &c
}

func (b *block) visit(visit func(lua.LValue)) {
	for _, p := range b.pointers {
		visit(p.owner)
	}
}

// Size implements lval.Sized.
func (b *block) Size() int { return len(b.data) }

// pointer is a place in a block. With no owner it is a bare address, which leads nowhere.
type pointer struct {
	owner  lua.LValue
	offset int
}

var addressesUsed atomic.Uint64

func (b *block) start() pointer {
	const first, align = 0x1000_0000_0000, 16
	room := uint64(len(b.data))/align*align + align
	b.address = first + addressesUsed.Add(room) - room
	return pointer{owner: blockClass.New(b, lua.LNil)}
}

func (v *vm) allocate(size int) pointer {
	if size < 0 || size > ctype.MaxSize {
		v.fail("size of C type is unknown or too large")
	}
	lval.CheckRoom(size)
	return (&block{data: make([]byte, size)}).start()
}

// pointAt does not copy s, since scripts step through long strings with one cast for each step.
func pointAt(s string) pointer {
	return (&block{data: unsafe.Slice(unsafe.StringData(s), len(s)), isString: true}).start()
}

func (p pointer) block() *block {
	b, _ := blockClass.Of(p.owner)
	return b
}

func (p pointer) clone(copied func(lua.LValue) lua.LValue) pointer {
	if p.owner != nil {
		p.owner = copied(p.owner)
	}
	return p
}

func (p pointer) plus(n int) pointer { return pointer{p.owner, p.offset + n} }

func (p pointer) isNull() bool { return p == pointer{} }

func (p pointer) address() uint64 {
	if b := p.block(); b != nil {
		return b.address + uint64(p.offset)
	}
	return uint64(p.offset)
}

// rest returns the bytes from p to the end of its block.
func (v *vm) rest(p pointer) []byte {
	b := p.block()
	switch {
	case p.isNull():
		v.fail("attempt to use a NULL pointer")
	case b == nil:
		v.fail("attempt to use a pointer that was made from a number")
	case b.freed:
		v.fail("attempt to use memory that has been freed")
	case p.offset < 0 || p.offset > len(b.data):
		v.fail("access out of bounds: offset %d of %d bytes", p.offset, len(b.data))
	}
	return b.data[p.offset:]
}

// readable returns the n bytes at p, which the caller must not change.
func (v *vm) readable(p pointer, n int) []byte {
	if n == 0 {
		return nil
	}
	rest := v.rest(p)
	if n == len(rest)+1 && p.block().isString {
		return append(slices.Clip(rest), 0)
	}
	if n < 0 || n > len(rest) {
		v.fail("access out of bounds: %d bytes at offset %d of %d", n, p.offset, len(p.block().data))
	}
	return rest[:n]
}

func (v *vm) writable(p pointer, n int) []byte {
	span := v.readable(p, n)
	if n != 0 && p.block().isString {
		v.fail("attempt to write to a Lua string")
	}
	return span
}

// textUpTo returns the C string at p, or its first limit bytes.
func (v *vm) textUpTo(p pointer, limit int) []byte {
	rest := v.rest(p)
	cut := limit >= 0 && limit <= len(rest)
	if cut {
		rest = rest[:limit]
	}
	text, _, ended := bytes.Cut(rest, []byte{0})
	if !ended && !cut && !p.block().isString {
		v.fail("access out of bounds: the string has no NUL at its end")
	}
	return text
}

func (v *vm) text(p pointer) string { return string(v.textUpTo(p, -1)) }

func (v *vm) putText(p pointer, text string) { copy(v.writable(p, len(text)+1), text+"\x00") }

// move is memmove. Stored pointers go along.
func (v *vm) move(to, from pointer, n int) {
	copy(v.writable(to, n), v.readable(from, n))
	if n == 0 || from.block().pointers == nil {
		return
	}
	for offset, p := range maps.Clone(from.block().pointers) {
		if offset >= from.offset && offset-from.offset <= n-8 {
			to.block().remember(to.offset+offset-from.offset, p)
		}
	}
}

func (v *vm) fill(p pointer, n int, value byte) {
	span := v.writable(p, n)
	for i := range span {
		span[i] = value
	}
}

// loadBits reads an unsigned integer of size bytes. Every supported processor is little-endian.
func (v *vm) loadBits(p pointer, size int) uint64 {
	var word [8]byte
	copy(word[:], v.readable(p, size))
	return binary.LittleEndian.Uint64(word[:])
}

func (v *vm) storeBits(p pointer, size int, bits uint64) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], bits)
	copy(v.writable(p, size), word[:])
}

func (b *block) remember(offset int, p pointer) {
	if p.owner == nil {
		delete(b.pointers, offset)
		return
	}
	if b.pointers == nil {
		b.pointers = map[int]pointer{}
	}
	b.pointers[offset] = p
}

func (v *vm) storePointer(at, p pointer) {
	v.storeBits(at, 8, p.address())
	at.block().remember(at.offset, p)
}

func (v *vm) loadPointer(at pointer) pointer {
	address := v.loadBits(at, 8)
	if p := at.block().pointers[at.offset]; p.address() == address {
		return p
	}
	return pointer{offset: int(address)}
}
