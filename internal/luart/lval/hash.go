package lval

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"unsafe"
)

// scanLimit is the number of keys up to which a scan beats hashing.
const scanLimit = 8

// index finds the keys of a table that has too many to scan.
type index struct {
	// cells is an open-addressed hash table, at most half full. A cell is 0, or a
	// key's hash above one more than its position.
	cells []uint64
	// removed counts the nil slots, unless the keys are shared.
	removed int
	// With skipsRemoved, all before these positions in the array and the slots is nil.
	firstItem, firstSlot int
}

// Clients choose keys, so they must not know the hash function.
var (
	stringSeed = maphash.MakeSeed()
	wordSeed   = rand.Uint64()
)

// hashOf never returns 0, which stands for a hash that has not been computed.
func hashOf(key Value) uint32 {
	const top, odd = 1 << 31, 0x9e3779b97f4a7c15
	if key.IsString() {
		return uint32(maphash.String(stringSeed, key.Str())) | top
	}
	high, low := bits.Mul64(key.tag^uint64(uintptr(key.ptr))^wordSeed, odd)
	high, low = bits.Mul64(high^low, odd)
	return uint32(high^low) | top
}

// nameBit picks one of the low bits of a table's flags without reading all of s.
// A table that lacks the bit lacks the key.
func nameBit(s string) uint64 {
	n := uint(len(s))
	if n > 0 {
		n = n*11 + uint(s[0])*5 + uint(s[n>>1])*3 + uint(s[n-1])
	}
	return 1 << (n & 0xff * 59 >> 8 & 63)
}

func flagOf(key Value) uint64 {
	switch {
	case key.IsString():
		return nameBit(key.Str())
	case key.IsNumber():
		return hasNumberKeys
	}
	return 0
}

func (t *Table) keyList() []Value  { return unsafe.Slice(t.keys, t.used) }
func (t *Table) slotList() []Value { return unsafe.Slice(t.slots, t.used) }

// slotValue returns the value at a position that find returned.
func (t *Table) slotValue(at int) Value {
	if at < 0 {
		return Nil
	}
	return *nth(t.slots, at)
}

// find returns the position of key in the hash part, or -1.
func (t *Table) find(key Value) int {
	at, _ := t.search(key)
	return at
}

// search is find, and also returns the key's hash if it came to need it.
func (t *Table) search(key Value) (at int, hash uint32) {
	if key.IsNumber() {
		if t.flags&hasNumberKeys == 0 {
			return -1, 0
		}
		key = Num(key.Float() + 0) // -0 is the key 0.
	}
	if t.used > scanLimit {
		hash = hashOf(key)
		return t.probe(key, hash), hash
	}
	if !key.IsString() {
		for i := range int(t.used) {
			if *nth(t.keys, i) == key {
				return i, 0
			}
		}
	} else if s := key.Str(); t.flags&nameBit(s) != 0 {
		for i := range int(t.used) {
			if k := *nth(t.keys, i); k.ptr == key.ptr || k.IsString() && k.Str() == s {
				return i, 0
			}
		}
	}
	if t.flags == borrowed {
		t.copyOriginal()
		return t.search(key)
	}
	return -1, 0
}

func (t *Table) probe(key Value, hash uint32) int {
	cells := t.index.cells
	for i, mask := int(hash), len(cells)-1; cells[i&mask] != 0; i++ {
		if cell := cells[i&mask]; uint32(cell>>32) == hash {
			at := int(uint32(cell)) - 1
			if k := *nth(t.keys, at); k == key || k.IsString() && key.IsString() && k.Str() == key.Str() {
				return at
			}
		}
	}
	return -1
}

func (x *index) enter(hash uint32, at int) {
	i, mask := int(hash), len(x.cells)-1
	for x.cells[i&mask] != 0 {
		i++
	}
	x.cells[i&mask] = uint64(hash)<<32 | uint64(at+1)
}

// newIndex indexes keys, with room for more. If old is not nil it has their hashes.
func newIndex(keys []Value, room int, old *index) *index {
	x := &index{cells: make([]uint64, 1<<bits.Len(uint(2*room-1)))}
	if old == nil || old.cells == nil {
		for at, key := range keys {
			x.enter(hashOf(key), at)
		}
		return x
	}
	for _, cell := range old.cells {
		if cell != 0 {
			x.enter(uint32(cell>>32), int(uint32(cell))-1)
		}
	}
	return x
}

// forSharing returns an index with the same cells that says nothing of one table's values.
func (x *index) forSharing() *index {
	if x == nil {
		return nil
	}
	return &index{cells: x.cells}
}

func (t *Table) setHashed(key, value Value) {
	if at, hash := t.search(key); at >= 0 {
		t.store(at, value)
	} else if !value.IsNil() {
		t.add(key, hash, value)
	}
}

// store sets the value of a key that the hash part has, or once had.
func (t *Table) store(at int, value Value) {
	slot := nth(t.slots, at)
	wasNil := slot.IsNil()
	*slot = value
	if t.index == nil || wasNil == value.IsNil() {
		return
	}
	if wasNil && t.flags&skipsRemoved != 0 {
		t.index.firstSlot = min(t.index.firstSlot, at)
	}
	switch {
	case t.flags&sharedKeys != 0:
	case wasNil:
		t.index.removed--
		t.dropRemoved()
	default:
		t.index.removed++
	}
}

// add appends a key that search did not find. hash is what search returned.
func (t *Table) add(key Value, hash uint32, value Value) {
	if t.used == t.room || t.flags&sharedKeys != 0 {
		t.growEntries()
	}
	at := int(t.used)
	*nth(t.keys, at), *nth(t.slots, at) = key, value
	t.used++
	t.flags |= flagOf(key)
	if at > scanLimit {
		if hash == 0 {
			hash = hashOf(key)
		}
		t.index.enter(hash, at)
		t.dropRemoved()
	} else if at == scanLimit {
		t.reindex(nil)
	}
}

// useForEntries has t keep its keys in one half of storage, and their values in the other.
func (t *Table) useForEntries(storage []Value) {
	room := len(storage) / 2
	t.keys, t.slots, t.room = &storage[0], &storage[room], uint32(room)
}

func (t *Table) growEntries() {
	checkValues(5 * int(t.used)) // twice the keys and values, and their index
	keys, slots, old := t.keyList(), t.slotList(), t.index
	t.useForEntries(make([]Value, 2*max(2*len(keys), 4)))
	copy(t.keyList(), keys)
	copy(t.slotList(), slots)
	if t.flags&sharedKeys == 0 {
		release(keys)
	}
	release(slots)
	t.flags &^= sharedKeys
	t.reindex(old)
}

func (t *Table) reindex(old *index) {
	t.index = nil
	t.flags &^= skipsRemoved
	if t.used > scanLimit {
		t.index = newIndex(t.keyList(), int(t.room), old)
		t.index.removed = int(t.used) - countPresent(t.slotList())
	}
}

// dropRemoved forgets the removed keys once they are most of all. It is called when
// an entry has been added, which Lua forbids during a traversal.
func (t *Table) dropRemoved() {
	if used := int(t.used); t.index.removed > used/2+scanLimit {
		t.refill(t.keyList(), t.slotList(), 2*(used-t.index.removed))
	}
}

// refill makes the hash part anew, from the entries that are not nil.
func (t *Table) refill(keys, values []Value, room int) {
	t.useForEntries(make([]Value, 2*room))
	t.used = 0
	t.flags &= hasHoles | hasSpareItems
	for i, value := range values {
		if !value.IsNil() {
			*nth(t.keys, int(t.used)), *nth(t.slots, int(t.used)) = keys[i], value
			t.used++
			t.flags |= flagOf(keys[i])
		}
	}
	t.reindex(nil)
}
