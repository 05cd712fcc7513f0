package shdict

// entryHeader is the size of nginx's node, after which come the key and the
// value. Ours is smaller, and is charged the same.
const entryHeader = 68

// entry is the start of every key's allocation.
type entry struct {
	expires      int64 // by the Clock; 0 for never
	newer, older ref   // neighbours in order of use
	hash         uint32
	flags        int32
	size         uint32 // bytes of the value, or elements of a list
	ends         [2]ref // a list's elements, by End
	keyLen       uint16
	kind         Kind
}

func (d *Dict) entry(r ref) *entry { return (*entry)(d.mem.pointer(r)) }

func (d *Dict) key(r ref) []byte {
	return d.mem.bytes(r, entryHeader, int(d.entry(r).keyLen))
}

func (d *Dict) payload(r ref) []byte {
	e := d.entry(r)
	return d.mem.bytes(r, entryHeader+int(e.keyLen), int(e.size))
}

// stale reports whether reads treat e as gone. As in nginx, an entry can be
// read, but also reclaimed, during the millisecond in which it expires.
func (d *Dict) stale(e *entry) bool { return e.expires != 0 && e.expires < d.now() }

func (d *Dict) reclaimable(e *entry) bool { return e.expires != 0 && e.expires <= d.now() }

// use finds a key, expired or not, and makes it the most recently used.
func (d *Dict) use(key string, hash uint32) ref {
	r := d.find(key, hash)
	if r != 0 && r != d.newest {
		d.unlist(r)
		d.enlist(r)
	}
	return r
}

func (d *Dict) enlist(r ref) {
	e := d.entry(r)
	e.newer, e.older = 0, d.newest
	if d.newest == 0 {
		d.oldest = r
	} else {
		d.entry(d.newest).newer = r
	}
	d.newest = r
}

func (d *Dict) unlist(r ref) {
	e := d.entry(r)
	if e.newer == 0 {
		d.newest = e.older
	} else {
		d.entry(e.newer).older = e.older
	}
	if e.older == 0 {
		d.oldest = e.newer
	} else {
		d.entry(e.older).newer = e.newer
	}
}

// insert makes the fresh allocation r the entry of key, with no value yet.
func (d *Dict) insert(r ref, key string, hash uint32) {
	*d.entry(r) = entry{hash: hash, keyLen: uint16(len(key))}
	copy(d.key(r), key)
	d.enlist(r)
	d.index.add(slot{hash, r})
}

func (d *Dict) remove(r ref) {
	d.marks.clear(r)
	if e := d.entry(r); e.kind == kindList {
		for at := e.ends[Left]; at != 0; {
			next := d.element(at).toward[Right]
			d.mem.release(at)
			at = next
		}
	}
	d.unlist(r)
	d.index.remove(slot{d.entry(r).hash, r})
	d.mem.release(r)
}

// reclaim drops up to two expired entries from the old end. Most calls start
// with it, so expired entries go faster than new ones come.
func (d *Dict) reclaim() {
	for range 2 {
		if d.oldest == 0 || !d.reclaimable(d.entry(d.oldest)) {
			return
		}
		d.remove(d.oldest)
	}
}

// maxEvictions bounds what one write may push out, as in nginx.
const maxEvictions = 30

// allocEvicting is alloc that makes room by dropping the oldest entries.
func (d *Dict) allocEvicting(size int) (r ref, evicted bool) {
	r = d.mem.alloc(size)
	for i := 0; r == 0 && i < maxEvictions && d.oldest != 0; i++ {
		if !d.reclaimable(d.entry(d.oldest)) {
			d.evictions++
		}
		d.remove(d.oldest)
		d.reclaim()
		r, evicted = d.mem.alloc(size), true
	}
	return r, evicted
}

func (d *Dict) refuse() error {
	d.refusals++
	return ErrNoMemory
}
