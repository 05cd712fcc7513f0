package lval

import (
	"math"
	"math/bits"
	"unsafe"
)

// A table's array part spans the keys 1 to cap(array); those past len(array)
// are nil. It is sized by LuaJIT's rule, the largest power of two that is more
// than a quarter full, so that memory follows the live entries and # mostly
// picks the border that LuaJIT picks. Other integers live in the hash part.

// spareItems is the memory that a list starts with, which saves copying a short one.
const spareItems = 4

// Item returns where t[key] is kept, if that is within the array's length. A value
// other than nil may be replaced there by another.
func (t *Table) Item(key Value) *Value {
	f := key.Float()
	// Whatever is not a number reads as a NaN here, which equals no integer.
	if i := int(f); uint(i-1) < uint(len(t.array)) && float64(i) == f {
		return &t.array[i-1]
	}
	return nil
}

// Extend stores value, which must not be nil, if key is next in the array and there is room.
func (t *Table) Extend(key, value Value) bool {
	n := len(t.array)
	if n == cap(t.array) || key.Float() != float64(n+1) {
		return false
	}
	t.array = t.array[:n+1]
	t.array[n] = value
	return true
}

// Items returns the storage of t[1] to t[n], to read or rearrange, if none of them
// is nil or outside the array. It is valid until a key is added to t.
func (t *Table) Items(n int) ([]Value, bool) {
	if t.flags&hasHoles == 0 && uint(n) <= uint(len(t.array)) {
		return t.array[:n], true
	}
	return nil, false
}

// ArraySize returns how many keys the array part spans.
func (t *Table) ArraySize() int { return cap(t.array) }

func (t *Table) hashedInt(i int) Value {
	if t.flags&hasNumberKeys == 0 {
		return Nil
	}
	if t.flags == borrowed {
		return t.getBorrowed(Num(float64(i)))
	}
	return t.slotValue(t.find(Num(float64(i))))
}

// SetInt does t[i] = value without metamethods.
func (t *Table) SetInt(i int, value Value) {
	t.own()
	if i > cap(t.array) && !value.IsNil() && t.hashedInt(i).IsNil() {
		t.makeRoom(i)
	}
	switch n := len(t.array); {
	case i < 1 || i > cap(t.array):
		t.setHashed(Num(float64(i)), value)
	case !value.IsNil():
		t.putItem(i, value)
	case i == n && t.flags&hasHoles == 0:
		t.array[n-1] = Value{}
		t.array = t.array[:n-1]
	case i <= n:
		t.array[i-1] = Nil
		t.flags |= hasHoles
	}
}

func (t *Table) putItem(i int, value Value) {
	if n := len(t.array); i > n {
		t.array = t.array[:i]
		for ; n < i-1; n++ {
			t.array[n] = Nil
			t.flags |= hasHoles
		}
	}
	t.array[i-1] = value
	if t.flags&skipsRemoved != 0 {
		t.index.firstItem = min(t.index.firstItem, i-1)
	}
}

// makeRoom reconsiders the array's size before the new key i is stored past
// its end. It counts the entries only as often as keeps inserts amortised.
func (t *Table) makeRoom(i int) {
	size, hashed := cap(t.array), int(t.used)
	appending := i == size+1
	if appending && len(t.array) == size && t.flags&(hasHoles|hasNumberKeys) == 0 {
		t.resizeArray(1 << max(bits.Len(uint(size)), 1))
		return
	}
	if !appending && (hashed == 1 || hashed&(hashed-1) != 0 || size > 64+32*hashed) {
		return
	}
	var bins [bits.UintSize + 1]int // bins[b] counts the keys in (2^(b-1), 2^b]
	total := 0
	count := func(k int) {
		bins[max(bits.Len(uint(k-1)), 1)]++
		total++
	}
	for k, value := range t.array {
		if !value.IsNil() {
			count(k + 1)
		}
	}
	dense := total*4 > size
	count(i)
	for at, key := range t.numberedKeys() {
		if k := positiveInt(key); k > 0 && !t.slotValue(at).IsNil() {
			count(k)
		}
	}
	best, sum := 0, 0
	for b := 1; 1<<b < 4*total; b++ {
		sum += bins[b]
		if bins[b] > 0 && 4*sum > 1<<b {
			best = 1 << b
		}
	}
	if appending && dense && size > 64 {
		// Staying put would have the next append count them all again.
		best = max(best, 1<<bits.Len(uint(size)))
	}
	if best != size {
		t.resizeArray(best)
	}
}

// numberedKeys returns the keys of the hash part, or none if none is a number.
func (t *Table) numberedKeys() []Value {
	if t.flags&hasNumberKeys == 0 {
		return nil
	}
	return t.keyList()
}

func positiveInt(key Value) int {
	if f := key.Float(); f >= 1 && f < math.MaxInt32 && float64(int(f)) == f {
		return int(f)
	}
	return 0
}

func (t *Table) resizeArray(size int) {
	checkValues(size)
	old := t.array
	kept := min(size, len(old))
	if t.flags&hasSpareItems != 0 && size > cap(old) && size <= spareItems {
		t.array = unsafe.Slice(unsafe.SliceData(old), size)[:kept]
		old = nil
	} else {
		t.array = make([]Value, kept, max(size, spareItems))[:kept:size]
		copy(t.array, old)
		t.flags &^= hasSpareItems
		if size > 0 && size < spareItems {
			t.flags |= hasSpareItems
		}
	}
	if t.flags&hasHoles != 0 && countPresent(t.array) == kept {
		t.flags &^= hasHoles
	}
	if t.flags&skipsRemoved != 0 {
		t.index.firstItem = 0
	}
	for at, key := range t.numberedKeys() {
		if k, value := positiveInt(key), t.slotValue(at); k > 0 && k <= size && !value.IsNil() {
			t.putItem(k, value)
			t.store(at, Nil)
		}
	}
	for k := size; k < len(old); k++ {
		t.setHashed(Num(float64(k+1)), old[k])
	}
	release(old)
}

// release empties storage that is no longer used, if it is so small that it may
// be part of its table's allocation, and so live on.
func release(storage []Value) {
	if cap(storage) <= 8 {
		clear(storage)
	}
}

// SetList stores items at first, first+1 and on, nils included, as a table
// constructor that planned for size of them does. A final call may give more.
func (t *Table) SetList(first int, items []Value, size int) {
	if last := first + len(items) - 1; last > size {
		size = last + 1 // LuaJIT's spare slot, which decides # if there are nils
	}
	if size > cap(t.array) {
		t.resizeArray(size)
	}
	for i, item := range items {
		if item.IsNil() {
			t.flags |= hasHoles
		}
		t.putItem(first+i, item)
	}
}

// Len returns #t without __len.
func (t *Table) Len() int {
	if t.flags&(hasHoles|hasNumberKeys) == 0 {
		return len(t.array)
	}
	return t.border()
}

func (t *Table) border() int {
	if t.flags == borrowed {
		return t.loan().original.Len()
	}
	low, high := 0, cap(t.array)
	if high > 0 && (len(t.array) < high || t.array[high-1].IsNil()) {
		for high-low > 1 {
			if mid := (low + high) / 2; mid > len(t.array) || t.array[mid-1].IsNil() {
				high = mid
			} else {
				low = mid
			}
		}
		return low
	}
	for low, high = high, high+1; !t.GetInt(high).IsNil(); low, high = high, high*2 {
		if high > math.MaxInt32/2 {
			// Only keys chosen to defeat the doubling get here.
			for low = 0; !t.GetInt(low + 1).IsNil(); {
				low++
			}
			return low
		}
	}
	for high-low > 1 {
		if mid := (low + high) / 2; t.GetInt(mid).IsNil() {
			high = mid
		} else {
			low = mid
		}
	}
	return low
}
