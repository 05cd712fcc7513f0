package geo

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"

	conf "gateway/internal/config/nginxconf"
)

// addressRange is one line of a geo block: the addresses from first up to, but not including, end.
type addressRange struct {
	first, end uint64
	value      string
	deleted    bool
}

func number(addr netip.Addr) uint64 {
	bytes := addr.As4()
	return uint64(binary.BigEndian.Uint32(bytes[:]))
}

func parseRange(entry *conf.Node) (*addressRange, error) {
	text, deleted := entry.Name, entry.Name == "delete"
	if deleted {
		text = entry.Args[0]
	}
	from, to, _ := strings.Cut(text, "-")
	first, _ := netip.ParseAddr(from) // a bad address is not Is4
	last, _ := netip.ParseAddr(to)
	if !first.Is4() || !last.Is4() || last.Less(first) {
		return nil, entry.Errorf(`invalid range "%s"`, text)
	}
	return &addressRange{number(first), number(last) + 1, entry.Args[0], deleted}, nil
}

// rangeIndex cuts the addresses into intervals at both ends of every range.
type rangeIndex struct {
	starts []uint64
	owners []*addressRange // by interval, the last range that covers it, or nil
}

// indexRanges takes n log n time, however the ranges are ordered or overlap.
func indexRanges(ranges []*addressRange) rangeIndex {
	starts := make([]uint64, 0, 2*len(ranges))
	for _, r := range ranges {
		starts = append(starts, r.first, r.end)
	}
	slices.Sort(starts)
	starts = slices.Clone(slices.Compact(starts))
	owners := make([]*addressRange, len(starts))

	// Later ranges claim their intervals first. From one that is taken, skip leads towards the next free one.
	skip := make([]int, len(starts))
	nextFree := func(i int) int {
		for owners[i] != nil {
			if owners[skip[i]] != nil {
				skip[i] = skip[skip[i]]
			}
			i = skip[i]
		}
		return i
	}
	for _, r := range slices.Backward(ranges) {
		i, _ := slices.BinarySearch(starts, r.first)
		for i = nextFree(i); starts[i] < r.end; i = nextFree(i) {
			owners[i], skip[i] = r, i+1
		}
	}
	return rangeIndex{starts, owners}
}

func (x rangeIndex) find(addr netip.Addr) (string, bool) {
	if !addr.Is4() {
		return "", false
	}
	after, _ := slices.BinarySearch(x.starts, number(addr)+1)
	if after == 0 || x.owners[after-1] == nil || x.owners[after-1].deleted {
		return "", false
	}
	return x.owners[after-1].value, true
}
