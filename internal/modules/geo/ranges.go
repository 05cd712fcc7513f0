package geo

import (
	"net/netip"
	"slices"
	"sort"
	"strings"

	conf "gateway/internal/nginxconf"
)

type addressRange struct {
	first, last netip.Addr
	value       string
}

// rangeList is sorted, and its ranges do not overlap.
type rangeList []addressRange

// reaching returns the position of the first range that does not end before addr.
func (list rangeList) reaching(addr netip.Addr) int {
	return sort.Search(len(list), func(i int) bool { return !list[i].last.Less(addr) })
}

func (list rangeList) find(addr netip.Addr) (string, bool) {
	if i := list.reaching(addr); i < len(list) && !addr.Less(list[i].first) {
		return list[i].value, true
	}
	return "", false
}

// add lays a range over those before it, or deletes it from them.
func (list *rangeList) add(entry *conf.Node) error {
	text, deleting := entry.Name, entry.Name == "delete"
	if deleting {
		text = entry.Args[0]
	}
	from, to, _ := strings.Cut(text, "-")
	first, _ := netip.ParseAddr(from) // a bad address is not Is4
	last, _ := netip.ParseAddr(to)
	if !first.Is4() || !last.Is4() || last.Less(first) {
		return entry.Errorf(`invalid range "%s"`, text)
	}
	old := *list
	begin := old.reaching(first)
	end := begin
	for end < len(old) && !last.Less(old[end].first) {
		end++
	}
	var pieces []addressRange
	if begin < end && old[begin].first.Less(first) {
		pieces = append(pieces, addressRange{old[begin].first, first.Prev(), old[begin].value})
	}
	if !deleting {
		pieces = append(pieces, addressRange{first, last, entry.Args[0]})
	}
	if begin < end && last.Less(old[end-1].last) {
		pieces = append(pieces, addressRange{last.Next(), old[end-1].last, old[end-1].value})
	}
	*list = slices.Replace(old, begin, end, pieces...)
	return nil
}
