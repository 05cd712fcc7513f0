package lval

import (
	"math"
	"slices"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// Table is what this package keeps in the words of a lua.LTable: an array part
// (array.go), and the other entries in the order their keys came (hash.go).
type Table struct {
	metatable Value
	array     []Value
	// keys and slots are parallel lists of used entries, and slots has room for more.
	// A removed entry keeps its key, and has nil in its slot.
	keys       *Value
	_          unsafe.Pointer // the map of a table that gopher-lua made
	slots      *Value
	used, room uint32
	// flags holds the constants below, and under them the nameBit of each string key.
	flags uint64
	index *index
}

const (
	// sharedKeys means that keys and index belong to a Shape.
	sharedKeys = 1 << (63 - iota)
	// hasHoles means that the array may have a nil below its length.
	hasHoles
	// hasNumberKeys means that keys may hold a number.
	hasNumberKeys
	// skipsRemoved means that index knows where a traversal begins.
	skipsRemoved
	// hasSpareItems means that the array's memory goes on to spareItems.
	hasSpareItems
)

// maxSizeHint keeps a hint from claiming memory that may never be used.
const maxSizeHint = 1 << 20

// TableOf returns the insides of t.
func TableOf(t *lua.LTable) *Table { return (*Table)(unsafe.Pointer(t)) }

// Value returns t as a Value.
func (t *Table) Value() Value { return Value{tableTag, unsafe.Pointer(t)} }

func (t *Table) outside() *lua.LTable { return (*lua.LTable)(unsafe.Pointer(t)) }

// HasMetatable reports whether t has a metatable.
func (t *Table) HasMetatable() bool { return t.metatable.IsTable() }

// Metatable returns t's metatable, or Nil.
func (t *Table) Metatable() Value { return t.metatable }

// SetMetatable sets t's metatable.
func (t *Table) SetMetatable(meta *Table) { t.metatable = meta.Value() }

// tableAnd is a table with a few values behind it, in one allocation.
type tableAnd[Storage [2]Value | [4]Value | [6]Value | [8]Value] struct {
	Table
	storage Storage
}

// allocateTable returns an empty table, and memory for n values or a few more.
func allocateTable(n int) (t *Table, storage []Value) {
	switch {
	case n == 0:
		t = new(Table)
	case n <= 2:
		both := new(tableAnd[[2]Value])
		t, storage = &both.Table, both.storage[:]
	case n <= 4:
		both := new(tableAnd[[4]Value])
		t, storage = &both.Table, both.storage[:]
	case n <= 6:
		both := new(tableAnd[[6]Value])
		t, storage = &both.Table, both.storage[:]
	case n <= 8:
		both := new(tableAnd[[8]Value])
		t, storage = &both.Table, both.storage[:]
	default:
		t, storage = new(Table), make([]Value, n)
	}
	t.metatable = Nil
	return t, storage
}

// NewTable returns a table with room for narray items and nhash named fields.
func NewTable(narray, nhash int) *lua.LTable {
	narray, nhash = min(max(narray, 0), maxSizeHint), min(max(nhash, 0), maxSizeHint)
	checkValues(narray + 2*nhash)
	if narray == 0 && nhash > 0 {
		t, storage := allocateTable(2 * nhash)
		t.useForEntries(storage)
		return t.outside()
	}
	t, storage := allocateTable(narray)
	t.array = storage[:0:narray]
	if nhash > 0 {
		t.useForEntries(make([]Value, 2*nhash))
	}
	return t.outside()
}

// NewList returns the sequence of items, and takes the slice over.
func NewList(items []lua.LValue) *lua.LTable {
	t := &Table{metatable: Nil, array: asValues(items)}
	for i, item := range items {
		if IsNil(item) {
			t.flags |= hasHoles
		}
		t.array[i] = Unbox(item)
	}
	return t.outside()
}

// Get returns t[key] without metamethods.
func (t *Table) Get(key Value) Value {
	if item := t.Item(key); item != nil {
		return *item
	}
	if t.flags == borrowed {
		return t.getBorrowed(key)
	}
	return t.slotValue(t.find(key))
}

// GetInt returns t[i] without metamethods.
func (t *Table) GetInt(i int) Value {
	if uint(i-1) < uint(len(t.array)) {
		return t.array[i-1]
	}
	return t.hashedInt(i)
}

// Set does t[key] = value without metamethods. The key must be neither nil nor NaN.
func (t *Table) Set(key, value Value) {
	if i := int(key.Float()); key.IsNumber() && float64(i) == key.Float() {
		t.SetInt(i, value)
		return
	}
	t.setHashed(key, value)
}

// Get returns t[key] without metamethods.
func Get(t *lua.LTable, key lua.LValue) lua.LValue { return TableOf(t).Get(Unbox(key)).Box() }

// GetString returns t[key] without metamethods.
func GetString(t *lua.LTable, key string) lua.LValue {
	return TableOf(t).slotValue(TableOf(t).find(stringAt(&key))).Box()
}

// GetInt returns t[i] without metamethods.
func GetInt(t *lua.LTable, i int) lua.LValue { return TableOf(t).GetInt(i).Box() }

// Set does t[key] = value without metamethods. The key must be neither nil
// nor NaN: CheckKey refuses those.
func Set(t *lua.LTable, key, value lua.LValue) { TableOf(t).Set(Unbox(key), Unbox(value)) }

// SetString does t[key] = value without metamethods.
func SetString(t *lua.LTable, key string, value lua.LValue) {
	table, v := TableOf(t), Unbox(value)
	at, hash := table.search(stringAt(&key))
	if at >= 0 {
		table.store(at, v)
	} else if !v.IsNil() {
		table.add(words(lua.LString(key)), hash, v)
	}
}

// SetInt does t[i] = value without metamethods.
func SetInt(t *lua.LTable, i int, value lua.LValue) { TableOf(t).SetInt(i, Unbox(value)) }

// CheckKey raises Lua's error if key cannot be a table's key.
func CheckKey(L *lua.LState, key lua.LValue) { checkKey(L, Unbox(key)) }

func checkKey(L *lua.LState, key Value) {
	if key.IsNumber() && math.IsNaN(key.Float()) {
		runError(L, "table index is NaN")
	} else if key.IsNil() {
		runError(L, "table index is nil")
	}
}

// Len returns #t without __len.
func Len(t *lua.LTable) int { return TableOf(t).Len() }

// Append does t[#t+1] = value without metamethods.
func Append(t *lua.LTable, value lua.LValue) { SetInt(t, Len(t)+1, value) }

// Count returns how many entries t has.
func Count(t *lua.LTable) int {
	TableOf(t).own()
	return countPresent(TableOf(t).array) + countPresent(TableOf(t).slotList())
}

func countPresent(values []Value) (n int) {
	for _, v := range values {
		if !v.IsNil() {
			n++
		}
	}
	return n
}

// Clear removes every entry of t, and keeps its metatable and its room.
func Clear(t *lua.LTable) {
	table := TableOf(t)
	table.own()
	clear(table.array)
	clear(table.slotList())
	if table.flags&sharedKeys != 0 {
		table.keys, table.slots, table.room = nil, nil, 0
	} else {
		clear(table.keyList())
	}
	table.array, table.used, table.index = table.array[:0], 0, nil
	table.flags &= hasSpareItems
}

// Clone returns a shallow copy of t, without its metatable.
func Clone(t *lua.LTable) *lua.LTable {
	from, c := TableOf(t), &Table{metatable: Nil}
	checkValues(cap(from.array) + 2*int(from.used))
	c.cloneEntries(from)
	return c.outside()
}

// cloneEntries gives t, which is empty, the entries of from.
func (t *Table) cloneEntries(from *Table) {
	from.own()
	t.flags = from.flags & hasHoles
	t.array = append(make([]Value, 0, cap(from.array)), from.array...)
	if from.flags&sharedKeys != 0 {
		t.keys, t.used, t.room = from.keys, from.used, from.used
		t.flags = from.flags &^ (skipsRemoved | hasSpareItems)
		t.slots, t.index = unsafe.SliceData(slices.Clone(from.slotList())), from.index.forSharing()
	} else if live := countPresent(from.slotList()); live > 0 {
		t.refill(from.keyList(), from.slotList(), live)
	}
}
