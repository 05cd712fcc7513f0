package lval

import (
	"math/bits"
	"unsafe"
)

// Name is a string key that is prepared for many lookups. It never changes.
type Name struct {
	// text is the interned string.
	text unsafe.Pointer
	hash uint32
	// shift is the place of its nameBit.
	shift uint8
}

// NewName prepares s.
func NewName(s string) Name {
	key := Intern(s)
	return Name{key.ptr, hashOf(key), uint8(bits.TrailingZeros64(nameBit(s)))}
}

func (n *Name) key() Value { return Value{stringTag, n.text} }

// mayBeIn is false for most tables that lack the name.
func (n *Name) mayBeIn(t *Table) bool { return t.flags>>(n.shift&63)&1 != 0 }

// In returns t[n] without metamethods.
func (n *Name) In(t *Table) Value {
	if !n.mayBeIn(t) {
		return Nil
	}
	return t.slotValue(n.position(t))
}

func (n *Name) position(t *Table) int {
	if t.used > scanLimit {
		return t.probe(n.key(), n.hash)
	}
	for i := range int(t.used) {
		if nth(t.keys, i).ptr == n.text {
			return i
		}
	}
	if t.flags&sharedKeys != 0 && t.flags != borrowed {
		return -1 // A shape's keys are all interned.
	}
	return t.find(n.key())
}

// isAt reports whether t has the name's own copy of the key at a position.
func (n *Name) isAt(t *Table, at uint16) bool {
	return uint32(at) < t.used && nth(t.keys, int(at)).ptr == n.text
}

// locate finds the name in t, and notes its position in hint. It returns -1 if t
// lacks it. An equal key is replaced by the name's copy, so that isAt will know it.
func (n *Name) locate(t *Table, hint *uint16) int {
	at := n.position(t)
	if at >= 0 {
		*hint = uint16(at)
		if key := nth(t.keys, at); key.ptr != n.text {
			key.ptr = n.text
		}
	}
	return at
}

// hinted is In for a caller that keeps a hint.
func (n *Name) hinted(t *Table, hint *uint16) Value {
	switch {
	case n.isAt(t, *hint):
		return *nth(t.slots, int(*hint))
	case !n.mayBeIn(t):
		return Nil
	case t.flags == borrowed:
		return t.getBorrowed(n.key())
	}
	return t.slotValue(n.locate(t, hint))
}

// cachedLinks is how many tables along a chain of __index have hints of their own.
const cachedLinks = 4

// Field is the inline cache of one place in the code that reads a named field. It
// holds the positions at which the name was last found, and checks the key there at
// each use. So nothing ever invalidates it, and it holds no Lua value but the name.
// Only one VM may use it.
//
// A handler runs each place once, long after its last run, so its time goes to
// loading the caches from memory. This one is half a cache line.
type Field struct {
	Name
	// hints are for the object and the tables that it inherits from, and
	// handlerHints for __index in their metatables.
	hints, handlerHints [cachedLinks]uint16
}

// NewField returns an empty cache.
func NewField(name string) Field { return Field{Name: NewName(name)} }

// Slot returns where t keeps the field, if that is where it was last time. A value
// other than nil may be replaced there by another.
func (c *Field) Slot(t *Table) *Value {
	if c.isAt(t, c.hints[0]) {
		return nth(t.slots, int(c.hints[0]))
	}
	return nil
}

// Raw returns t's own value of the field.
func (c *Field) Raw(t *Table) Value { return c.hinted(t, &c.hints[0]) }

// Get is Activation.Index for the field.
func (c *Field) Get(a *Activation, object Value) Value {
	for depth := range maxIndexChain {
		link := depth & (cachedLinks - 1)
		var meta *Table
		if object.IsTable() {
			t := object.Table()
			if c.mayBeIn(t) {
				var value Value
				switch at := c.hints[link]; {
				case c.isAt(t, at):
					value = *nth(t.slots, int(at))
				case t.flags == borrowed:
					value = t.getBorrowed(c.key())
				default:
					value = t.slotValue(c.locate(t, &c.hints[link]))
				}
				if !value.IsNil() {
					return value
				}
			}
			if !t.HasMetatable() {
				return Nil
			}
			meta = t.metatable.Table()
		} else if g := a.thread.state.G; object.IsString() && g.StringMetaKnown != 0 {
			meta = TableOf(g.StringMeta.Table)
		} else {
			meta = a.thread.metatable(object)
		}
		handler := Nil
		if meta != nil && indexEvent.isAt(meta, c.handlerHints[link]) {
			handler = *nth(meta.slots, int(c.handlerHints[link]))
		} else if meta != nil && indexEvent.mayBeIn(meta) {
			handler = meta.slotValue(indexEvent.locate(meta, &c.handlerHints[link]))
		}
		if !handler.IsTable() {
			return a.indexBy(handler, object, c.key(), depth)
		}
		object = handler
	}
	return a.index(object, c.key(), maxIndexChain)
}

// Setter is the inline cache of a place that assigns to a named field.
type Setter struct {
	Field
	transitions []transition
}

// Set is Activation.SetIndex for the field.
func (c *Setter) Set(a *Activation, object, value Value) {
	if !object.IsTable() {
		a.SetIndex(object, c.key(), value)
		return
	}
	t, at := object.Table(), -1
	if c.isAt(t, c.hints[0]) {
		at = int(c.hints[0])
	} else if c.mayBeIn(t) {
		at = c.locate(t, &c.hints[0])
	} else if t.HasMetatable() {
		if handler := newIndexEvent.hinted(t.metatable.Table(), &c.handlerHints[0]); handler.IsFunction() {
			a.applyIndex(handler, object, c.key(), value, 3)
			return
		}
	}
	switch {
	case t.HasMetatable() && t.slotValue(at).IsNil() && !newIndexEvent.In(t.metatable.Table()).IsNil():
		a.SetIndex(object, c.key(), value)
	case at >= 0:
		t.store(at, value)
	case !value.IsNil() && !c.addShaped(t, value):
		t.add(c.key(), c.hash, value)
	}
}
