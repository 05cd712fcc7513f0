package cache

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// A file is a fixed part, then "\nKEY: ", the key and "\n" as in nginx's files, so that
// grep finds it, then Vary, Head and the body. Numbers are little-endian.
const (
	magic         = "gwcache\x00"
	formatVersion = 1

	atVersion = 8
	// atSum holds the checksum of all that follows it, up to the body.
	atSum = 12
	// atFreshness holds the three numbers of Freshness.
	atFreshness = 16
	atSize      = 40
	atBodySum   = 48
	// atLengths holds the lengths of the key, Vary and Head.
	atLengths = 52
	atVariant = 64
	// atHeadOnly is 1 or 0.
	atHeadOnly = 80
	fixedSize  = 81

	keyLabel = "\nKEY: "
)

// maxPrefix bounds all that comes before the body, so that one read takes it in.
const maxPrefix = 64 << 10

var (
	order     = binary.LittleEndian
	sumsTable = crc32.MakeTable(crc32.Castagnoli)
)

// Why a file is not an entry.
var (
	ErrForeign = errors.New("version mismatch")
	ErrDamaged = errors.New("is damaged")
	errOther   = errors.New("has md5 collision")
)

// Freshness says how long an entry may be used, in Unix seconds.
type Freshness struct {
	// Until is the last second in which it is fresh.
	Until int64
	// WhileUpdating and IfError are how long after that it may stand in.
	WhileUpdating, IfError int64
}

// Meta is what is kept beside a body.
type Meta struct {
	Freshness
	// Head is the reply's head, in the caller's own form.
	Head string
	// Vary lists the request headers that chose the reply, and Variant is the digest of their values.
	Vary    string
	Variant Name
}

// prefix is all of a file that comes before the body.
type prefix []byte

func newPrefix(key []byte, m *Meta) prefix {
	p := make(prefix, fixedSize, fixedSize+len(keyLabel)+len(key)+1+len(m.Vary)+len(m.Head))
	copy(p, magic)
	order.PutUint32(p[atVersion:], formatVersion)
	p.setFreshness(m.Freshness)
	for i, length := range [...]int{len(key), len(m.Vary), len(m.Head)} {
		order.PutUint32(p[atLengths+4*i:], uint32(length))
	}
	copy(p[atVariant:], m.Variant[:])
	p = append(append(append(p, keyLabel...), key...), '\n')
	return append(append(p, m.Vary...), m.Head...)
}

func (p prefix) setFreshness(f Freshness) {
	for i, seconds := range [...]int64{f.Until, f.WhileUpdating, f.IfError} {
		order.PutUint64(p[atFreshness+8*i:], uint64(seconds))
	}
}

func (p prefix) setBody(size int64, sum uint32, headOnly bool) {
	if headOnly {
		p[atHeadOnly] = 1
	}
	order.PutUint64(p[atSize:], uint64(size))
	order.PutUint32(p[atBodySum:], sum)
}

func (p prefix) body() (size int64, sum uint32) {
	return int64(order.Uint64(p[atSize:])), order.Uint32(p[atBodySum:])
}

func (p prefix) sum() uint32 { return crc32.Checksum(p[atFreshness:], sumsTable) }

// seal must follow any change.
func (p prefix) seal() { order.PutUint32(p[atSum:], p.sum()) }

// parsePrefix reads the start of the file of key into m.
func parsePrefix(data, key []byte, m *Meta) (prefix, error) {
	switch {
	case len(data) < fixedSize:
		return nil, ErrDamaged
	case string(data[:atVersion]) != magic || order.Uint32(data[atVersion:]) != formatVersion:
		return nil, ErrForeign
	}
	length := func(i int) int64 { return int64(order.Uint32(data[atLengths+4*i:])) }
	const keyAt = int64(fixedSize + len(keyLabel))
	varyAt := keyAt + length(0) + 1
	end := varyAt + length(1) + length(2)
	if end > int64(len(data)) {
		return nil, ErrDamaged
	}
	p := prefix(data[:end])
	if size, _ := p.body(); size < 0 || p.sum() != order.Uint32(p[atSum:]) {
		return nil, ErrDamaged
	}
	if string(p[keyAt:varyAt-1]) != string(key) {
		return nil, errOther
	}
	seconds := func(i int) int64 { return int64(order.Uint64(p[atFreshness+8*i:])) }
	text := string(p[varyAt:])
	*m = Meta{Freshness{seconds(0), seconds(1), seconds(2)}, text[length(1):], text[:length(1)], Name(p[atVariant:])}
	return p, nil
}
