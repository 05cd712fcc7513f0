package lval

import (
	"strings"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// Marker finds the values that scripts can reach. It knows tables and functions,
// and leaves the rest to its owner. No Lua may run while one is in use.
type Marker struct {
	// Expand must Visit what a userdata or a coroutine refers to.
	Expand func(lua.LValue)
	// Visits counts the references followed, and Bytes is about the size of what they led to.
	Visits, Bytes int

	seen addressSet
	todo []marking
	weak []*Table
}

// marking is an object whose references are still to be followed.
type marking struct {
	object Value
	// next is the first entry of a table that has not been looked at.
	next int
	// borrower is set if the table is an original that stands for that VM's version.
	borrower *Borrower
}

// markStep is how many entries are looked at in one go, which keeps the list of work
// short when memory is.
const markStep = 128

var modeEvent = NewName("__mode")

// IsObject reports whether v has an identity: it is a table, function, userdata or coroutine.
func (v Value) IsObject() bool {
	return v.tag == tableTag || v.tag == functionTag || v.tag == userDataTag || v.tag == threadTag
}

// IsConstant reports whether v means the same in every VM: it is no object, or one like
// ngx.null, which Go code knows by its address.
func (v Value) IsConstant() bool {
	if v.tag != userDataTag {
		return !v.IsObject()
	}
	u := (*lua.LUserData)(v.ptr)
	_, isInstance := u.Value.(Instance)
	return !isInstance && u.Env == nil && (u.Metatable == nil || IsNil(u.Metatable))
}

// Weakness reports what the __mode of t's metatable says.
func (t *Table) Weakness() (keys, values bool) {
	if !t.HasMetatable() {
		return false, false
	}
	meta := t.metatable.Table()
	if meta.flags == borrowed {
		meta = meta.loan().original
	}
	mode := modeEvent.In(meta)
	if !mode.IsString() {
		return false, false
	}
	return strings.Contains(mode.Str(), "k"), strings.Contains(mode.Str(), "v")
}

// Visit notes that v, which may be Go's nil, can be reached.
func (m *Marker) Visit(v lua.LValue) { m.visit(words(v)) }

func (m *Marker) visit(v Value) {
	const longString = 128
	m.Visits++
	switch {
	case v.ptr == nil:
	case v.IsString():
		// Only a long string is worth recognising when it comes again.
		if s := v.Str(); len(s) < longString || m.seen.add(unsafe.Pointer(unsafe.StringData(s))) {
			m.Bytes += len(s)
		}
	case v.IsObject() && m.seen.add(v.ptr):
		m.todo = append(m.todo, marking{object: v})
	}
}

// visitOriginal visits b's version of v, and through v those that b has not made yet.
func (m *Marker) visitOriginal(v Value, b *Borrower) {
	m.Visits++
	if !v.IsTable() {
		return
	}
	if own := b.versions[v.Table()]; own != nil {
		m.visit(own.Value())
	} else if m.seen.addFor(b, v.ptr) {
		m.todo = append(m.todo, marking{object: v, borrower: b})
	}
}

// Reached reports whether v, an object, has been visited.
func (m *Marker) Reached(v lua.LValue) bool { return m.seen.has(words(v).ptr) }

// Run follows references until there are no more.
func (m *Marker) Run() {
	for len(m.todo) > 0 {
		work := m.todo[len(m.todo)-1]
		m.todo = m.todo[:len(m.todo)-1]
		switch v := work.object; {
		case v.IsTable():
			m.expandTable(work)
		case v.IsFunction():
			m.expandFunction((*function)(v.ptr).outside())
		default:
			m.Bytes += int(unsafe.Sizeof(lua.LUserData{}))
			m.Expand(v.Disguise())
		}
	}
}

// expandFunction leaves out a Go function's Env, which is never used, and may be another VM's.
func (m *Marker) expandFunction(fn *lua.LFunction) {
	m.Bytes += int(unsafe.Sizeof(*fn)) + len(Cells(fn))*int(unsafe.Sizeof(Cell{}))
	if fn.IsG {
		for _, upvalue := range fn.Upvalues {
			m.Visit(upvalue.Value())
		}
		return
	}
	m.Visit(fn.Env)
	for _, cell := range Cells(fn) {
		m.visit(*cell.Slot())
	}
}

func (m *Marker) expandTable(work marking) {
	t := work.object.Table()
	visit := m.visit
	if work.borrower != nil {
		visit = func(v Value) { m.visitOriginal(v, work.borrower) }
	}
	weakKeys, weakValues := t.Weakness()
	if work.next == 0 {
		visit(t.metatable)
		if weakKeys || weakValues {
			t.own()
			m.weak = append(m.weak, t)
		}
		if work.borrower == nil {
			m.Bytes += t.size()
		}
	}
	if t.flags == borrowed {
		m.todo = append(m.todo, marking{object: t.loan().original.Value(), borrower: t.loan().borrower})
		return
	}
	first, end := work.next, len(t.array)+int(t.used)
	if end > first+markStep {
		end = first + markStep
		m.todo = append(m.todo, marking{work.object, end, work.borrower})
	}
	for i := first; i < end; i++ {
		var value Value
		if i < len(t.array) {
			value = t.array[i]
		} else {
			at := i - len(t.array)
			value = *nth(t.slots, at)
			if key := *nth(t.keys, at); t.flags&sharedKeys == 0 && !value.IsNil() && (!weakKeys || !key.IsObject()) {
				visit(key)
			}
		}
		if !weakValues || !value.IsObject() {
			visit(value)
		}
	}
}

func (t *Table) size() int {
	values := cap(t.array) + int(t.room)
	if t.flags&sharedKeys == 0 {
		values += int(t.room)
		if t.index != nil {
			values += len(t.index.cells) / 2
		}
	}
	return int(unsafe.Sizeof(*t)) + values*int(unsafe.Sizeof(Value{}))
}

// removedKey takes the place of a key that is gone, and equals no other.
var removedKey = new(Table).Value()

func (m *Marker) isGone(v Value) bool {
	if v.IsFunction() && (*function)(v.ptr).kind != Ordinary {
		return false
	}
	return !v.IsConstant() && !m.seen.has(v.ptr)
}

// ClearValues removes the entries of the weak tables found so far whose weak value was not reached.
func (m *Marker) ClearValues() {
	for _, t := range m.weak {
		if _, weakValues := t.Weakness(); !weakValues {
			continue
		}
		for i := len(t.array); i > 0; i-- {
			if m.isGone(t.array[i-1]) {
				t.SetInt(i, Nil)
			}
		}
		for at, value := range t.slotList() {
			if m.isGone(value) {
				t.store(at, Nil)
			}
		}
	}
}

// ClearKeys is ClearValues for keys. No entry moves, so a traversal can go on: the key
// that it has got to is reachable.
func (m *Marker) ClearKeys() {
	for _, t := range m.weak {
		for at, key := range t.keyList() {
			if m.isGone(key) {
				t.store(at, Nil)
				*nth(t.keys, at) = removedKey
			}
		}
	}
}

// addressSet has a bit for each 16 bytes of the pages that it has seen. Go's heap does
// not move, and what a Marker reaches is larger than that and stays alive.
type addressSet struct {
	pages map[pageKey]*page
	// last is the page of lastKey.
	last    *page
	lastKey uintptr
}

const pageBits = 16

type page [1 << pageBits / 16 / 64]uint64

// pageKey has a borrower for the originals that were walked on its behalf.
type pageKey struct {
	number   uintptr
	borrower *Borrower
}

func (s *addressSet) page(key pageKey) *page {
	p := s.pages[key]
	if p == nil {
		if s.pages == nil {
			s.pages = map[pageKey]*page{}
		}
		p = new(page)
		s.pages[key] = p
	}
	return p
}

func (p *page) bit(address unsafe.Pointer) (word *uint64, mask uint64) {
	n := uintptr(address) % (1 << pageBits) / 16
	return &p[n/64], 1 << (n % 64)
}

// add reports whether the address is new.
func (p *page) add(address unsafe.Pointer) bool {
	word, mask := p.bit(address)
	isNew := *word&mask == 0
	*word |= mask
	return isNew
}

func (s *addressSet) add(address unsafe.Pointer) bool {
	if number := uintptr(address) >> pageBits; s.last == nil || number != s.lastKey {
		s.last, s.lastKey = s.page(pageKey{number: number}), number
	}
	return s.last.add(address)
}

func (s *addressSet) addFor(b *Borrower, address unsafe.Pointer) bool {
	return s.page(pageKey{uintptr(address) >> pageBits, b}).add(address)
}

func (s *addressSet) has(address unsafe.Pointer) bool {
	p := s.pages[pageKey{number: uintptr(address) >> pageBits}]
	if p == nil {
		return false
	}
	word, mask := p.bit(address)
	return *word&mask != 0
}
