package cache

// record is what the index knows of a name. It has no pointers, so the collector skips the index.
type record struct {
	name         Name
	newer, older int32
	used         int64
	// size is the disk space of the file, or 0 if there is none.
	size int64
	// checked identifies the file whose body is known to match its checksum.
	checked     uint64
	statusUntil int64
	uses        uint32
	status      uint16
}

// index is a set of records in order of use. They form a ring through the one at place 0.
type index struct {
	places  map[Name]int32
	records []record
	free    []int32
	size    int64
}

func newIndex() index { return index{places: map[Name]int32{}, records: make([]record, 1)} }

// find returns nil for an unknown name. A record stays in place until the next is added.
func (x *index) find(name Name) *record {
	if at, ok := x.places[name]; ok {
		return &x.records[at]
	}
	return nil
}

// touch returns the record of a name, which may be new, and makes it the newest.
func (x *index) touch(name Name, now int64) *record {
	at, known := x.places[name]
	if known {
		x.unlink(at)
	} else {
		at = x.place(name)
	}
	x.link(at, 0)
	x.records[at].used = now
	return &x.records[at]
}

// addOldest adds a record for a name that has none.
func (x *index) addOldest(name Name, used, size int64) {
	at := x.place(name)
	x.link(at, x.records[0].newer)
	x.records[at].used, x.records[at].size = used, size
	x.size += size
}

// oldest returns nil if there are no records.
func (x *index) oldest() *record {
	if at := x.records[0].newer; at != 0 {
		return &x.records[at]
	}
	return nil
}

func (x *index) remove(name Name) {
	at := x.places[name]
	x.unlink(at)
	x.size -= x.records[at].size
	delete(x.places, name)
	x.free = append(x.free, at)
}

func (x *index) place(name Name) int32 {
	at := int32(len(x.records))
	if n := len(x.free); n > 0 {
		at, x.free = x.free[n-1], x.free[:n-1]
	} else {
		x.records = append(x.records, record{})
	}
	x.records[at], x.places[name] = record{name: name}, at
	return at
}

// link puts a record on the older side of another.
func (x *index) link(at, newer int32) {
	older := x.records[newer].older
	x.records[at].newer, x.records[at].older = newer, older
	x.records[newer].older, x.records[older].newer = at, at
}

func (x *index) unlink(at int32) {
	r := &x.records[at]
	x.records[r.newer].older, x.records[r.older].newer = r.older, r.newer
}
