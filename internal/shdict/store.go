package shdict

import "math"

// Mode says when Store may write, and whether it may evict.
type Mode uint8

// Set writes in any case. Add needs the key to be absent and Replace present.
// Safe, joined to any of them, fails rather than evict.
const (
	Set Mode = 0
	Add Mode = 1 << iota
	Replace
	Safe
)

// Item is the result of a read. Its Kind is KindNil if there is no such key.
type Item struct {
	Value
	Flags int32
	Stale bool
}

// Get returns the unexpired value of key. A string is appended to buf.
func (d *Dict) Get(key string, buf []byte) (Item, error) { return d.get(key, buf, false) }

// GetStale is Get that also returns an expired value not yet reclaimed.
func (d *Dict) GetStale(key string, buf []byte) (Item, error) { return d.get(key, buf, true) }

func (d *Dict) get(key string, buf []byte, allowStale bool) (item Item, err error) {
	err = d.visit(key, allowStale, func(e *entry, payload []byte) {
		item = Item{Value: decode(e.kind, payload, buf), Flags: e.flags, Stale: d.stale(e)}
	})
	return item, err
}

// View is Get for a caller that makes its own copy. If there is a value, see is called
// with it under the dictionary's lock, and must not keep its Data.
func (d *Dict) View(key string, see func(v Value, flags int32)) error {
	return d.visit(key, false, func(e *entry, payload []byte) {
		if e.kind == KindString {
			see(Value{Kind: KindString, Data: payload}, e.flags)
		} else {
			see(decode(e.kind, payload, nil), e.flags)
		}
	})
}

func (d *Dict) visit(key string, allowStale bool, see func(e *entry, payload []byte)) error {
	hash, err := d.hashKey(key)
	if err != nil {
		return err
	}
	d.lock()
	defer d.mu.Unlock()
	if !allowStale {
		d.reclaim()
	}
	r := d.use(key, hash)
	if r == 0 {
		return nil
	}
	switch e := d.entry(r); {
	case !allowStale && d.stale(e):
	case e.kind == kindList:
		return ErrIsList
	default:
		see(e, d.payload(r))
	}
	return nil
}

// Store writes v under key for ttl milliseconds, or for good if ttl is not
// positive. A nil v deletes the key. evicted reports, even beside an error,
// that other entries were dropped for room. As in nginx, a write that fails
// for want of memory has already dropped the key's old value.
func (d *Dict) Store(mode Mode, key string, v Value, ttl int64, flags int32) (evicted bool, err error) {
	hash, err := d.hashKey(key)
	if err != nil {
		return false, err
	}
	if v.Kind == KindNil && mode&(Add|Replace) != 0 {
		return false, ErrNilValue
	}
	d.lock()
	defer d.mu.Unlock()
	d.reclaim()
	r := d.use(key, hash)
	if mode&(Add|Replace) != 0 {
		live := r != 0 && !d.stale(d.entry(r))
		if live && mode&Add != 0 {
			return false, ErrExists
		}
		if !live && mode&Replace != 0 {
			return false, ErrNotFound
		}
	}
	if v.Kind == KindNil {
		if r != 0 {
			d.remove(r)
		}
		return false, nil
	}
	return d.write(r, mode, key, hash, &v, ttl, flags)
}

// write gives key the value v, in place if its present entry r has the room.
func (d *Dict) write(r ref, mode Mode, key string, hash uint32, v *Value, ttl int64, flags int32) (evicted bool, err error) {
	if uint64(v.size()) > math.MaxUint32 {
		return false, d.refuse()
	}
	prefix := entryHeader + len(key)
	size := prefix + v.size()
	if r != 0 {
		if e := d.entry(r); e.kind == kindList || footprint(prefix+int(e.size)) != footprint(size) {
			d.remove(r)
			r = 0
		}
	}
	if r == 0 {
		if mode&Safe != 0 {
			r = d.mem.alloc(size)
		} else {
			r, evicted = d.allocEvicting(size)
		}
		if r == 0 {
			return evicted, d.refuse()
		}
		d.insert(r, key, hash)
	}
	e, expires := d.entry(r), d.deadline(ttl)
	d.marks.clear(r)
	e.kind, e.size, e.flags, e.expires = v.Kind, uint32(v.size()), flags, expires
	v.encode(d.payload(r))
	d.marks.set(r)
	return evicted, nil
}

// Initial is what Incr starts an absent key from.
type Initial struct {
	Value float64
	TTL   int64 // milliseconds; for good if not positive
}

// Incr adds delta to the number under key, keeps its expiry and flags, and
// returns the sum. An absent key is ErrNotFound if initial is nil.
func (d *Dict) Incr(key string, delta float64, initial *Initial) (sum float64, evicted bool, err error) {
	hash, err := d.hashKey(key)
	if err != nil {
		return 0, false, err
	}
	d.lock()
	defer d.mu.Unlock()
	d.reclaim()
	r := d.use(key, hash)
	if r == 0 || d.stale(d.entry(r)) {
		if initial == nil {
			return 0, false, ErrNotFound
		}
		v := Number(initial.Value + delta)
		evicted, err = d.write(r, Set, key, hash, &v, initial.TTL, 0)
		return v.Number, evicted, err
	}
	if d.entry(r).kind != KindNumber {
		return 0, false, ErrNotNumber
	}
	v := decode(KindNumber, d.payload(r), nil)
	v.Number += delta
	v.encode(d.payload(r)) // one store, so the entry stays whole
	return v.Number, false, nil
}
