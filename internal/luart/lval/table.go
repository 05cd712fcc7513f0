package lval

import (
	"math"
	"math/bits"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

// A table's array part spans the keys 1 to cap(Array); those past len(Array)
// are nil. It is sized by LuaJIT's rule, the largest power of two that is more
// than a quarter full, so that memory follows the live entries and # mostly
// picks the border that LuaJIT picks. Other integers live in the hash part.

// maxSizeHint keeps a hint from claiming memory that may never be used.
const maxSizeHint = 1 << 20

// NewTable returns a table with room for narray items and nhash named fields.
func NewTable(narray, nhash int) *lua.LTable {
	t := &lua.LTable{Metatable: lua.LNil}
	v := vmview.OfTable(t)
	if narray > 0 {
		v.Array = make([]lua.LValue, 0, min(narray, maxSizeHint))
	}
	if nhash > 0 {
		nhash = min(nhash, maxSizeHint)
		v.Strdict = make(map[string]lua.LValue, nhash)
		v.Keys = make([]lua.LValue, 0, nhash)
	}
	return t
}

// NewList returns the sequence of items, and takes the slice over.
func NewList(items []lua.LValue) *lua.LTable {
	t := &lua.LTable{Metatable: lua.LNil}
	vmview.OfTable(t).Array = items
	return t
}

// Get returns t[key] without metamethods.
func Get(t *lua.LTable, key lua.LValue) lua.LValue {
	v := vmview.OfTable(t)
	switch k := key.(type) {
	case lua.LString:
		return GetString(t, string(k))
	case lua.LNumber:
		if i := int(k); uint(i-1) < uint(len(v.Array)) && lua.LNumber(i) == k {
			return v.Array[i-1]
		}
	}
	if len(v.Dict) > 0 {
		if value, ok := v.Dict[key]; ok {
			return value
		}
	}
	return lua.LNil
}

// GetString returns t[key] without metamethods.
func GetString(t *lua.LTable, key string) lua.LValue {
	if value, ok := vmview.OfTable(t).Strdict[key]; ok {
		return value
	}
	return lua.LNil
}

// GetInt returns t[i] without metamethods.
func GetInt(t *lua.LTable, i int) lua.LValue {
	v := vmview.OfTable(t)
	if uint(i-1) < uint(len(v.Array)) {
		return v.Array[i-1]
	}
	if len(v.Dict) > 0 {
		if value, ok := v.Dict[lua.LNumber(i)]; ok {
			return value
		}
	}
	return lua.LNil
}

// Set does t[key] = value without metamethods. The key must be neither nil
// nor NaN: CheckKey refuses those.
func Set(t *lua.LTable, key, value lua.LValue) {
	v := vmview.OfTable(t)
	switch k := key.(type) {
	case lua.LString:
		if setString(v, string(k), value) {
			noteKey(v, key)
		}
		return
	case lua.LNumber:
		if i := int(k); lua.LNumber(i) == k {
			SetInt(t, i, value)
			return
		}
	}
	setOther(v, key, value)
}

// CheckKey raises Lua's error if key cannot be a table's key.
func CheckKey(L *lua.LState, key lua.LValue) {
	if n, ok := key.(lua.LNumber); ok && math.IsNaN(float64(n)) {
		runError(L, "table index is NaN")
	} else if IsNil(key) {
		runError(L, "table index is nil")
	}
}

// SetString does t[key] = value without metamethods.
func SetString(t *lua.LTable, key string, value lua.LValue) {
	if v := vmview.OfTable(t); setString(v, key, value) {
		noteKey(v, lua.LString(key))
	}
}

func setString(v *vmview.Table, key string, value lua.LValue) (added bool) {
	if slot := recentSlot(v, key); slot != nil && slot.Name == key {
		slot.Value = value
	}
	if IsNil(value) {
		delete(v.Strdict, key)
		return false
	}
	if v.Strdict == nil {
		v.Strdict = map[string]lua.LValue{}
	}
	before := len(v.Strdict)
	v.Strdict[key] = value
	return len(v.Strdict) > before
}

func setOther(v *vmview.Table, key, value lua.LValue) {
	if IsNil(value) {
		delete(v.Dict, key)
		return
	}
	if v.Dict == nil {
		v.Dict = map[lua.LValue]lua.LValue{}
	}
	before := len(v.Dict)
	v.Dict[key] = value
	if len(v.Dict) > before {
		noteKey(v, key)
	}
}

// SetInt does t[i] = value without metamethods.
func SetInt(t *lua.LTable, i int, value lua.LValue) {
	v := vmview.OfTable(t)
	if uint(i-1) < uint(len(v.Array)) {
		v.Array[i-1] = value
		return
	}
	if i > 0 && !IsNil(value) && IsNil(GetInt(t, i)) {
		if i > cap(v.Array) {
			makeRoom(v, i)
		}
		if i <= cap(v.Array) {
			putInArray(v, i, value)
			return
		}
	}
	if !IsNil(value) || len(v.Dict) > 0 {
		setOther(v, Int(i), value)
	}
}

func putInArray(v *vmview.Table, i int, value lua.LValue) {
	for len(v.Array) < i {
		v.Array = append(v.Array, lua.LNil)
	}
	v.Array[i-1] = value
}

// makeRoom reconsiders the array's size before the new key i is stored past
// its end. It counts the entries only as often as keeps inserts amortised.
func makeRoom(v *vmview.Table, i int) {
	size, hashed := cap(v.Array), len(v.Keys)
	appending := i == size+1
	if !appending && (hashed == 1 || hashed&(hashed-1) != 0 || size > 64+32*hashed) {
		return
	}
	var bins [bits.UintSize + 1]int // bins[b] counts the keys in (2^(b-1), 2^b]
	total := 0
	count := func(k int) {
		bins[max(bits.Len(uint(k-1)), 1)]++
		total++
	}
	for k, value := range v.Array {
		if !IsNil(value) {
			count(k + 1)
		}
	}
	dense := total*4 > size
	count(i)
	for key := range v.Dict {
		if k := positiveInt(key); k > 0 {
			count(k)
		}
	}
	best, sum := 0, 0
	for b := 1; 1<<b < 4*total; b++ {
		if sum += bins[b]; bins[b] > 0 && 4*sum > 1<<b {
			best = 1 << b
		}
	}
	if appending && dense && size > 64 {
		// Staying put would have the next append count them all again.
		best = max(best, 1<<bits.Len(uint(size)))
	}
	if best != size {
		resizeArray(v, best)
	}
}

func positiveInt(key lua.LValue) int {
	if n, ok := key.(lua.LNumber); ok && n >= 1 && n < 1<<31-1 && lua.LNumber(int(n)) == n {
		return int(n)
	}
	return 0
}

func resizeArray(v *vmview.Table, size int) {
	old := v.Array
	v.Array = append(make([]lua.LValue, 0, size), old[:min(size, len(old))]...)
	for key, value := range v.Dict {
		if k := positiveInt(key); k > 0 && k <= size {
			putInArray(v, k, value)
			delete(v.Dict, key)
		}
	}
	for k := size; k < len(old); k++ {
		if !IsNil(old[k]) {
			setOther(v, Int(k+1), old[k])
		}
	}
}

// SetList stores items at first, first+1 and on, nils included, as a table
// constructor that planned for size of them does. A final call may give more.
func SetList(t *lua.LTable, first int, items []lua.LValue, size int) {
	v := vmview.OfTable(t)
	if last := first + len(items) - 1; last > size {
		size = last + 1 // LuaJIT's spare slot, which decides # if there are nils
	}
	if size > cap(v.Array) {
		resizeArray(v, size)
	}
	for i, item := range items {
		putInArray(v, first+i, item)
	}
}

// Len returns #t without __len.
func Len(t *lua.LTable) int {
	v := vmview.OfTable(t)
	low, high := 0, cap(v.Array)
	if high > 0 && (len(v.Array) < high || IsNil(v.Array[high-1])) {
		for high-low > 1 {
			if mid := (low + high) / 2; mid > len(v.Array) || IsNil(v.Array[mid-1]) {
				high = mid
			} else {
				low = mid
			}
		}
		return low
	}
	if len(v.Dict) == 0 {
		return high
	}
	for low, high = high, high+1; !IsNil(GetInt(t, high)); low, high = high, high*2 {
		if high > math.MaxInt32/2 {
			// Only keys chosen to defeat the doubling get here.
			for low = 0; !IsNil(GetInt(t, low+1)); {
				low++
			}
			return low
		}
	}
	for high-low > 1 {
		if mid := (low + high) / 2; IsNil(GetInt(t, mid)) {
			high = mid
		} else {
			low = mid
		}
	}
	return low
}

// Append does t[#t+1] = value without metamethods.
func Append(t *lua.LTable, value lua.LValue) { SetInt(t, Len(t)+1, value) }

// Array returns the live storage of t[1] to t[n], to read or overwrite, if all
// of it is in the array part. It is valid until a key is added to t.
func Array(t *lua.LTable, n int) ([]lua.LValue, bool) {
	if v := vmview.OfTable(t); n >= 0 && n <= len(v.Array) {
		return v.Array[:n], true
	}
	return nil, false
}

// Count returns how many entries t has.
func Count(t *lua.LTable) int {
	v := vmview.OfTable(t)
	n := len(v.Strdict) + len(v.Dict)
	for _, value := range v.Array {
		if !IsNil(value) {
			n++
		}
	}
	return n
}

// Clear removes every entry of t, and keeps its metatable and its room.
func Clear(t *lua.LTable) {
	v := vmview.OfTable(t)
	clear(v.Array)
	clear(v.Strdict)
	clear(v.Dict)
	v.Array, v.Keys, v.Aside = v.Array[:0], nil, nil
}

// Clone returns a shallow copy of t, without its metatable.
func Clone(t *lua.LTable) *lua.LTable {
	v := vmview.OfTable(t)
	c := NewTable(0, len(v.Strdict))
	vmview.OfTable(c).Array = append(make([]lua.LValue, 0, cap(v.Array)), v.Array...)
	for _, key := range v.Keys {
		if value := getHashed(v, key); value != nil {
			Set(c, key, value)
		}
	}
	return c
}
