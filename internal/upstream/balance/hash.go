package balance

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
)

// The arithmetic here is nginx's, so that keys stay on their servers when the gateway
// replaces it or runs beside it.

// nextKeyHash is the hash of Cache::Memcached.
func (s *Search) nextKeyHash() uint32 {
	key := s.Key
	if s.rounds > 0 {
		key = strconv.Itoa(s.rounds) + key
	}
	s.rounds++
	s.hash += crc32.ChecksumIEEE([]byte(key)) >> 16 & 0x7fff
	return s.hash
}

// nextClientHash covers an IPv4 address's first three bytes, or a whole IPv6 address.
func (s *Search) nextClientHash() uint32 {
	s.rounds++
	if s.rounds == 1 {
		s.hash = 89
	}
	all := s.Client.As16()
	covered := all[:]
	if !s.Client.Is6() {
		covered = all[12:15]
	}
	for _, b := range covered {
		s.hash = (s.hash*113 + uint32(b)) % 6271
	}
	return s.hash
}

// point is a place on the ring of a consistent hash.
type point struct {
	hash   uint32
	server string
}

const pointsPerWeight = 160

// newRing is the ketama ring of Cache::Memcached::Fast.
func newRing(servers []*Server) []point {
	var ring []point
	for _, server := range servers {
		host, port := splitName(server.Name)
		base := crc32.ChecksumIEEE([]byte(host + "\x00" + port))
		var previous [4]byte
		for range server.Weight * pointsPerWeight {
			hash := crc32.Update(base, crc32.IEEETable, previous[:])
			ring = append(ring, point{hash, server.Name})
			binary.LittleEndian.PutUint32(previous[:], hash)
		}
	}
	slices.SortStableFunc(ring, func(a, b point) int { return cmp.Compare(a.hash, b.hash) })
	return slices.CompactFunc(ring, func(a, b point) bool { return a.hash == b.hash })
}

func splitName(name string) (host, port string) {
	if path, ok := strings.CutPrefix(name, "unix:"); ok {
		return path, ""
	}
	if host, ok := strings.CutSuffix(strings.TrimRight(name, "0123456789"), ":"); ok {
		return host, name[len(host)+1:]
	}
	return name, ""
}

// nextOnRing returns the server at the key's point, then those of the following points.
func (s *Search) nextOnRing(ring []point) string {
	if s.rounds == 0 {
		s.hash = crc32.ChecksumIEEE([]byte(s.Key))
	}
	at, _ := slices.BinarySearchFunc(ring, s.hash, func(p point, hash uint32) int { return cmp.Compare(p.hash, hash) })
	at += s.rounds
	s.rounds++
	return ring[at%len(ring)].server
}
