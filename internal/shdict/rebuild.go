package shdict

import (
	"hash/maphash"
	"iter"
	"slices"
)

// rebuild makes the allocator, the index and the order of use from the marked
// entries. It changes only what it derives, so a kill may interrupt it too. The last
// owner may have been corrupt, so every place and size is checked.
func (d *Dict) rebuild(zone []byte) {
	d.mem.layOut(zone)
	taken := claims{slab: &d.mem, pages: map[uint32]*pageClaim{}}
	for i, r := range d.marks.header.reserved {
		taken.claim(r, d.reservedSizes()[i])
	}
	for r := range d.marked() {
		if !d.claimEntry(&taken, r) {
			d.marks.clear(r)
		}
	}
	for _, r := range d.orderOfUse() {
		e, key := d.entry(r), string(d.key(r))
		e.hash = uint32(maphash.String(d.seed, key))
		if d.find(key, e.hash) != 0 {
			d.marks.clear(r)
			continue
		}
		d.enlist(r)
		d.index.add(slot{e.hash, r})
	}
	taken.freeTheRest()
}

func (d *Dict) marked() iter.Seq[ref] {
	return func(yield func(ref) bool) {
		for i := range uint64(d.marks.header.top>>markShift) + 1 {
			if r := ref(i << markShift); d.marks.has(r) && !yield(r) {
				return
			}
		}
	}
}

func (d *Dict) claimEntry(taken *claims, r ref) bool {
	if !taken.inside(r, entryHeader) {
		return false
	}
	e := d.entry(r)
	if e.kind != kindList {
		return holds(e.kind, e.size) && taken.claim(r, entryHeader+int(e.keyLen)+int(e.size))
	}
	if e.ends[Left] == 0 || !taken.claim(r, listHeader+int(e.keyLen)) {
		return false
	}
	var last ref
	e.size = 0
	for at := e.ends[Left]; at != 0; last, at = at, d.element(at).toward[Right] {
		if !taken.inside(at, elementHeader) {
			return false
		}
		el := d.element(at)
		if !holds(el.kind, el.size) || !taken.claim(at, elementHeader+int(el.size)) {
			return false
		}
		el.toward[Left] = last
		e.size++
	}
	e.ends[Right] = last
	return true
}

func holds(kind Kind, size uint32) bool {
	return kind == KindString || kind == KindNumber && size == 8 || kind == KindBool && size == 1
}

// orderOfUse lists the entries, oldest first. A kill may have cut the chain at one
// entry, which then counts as the newest, as it was about to be.
func (d *Dict) orderOfUse() (order []ref) {
	seen := make([]bool, d.marks.header.top>>markShift+1)
	follow := func(from ref) (chain []ref) {
		for r := from; d.marks.has(r) && !seen[r>>markShift]; r = d.entry(r).newer {
			seen[r>>markShift], chain = true, append(chain, r)
		}
		return chain
	}
	var chains [][]ref
	for r := range d.marked() {
		if !d.marks.has(d.entry(r).older) {
			chains = append(chains, follow(r))
		}
	}
	slices.SortStableFunc(chains, func(a, b []ref) int { return len(b) - len(a) })
	order = slices.Concat(chains...)
	for r := range d.marked() {
		order = append(order, follow(r)...)
	}
	return order
}

// claims collects the allocations that are in use, and refuses those that overlap.
type claims struct {
	slab  *slab
	pages map[uint32]*pageClaim
}

type pageClaim struct {
	shift  uint8
	run    uint32 // of an allocation of whole pages; all its pages share this claim
	chunks [pageSize >> minShift]bool
}

func (c *claims) inside(r ref, size int) bool {
	return r.page() >= c.slab.first && int(r)<<minShift+size <= len(c.slab.pages)*pageSize
}

func (c *claims) claim(r ref, size int) bool {
	size = footprint(size)
	n, offset := r.page(), int(r)<<minShift%pageSize
	if !c.inside(r, size) || offset%min(size, pageSize) != 0 {
		return false
	}
	if size > maxChunk {
		whole := &pageClaim{run: uint32(size / pageSize)}
		for i := range whole.run {
			if c.pages[n+i] != nil {
				return false
			}
		}
		for i := range whole.run {
			c.pages[n+i] = whole
		}
		return true
	}
	if c.pages[n] == nil {
		c.pages[n] = &pageClaim{shift: chunkShift(size)}
	}
	p := c.pages[n]
	if p.shift != chunkShift(size) || p.chunks[offset>>minShift] {
		return false
	}
	p.chunks[offset>>minShift] = true
	return true
}

// freeTheRest writes the page table. It goes from the top down, so that the lowest
// free pages are used first and untouched memory stays untouched.
func (c *claims) freeTheRest() {
	s := c.slab
	for end := uint32(len(s.pages)); end > s.first; {
		n, p := end-1, c.pages[end-1]
		switch {
		case p == nil:
			for n > s.first && c.pages[n-1] == nil {
				n--
			}
			s.markFree(n, end-n)
			s.freePages += int(end - n)
		case p.shift == 0:
			n = end - p.run
			s.pages[end-1] = page{}
			s.pages[n] = page{run: p.run}
		default:
			c.freeChunks(n, p)
		}
		end = n
	}
}

func (c *claims) freeChunks(n uint32, claim *pageClaim) {
	s := c.slab
	p := &s.pages[n]
	*p = page{run: 1, shift: claim.shift}
	for offset := pageSize - 1<<p.shift; offset >= 0; offset -= 1 << p.shift {
		if claim.chunks[offset>>minShift] {
			p.used++
			continue
		}
		r := ref(n<<(pageShift-minShift)) + ref(offset>>minShift)
		*(*ref)(s.pointer(r)) = p.freeChunk
		p.freeChunk = r
	}
	if p.freeChunk != 0 {
		s.link(&s.classes[p.shift], n)
	}
}
