package shdict

// index is a chained hash table that grows by linear hashing: each insert
// splits at most one bucket, so no call pays for rehashing a million keys
// while every worker waits.
type index struct {
	buckets []ref
	mask    uint32 // the next power of two above len(buckets), less one
	count   int
}

func (x *index) init() {
	x.buckets = make([]ref, 16)
	x.mask = 31
}

func (x *index) bucket(hash uint32) *ref {
	i := hash & x.mask
	if int(i) >= len(x.buckets) {
		i &= x.mask >> 1
	}
	return &x.buckets[i]
}

// find returns the entry of key, expired or not, or 0.
func (d *Dict) find(key string, hash uint32) ref {
	for r := *d.index.bucket(hash); r != 0; {
		e := d.entry(r)
		if e.hash == hash && string(d.key(r)) == key {
			return r
		}
		r = e.chain
	}
	return 0
}

func (d *Dict) addToIndex(r ref) {
	d.chain(r)
	if d.index.count++; d.index.count > len(d.index.buckets) {
		d.splitBucket()
	}
}

func (d *Dict) chain(r ref) {
	e := d.entry(r)
	head := d.index.bucket(e.hash)
	e.chain, *head = *head, r
}

func (d *Dict) splitBucket() {
	x := &d.index
	old := uint32(len(x.buckets)) & (x.mask >> 1)
	r := x.buckets[old]
	x.buckets[old] = 0
	x.buckets = append(x.buckets, 0)
	if len(x.buckets) > int(x.mask) {
		x.mask = x.mask<<1 | 1
	}
	for r != 0 {
		next := d.entry(r).chain
		d.chain(r)
		r = next
	}
}

func (d *Dict) removeFromIndex(r ref) {
	e := d.entry(r)
	at := d.index.bucket(e.hash)
	for *at != r {
		at = &d.entry(*at).chain
	}
	*at = e.chain
	d.index.count--
}
