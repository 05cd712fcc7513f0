// Package chash is lua-resty-balancer's resty.chash, and gives each key the node that it does.
package chash

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"slices"
)

// pointsPerWeight is how many places on the ring a node has for each unit of its weight.
const pointsPerWeight = 160

type point struct {
	hash uint32
	node int32
}

// ring is sorted by hash. It is replaced and never changed, so workers can share one.
type ring []point

func byHash(a, b point) int { return cmp.Compare(a.hash, b.hash) }

// pointsOf appends a node's points: each is the CRC-32 of its name and the point before.
func pointsOf(points []point, node int32, name string, weight float64) []point {
	base, hash := crc32.ChecksumIEEE([]byte(name)), uint32(0)
	previous := make([]byte, 4)
	for range int(weight * pointsPerWeight) {
		binary.LittleEndian.PutUint32(previous, hash)
		hash = crc32.Update(base, crc32.IEEETable, previous)
		points = append(points, point{hash, node})
	}
	return points
}

// with returns the ring in which a node has the given weight, which may be 0.
func (r ring) with(node int32, name string, weight float64) ring {
	added := pointsOf(nil, node, name, weight)
	slices.SortFunc(added, byHash)
	merged := make(ring, 0, len(r)+len(added))
	for _, p := range r {
		for len(added) > 0 && added[0].hash < p.hash {
			merged, added = append(merged, added[0]), added[1:]
		}
		if p.node != node {
			merged = append(merged, p)
		}
	}
	return append(merged, added...)
}

// find returns the index of the first point at or after the key's hash. The ring is not empty.
func (r ring) find(key string) int {
	i, _ := slices.BinarySearchFunc(r, point{hash: crc32.ChecksumIEEE([]byte(key))}, byHash)
	return i % len(r)
}
