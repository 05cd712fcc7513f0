package lval

import (
	"iter"
	"math"

	lua "github.com/yuin/gopher-lua"
)

// longSkip is how many removed entries a traversal may pass at its start
// without noting where the first live one was.
const longSkip = 16

// Next is Lua's next: the array part in order, then the other keys in the order
// they came. At the end k is nil. at is negative if key was never in t. Otherwise
// it is the hint for the call that continues from k. Without one, pass -1.
func (t *Table) Next(key Value, hint int) (k, value Value, at int) {
	t.own()
	item, slot := 0, 0
	if uint(hint) < uint(t.used) && *nth(t.keys, hint) == key {
		item, slot = len(t.array), hint+1
	} else if key.IsNil() {
		if len(t.array)+int(t.used) > longSkip {
			item, slot = t.firstEntry()
		}
	} else if i := positiveInt(key); i > 0 && i <= cap(t.array) {
		item = i
	} else {
		item, slot = len(t.array), t.find(key)+1
		if slot == 0 {
			return Nil, Nil, -1
		}
	}
	for ; item < len(t.array); item++ {
		if value := t.array[item]; !value.IsNil() {
			return Num(float64(item + 1)), value, math.MaxInt
		}
	}
	for ; slot < int(t.used); slot++ {
		if value := *nth(t.slots, slot); !value.IsNil() {
			return *nth(t.keys, slot), value, slot
		}
	}
	return Nil, Nil, 0
}

// firstEntry returns positions in the array and the slots before which all is nil.
// It remembers them, so that emptying a table by next(t) takes linear time.
func (t *Table) firstEntry() (item, slot int) {
	if t.flags&skipsRemoved != 0 {
		item, slot = min(t.index.firstItem, len(t.array)), t.index.firstSlot
	}
	for item < len(t.array) && t.array[item].IsNil() {
		item++
	}
	for item == len(t.array) && slot < int(t.used) && t.slotValue(slot).IsNil() {
		slot++
	}
	if t.flags&skipsRemoved == 0 {
		if item+slot <= longSkip {
			return item, slot
		}
		if t.index == nil {
			t.index = new(index)
		} else if t.flags&sharedKeys != 0 {
			t.index = t.index.forSharing()
		}
		t.flags |= skipsRemoved
	}
	t.index.firstItem, t.index.firstSlot = item, slot
	return item, slot
}

// Next is Table.Next. At the end k is lua.LNil. ok is false if key was never in t.
func Next(t *lua.LTable, key lua.LValue) (k, value lua.LValue, ok bool) {
	next, v, at := TableOf(t).Next(Unbox(key), -1)
	return next.Box(), v.Box(), at >= 0
}

// Entries yields t's entries in Next's order, and faster. It writes nothing to t, unless that is borrowed.
// The loop may change or remove entries, but not add any.
func (t *Table) Entries() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		t.own()
		for i := 0; i < len(t.array); i++ {
			if !t.array[i].IsNil() && !yield(Num(float64(i+1)), t.array[i]) {
				return
			}
		}
		for i := 0; i < int(t.used); i++ {
			if value := *nth(t.slots, i); !value.IsNil() && !yield(*nth(t.keys, i), value) {
				return
			}
		}
	}
}

// All is Table.Entries, with gopher-lua's types.
func All(t *lua.LTable) iter.Seq2[lua.LValue, lua.LValue] {
	return func(yield func(key, value lua.LValue) bool) {
		for key, value := range TableOf(t).Entries() {
			if !yield(key.Box(), value.Box()) {
				return
			}
		}
	}
}
