package lval

import (
	"maps"
	"slices"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// borrowed is the flags of a table whose entries are still those of an original,
// which never changes and which all VMs read. The table itself is empty, so every
// fast path misses, and these flags send each miss to code that knows. No other
// table has both shared keys and number keys.
const borrowed = ^uint64(skipsRemoved | hasSpareItems)

// maxCopiedOnRead is the size up to which a read copies a borrowed table. A larger
// one is read in place until it is changed or traversed.
const maxCopiedOnRead = 512

// loan is the allocation of a table that is, or was, borrowed.
type loan struct {
	Table
	original *Table
	borrower *Borrower
}

func (t *Table) loan() *loan { return (*loan)(unsafe.Pointer(t)) }

// Borrower gives one VM its own version of another's tables, and copies each only
// when it is used. The other VM must never run again.
type Borrower struct {
	// versions has the VM's version of each original that it has reached.
	versions map[*Table]*Table
}

// Adopt makes own the VM's version of original. Each table that Borrow cannot take
// must be adopted before the VM runs.
func (b *Borrower) Adopt(original, own *lua.LTable) {
	if b.versions == nil {
		b.versions = map[*Table]*Table{}
	}
	b.versions[TableOf(original)] = TableOf(own)
}

// Borrow returns the VM's version of a table that has no object for a key, and whose
// values are tables or mean the same in every VM.
func (b *Borrower) Borrow(original *lua.LTable) *lua.LTable {
	return b.version(TableOf(original).Value()).Table().outside()
}

func (b *Borrower) version(v Value) Value {
	if !v.IsTable() {
		return v
	}
	if own := b.versions[v.Table()]; own != nil {
		return own.Value()
	}
	l := &loan{Table{flags: borrowed}, v.Table(), b}
	b.Adopt(v.Table().outside(), l.outside())
	l.metatable = b.version(l.original.metatable)
	return l.Value()
}

// Forget lets go of the versions that a finished search did not reach.
func (b *Borrower) Forget(m *Marker) {
	maps.DeleteFunc(b.versions, func(_, own *Table) bool { return !m.seen.has(unsafe.Pointer(own)) })
}

// own makes sure that t has its entries itself.
func (t *Table) own() {
	if t.flags == borrowed {
		t.copyOriginal()
	}
}

func (t *Table) copyOriginal() {
	l := t.loan()
	t.copyEntries(l.original, l.borrower.version)
	l.original, l.borrower = nil, nil
}

// getBorrowed is Get for a borrowed table.
func (t *Table) getBorrowed(key Value) Value {
	l := t.loan()
	if len(l.original.array)+int(l.original.used) > maxCopiedOnRead {
		return l.borrower.version(l.original.Get(key))
	}
	t.copyOriginal()
	return t.Get(key)
}

// CopyEntries fills to, which must be empty, with the counterparts of from's keys and
// values. It keeps their order and from's length, and writes nothing to from.
func CopyEntries(to, from *lua.LTable, counterpart func(lua.LValue) lua.LValue) {
	TableOf(to).copyEntries(TableOf(from), func(v Value) Value {
		if !v.IsObject() {
			return v
		}
		return words(counterpart(v.Disguise()))
	})
}

func (t *Table) copyEntries(from *Table, counterpart func(Value) Value) {
	t.cloneEntries(from)
	for _, values := range [...][]Value{t.array, t.slotList()} {
		for i, v := range values {
			values[i] = counterpart(v)
		}
	}
	if keys := t.keyList(); slices.ContainsFunc(keys, Value.IsObject) {
		for i, key := range keys {
			keys[i] = counterpart(key)
		}
		t.reindex(nil)
	}
}
