package shdict

import (
	"math/bits"
	"unsafe"
)

const (
	pageShift = 12
	pageSize  = 1 << pageShift
	// Chunks are powers of two from 32 bytes to half a page. Anything larger
	// takes whole pages.
	minShift = 5
	maxChunk = pageSize / 2
	// zoneHeader and pageHeader are what nginx spends on bookkeeping, for the
	// zone and for each page.
	zoneHeader = 704
	pageHeader = 24
)

// ref names an allocation by its offset in units of the smallest chunk. The
// page table starts the mapping, so 0 is free to mean none.
type ref uint32

func (r ref) page() uint32 { return uint32(r >> (pageShift - minShift)) }

// page describes one page. Of a run of pages only the first and, when the run
// is free, the last are kept up to date.
type page struct {
	prev, next uint32 // neighbours in the list of free runs or of a size class
	run        uint32 // length of the run in pages
	freeChunk  ref    // head of the list of this page's free chunks
	used       uint16 // chunks handed out
	shift      uint8  // log2 of the chunk size, or 0 for whole pages
	free       bool
}

// slab allocates from one mapping.
type slab struct {
	mapping   []byte
	pages     []page
	first     uint32            // the first page after the page table
	freeRuns  uint32            // head of the list of free runs
	classes   [pageShift]uint32 // by shift, head of the list of pages with room
	freePages int
}

func (s *slab) init(mapping []byte) {
	s.layOut(mapping)
	s.releaseRun(s.first, uint32(len(s.pages))-s.first)
}

// layOut places the page table, and writes nothing.
func (s *slab) layOut(mapping []byte) {
	total := len(mapping) / pageSize
	usable := (len(mapping) - zoneHeader) / (pageSize + pageHeader)
	s.mapping = mapping
	s.pages = unsafe.Slice((*page)(unsafe.Pointer(&mapping[0])), total)
	s.first = uint32((zoneHeader + usable*pageHeader + pageSize - 1) / pageSize)
}

func (s *slab) pointer(r ref) unsafe.Pointer {
	return unsafe.Pointer(&s.mapping[int(r)<<minShift])
}

// bytes returns n bytes of allocation r, from offset on.
func (s *slab) bytes(r ref, offset, n int) []byte {
	start := int(r)<<minShift + offset
	return s.mapping[start : start+n : start+n]
}

// footprint is the number of bytes that an allocation of size takes.
func footprint(size int) int {
	if size > maxChunk {
		return (size + pageSize - 1) &^ (pageSize - 1)
	}
	return 1 << max(bits.Len(uint(size-1)), minShift)
}

func chunkShift(footprint int) uint8 { return uint8(bits.TrailingZeros(uint(footprint))) }

// alloc returns size bytes with any content, or 0.
func (s *slab) alloc(size int) ref {
	size = footprint(size)
	if size > maxChunk {
		return ref(s.takeRun(size/pageSize) << (pageShift - minShift))
	}
	shift := int(chunkShift(size))
	if s.classes[shift] == 0 && !s.growClass(shift) {
		return 0
	}
	n := s.classes[shift]
	p := &s.pages[n]
	r := p.freeChunk
	p.freeChunk = *(*ref)(s.pointer(r))
	p.used++
	if p.freeChunk == 0 {
		s.unlink(&s.classes[shift], n)
	}
	return r
}

// growClass cuts a free page into chunks.
func (s *slab) growClass(shift int) bool {
	n := s.takeRun(1)
	if n == 0 {
		return false
	}
	p := &s.pages[n]
	p.shift = uint8(shift)
	for offset := pageSize - 1<<shift; offset >= 0; offset -= 1 << shift {
		r := ref(n<<(pageShift-minShift)) + ref(offset>>minShift)
		*(*ref)(s.pointer(r)) = p.freeChunk
		p.freeChunk = r
	}
	s.link(&s.classes[shift], n)
	return true
}

func (s *slab) release(r ref) {
	n := r.page()
	p := &s.pages[n]
	if p.shift == 0 {
		s.releaseRun(n, p.run)
		return
	}
	if p.freeChunk == 0 {
		s.link(&s.classes[p.shift], n)
	}
	*(*ref)(s.pointer(r)) = p.freeChunk
	p.freeChunk = r
	p.used--
	if p.used == 0 {
		s.unlink(&s.classes[p.shift], n)
		s.releaseRun(n, 1)
	}
}

// takeRun returns the first of count adjacent pages, or 0. The latest freed
// runs are tried first, so untouched memory stays untouched.
func (s *slab) takeRun(count int) uint32 {
	if count > s.freePages {
		return 0
	}
	want := uint32(count)
	for n := s.freeRuns; n != 0; n = s.pages[n].next {
		have := s.pages[n].run
		if have < want {
			continue
		}
		s.unlink(&s.freeRuns, n)
		if have > want {
			s.markFree(n+want, have-want)
		}
		s.pages[n+want-1] = page{}
		s.pages[n] = page{run: want}
		s.freePages -= count
		return n
	}
	return 0
}

// releaseRun frees count pages from n on, and joins them to free neighbours.
func (s *slab) releaseRun(n, count uint32) {
	s.freePages += int(count)
	if after := n + count; int(after) < len(s.pages) && s.pages[after].free {
		s.unlink(&s.freeRuns, after)
		count += s.pages[after].run
	}
	if before := s.pages[n-1]; before.free {
		n -= before.run
		count += before.run
		s.unlink(&s.freeRuns, n)
	}
	s.markFree(n, count)
}

func (s *slab) markFree(n, count uint32) {
	s.pages[n+count-1] = page{run: count, free: true}
	s.pages[n] = page{run: count, free: true}
	s.link(&s.freeRuns, n)
}

func (s *slab) link(head *uint32, n uint32) {
	s.pages[n].prev, s.pages[n].next = 0, *head
	if *head != 0 {
		s.pages[*head].prev = n
	}
	*head = n
}

func (s *slab) unlink(head *uint32, n uint32) {
	p := &s.pages[n]
	if p.prev == 0 {
		*head = p.next
	} else {
		s.pages[p.prev].next = p.next
	}
	if p.next != 0 {
		s.pages[p.next].prev = p.prev
	}
}
