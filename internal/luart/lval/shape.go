package lval

import (
	"slices"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// Shape is the distinct field names of a kind of record. Tables of a shape hold
// only their values, until one gets another key. It never changes, so all VMs
// may share it.
type Shape struct {
	keys  []Value
	flags uint64
	index *index
}

// NewShape returns the shape with these names, in this order.
func NewShape(names ...string) *Shape {
	keys := make([]Value, len(names))
	for i, name := range names {
		keys[i] = Intern(name)
	}
	return shapeOf(keys)
}

func shapeOf(keys []Value) *Shape {
	s := &Shape{keys: keys, flags: sharedKeys}
	for _, key := range keys {
		s.flags |= flagOf(key)
	}
	if len(keys) > scanLimit {
		s.index = newIndex(keys, len(keys), nil)
	}
	return s
}

// New returns a table with a value, which may be lua.LNil, for each name.
func (s *Shape) New(values ...lua.LValue) *lua.LTable {
	t := s.Make(nil, 0)
	for i := range s.keys {
		*nth(t.slots, i) = Unbox(values[i])
	}
	return t.outside()
}

// Make returns a table with values for the first names, nil for the others, and
// an array part of the size items.
func (s *Shape) Make(values []Value, items int) *Table {
	fields := len(s.keys)
	t, storage := allocateTable(fields + items)
	if items > 0 {
		t.array, storage = storage[:0:items], storage[items:]
	}
	if fields == 0 {
		return t
	}
	t.keys, t.slots, t.used, t.room = &s.keys[0], &storage[0], uint32(fields), uint32(len(storage))
	t.flags, t.index = s.flags, s.index
	for i := range storage[:fields] {
		if i < len(values) {
			storage[i] = values[i]
		} else {
			storage[i] = Nil
		}
	}
	return t
}

const (
	// maxGrownShape is the size up to which assignments make shapes.
	maxGrownShape = 2 * scanLimit
	// maxTransitions is how many shapes one assignment may make.
	maxTransitions = 4
)

// transition says that a table with the keys of one shape gets another, when a field is added.
type transition struct {
	from *Value
	to   *Shape
}

// addShaped adds the field to t and keeps its keys shared, if it can.
func (c *Setter) addShaped(t *Table, value Value) bool {
	if t.flags&sharedKeys == 0 && t.room > 0 || t.used >= maxGrownShape {
		return false
	}
	known := 0
	for known < len(c.transitions) && c.transitions[known].from != t.keys {
		known++
	}
	if known == maxTransitions {
		return false
	}
	if known == len(c.transitions) {
		c.transitions = append(c.transitions, transition{t.keys, shapeOf(slices.Concat(t.keyList(), []Value{c.key()}))})
	}
	if t.used == t.room {
		old := t.slotList()
		slots := make([]Value, max(2*len(old), 4))
		copy(slots, old)
		release(old)
		t.slots, t.room = unsafe.SliceData(slots), uint32(len(slots))
	}
	to := c.transitions[known].to
	*nth(t.slots, int(t.used)) = value
	t.keys, t.index, t.flags = &to.keys[0], to.index, t.flags&^skipsRemoved|to.flags
	t.used++
	return true
}
