package shdict

import "math"

// End is one end of a list.
type End uint8

// The ends of a list.
const (
	Left End = iota
	Right
)

func (e End) other() End { return 1 - e }

// What nginx spends on a list beside its key, and on an element beside its
// value.
const (
	listHeader    = entryHeader + 16
	elementHeader = 21
)

// element is one item of a list. The chain from the left end is whole after every
// store of Push and Pop, and is all that a rebuild reads.
type element struct {
	toward [2]ref // neighbours, by End
	size   uint32
	kind   Kind
}

func (d *Dict) element(r ref) *element { return (*element)(d.mem.pointer(r)) }

// Push adds a string or number at one end of the list under key, which it
// creates if need be, and returns the new length. It never evicts.
func (d *Dict) Push(key string, end End, v Value) (int, error) {
	hash, err := d.hashKey(key)
	if err != nil {
		return 0, err
	}
	if v.Kind != KindString && v.Kind != KindNumber {
		return 0, ErrValueType
	}
	d.lock()
	defer d.mu.Unlock()
	d.reclaim()
	r := d.use(key, hash)
	if r != 0 && d.stale(d.entry(r)) {
		d.remove(r)
		r = 0
	}
	if r == 0 {
		r = d.mem.alloc(listHeader + len(key))
		if r == 0 {
			return 0, d.refuse()
		}
		d.insert(r, key, hash)
		d.entry(r).kind = kindList
		d.marks.set(r)
	}
	e := d.entry(r)
	if e.kind != kindList {
		return 0, ErrNotList
	}
	var added ref
	if uint64(v.size()) <= math.MaxUint32 {
		added = d.mem.alloc(elementHeader + v.size())
	}
	if added == 0 {
		if e.size == 0 {
			d.remove(r)
		}
		return 0, d.refuse()
	}
	el := d.element(added)
	*el = element{size: uint32(v.size()), kind: v.Kind}
	v.encode(d.mem.bytes(added, elementHeader, v.size()))
	if last := e.ends[end]; last == 0 {
		e.ends[end.other()] = added
	} else {
		el.toward[end.other()] = last
		d.element(last).toward[end] = added
	}
	e.ends[end] = added
	e.size++
	return int(e.size), nil
}

// Pop removes and returns the element at one end of the list under key, or
// nil if there is no list. A string is appended to buf. A list's key goes with
// its last element.
func (d *Dict) Pop(key string, end End, buf []byte) (Value, error) {
	hash, err := d.hashKey(key)
	if err != nil {
		return Value{}, err
	}
	d.lock()
	defer d.mu.Unlock()
	r, err := d.useList(key, hash)
	if r == 0 {
		return Value{}, err
	}
	e := d.entry(r)
	taken := e.ends[end]
	el := d.element(taken)
	v := decode(el.kind, d.mem.bytes(taken, elementHeader, int(el.size)), buf)
	if e.size == 1 {
		d.remove(r)
		return v, nil
	}
	e.ends[end] = el.toward[end.other()]
	d.element(e.ends[end]).toward[end] = 0
	e.size--
	d.mem.release(taken)
	return v, nil
}

// Len returns the length of the list under key, or 0 if there is none.
func (d *Dict) Len(key string) (int, error) {
	hash, err := d.hashKey(key)
	if err != nil {
		return 0, err
	}
	d.lock()
	defer d.mu.Unlock()
	r, err := d.useList(key, hash)
	if r == 0 {
		return 0, err
	}
	return int(d.entry(r).size), nil
}

// useList returns the unexpired list under key, or 0.
func (d *Dict) useList(key string, hash uint32) (ref, error) {
	d.reclaim()
	r := d.use(key, hash)
	switch {
	case r == 0 || d.stale(d.entry(r)):
		return 0, nil
	case d.entry(r).kind != kindList:
		return 0, ErrNotList
	}
	return r, nil
}
