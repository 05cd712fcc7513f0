package shdict

// index is an extendible hash table. The top bits of a hash pick a segment, and a
// full segment splits alone, so no call pays for rehashing a million keys while
// every worker waits. Slots hold the hash too: neither a split nor the search for
// an absent key has to touch the entries, which are seldom in the processor's cache.
type index struct {
	// segments has 1<<depth items. A segment of a lower depth fills several in a row.
	segments []segment
	depth    uint8
	count    int
}

// A segment's slots are probed in order, from the one that a hash's low bits pick.
const (
	segmentSlots = 512
	segmentLimit = segmentSlots * 3 / 4
)

type segment struct {
	slots *[segmentSlots]slot
	*occupancy
}

type occupancy struct {
	used  int
	depth uint8 // how many top bits its hashes have in common
}

type slot struct {
	hash  uint32
	entry ref // 0 in an empty slot
}

func newSegment(depth uint8) segment {
	return segment{new([segmentSlots]slot), &occupancy{depth: depth}}
}

func (x *index) init() { x.segments = []segment{newSegment(0)} }

func (x *index) position(hash uint32) int { return int(uint64(hash) >> (32 - x.depth)) }

// find returns the entry of key, expired or not, or 0.
func (d *Dict) find(key string, hash uint32) ref {
	slots := d.index.segments[d.index.position(hash)].slots
	for i := hash; ; i++ {
		if s := slots[i%segmentSlots]; s.entry == 0 || s.hash == hash && string(d.key(s.entry)) == key {
			return s.entry
		}
	}
}

func (x *index) add(s slot) {
	for x.segments[x.position(s.hash)].used == segmentLimit {
		x.split(s.hash)
	}
	x.segments[x.position(s.hash)].put(s)
	x.count++
}

func (g segment) put(s slot) {
	i := s.hash
	for g.slots[i%segmentSlots].entry != 0 {
		i++
	}
	g.slots[i%segmentSlots] = s
	g.used++
}

// split shares the entries of hash's segment with a new one.
func (x *index) split(hash uint32) {
	low := x.segments[x.position(hash)]
	if low.depth == x.depth {
		doubled := make([]segment, 0, 2*len(x.segments))
		for _, g := range x.segments {
			doubled = append(doubled, g, g)
		}
		x.segments, x.depth = doubled, x.depth+1
	}
	old := *low.slots
	clear(low.slots[:])
	low.used, low.depth = 0, low.depth+1
	high, half := newSegment(low.depth), 1<<(x.depth-low.depth)
	first := x.position(hash)&^(half-1) | half
	for i := range half {
		x.segments[first+i] = high
	}
	for _, s := range &old {
		if s.entry != 0 {
			x.segments[x.position(s.hash)].put(s)
		}
	}
}

// remove closes the gap with later slots that a search would no longer reach.
func (x *index) remove(s slot) {
	g, gap := x.segments[x.position(s.hash)], s.hash
	for g.slots[gap%segmentSlots] != s {
		gap++
	}
	for i := gap + 1; g.slots[i%segmentSlots].entry != 0; i++ {
		if next := g.slots[i%segmentSlots]; (i-next.hash)%segmentSlots >= i-gap {
			g.slots[gap%segmentSlots], gap = next, i
		}
	}
	g.slots[gap%segmentSlots] = slot{}
	g.used--
	x.count--
}
