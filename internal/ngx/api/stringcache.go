package ngxapi

import (
	"hash/maphash"
	"strings"
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// Only short strings are cached, in a fixed number of slots.
const (
	maxCachedString = 128
	cachedStrings   = 512
)

const maxCopiedString = 8 << 10

// StringCache saves the allocation that turning a Go string into a Lua value
// costs. Variables and dictionaries give the same few strings again and again.
type StringCache struct {
	seed      maphash.Seed
	slots     [cachedStrings]cachedString
	variables [1 << knownVariableBits]knownVariable
	// scratch is storage for one binding's own use, until it returns or waits.
	scratch [maxCachedString]byte
}

type cachedString struct {
	value lua.LValue
	// candidate is the hash of the last string that missed. A string is cached
	// when it misses twice running, so unique ones cost no copy and evict nothing.
	candidate uint64
}

// VisitValues implements luart.Holder. The cache gives out only strings.
func (*StringCache) VisitValues(func(lua.LValue)) {}

var stringCaches luart.Key[*StringCache]

// StringCacheOf returns the cache of the running worker.
func StringCacheOf(L *lua.LState) *StringCache { return EnvOf(L).stringCache(L) }

func (e *Env) stringCache(L *lua.LState) *StringCache {
	if e.strings == nil {
		e.strings = stringCaches.Get(L, func(*lua.LState) *StringCache { return &StringCache{seed: maphash.MakeSeed()} })
	}
	return e.strings
}

// cached returns s as a Lua value, or nil. It does not keep s.
func (c *StringCache) cached(s string) lua.LValue {
	if len(s) > maxCachedString {
		return nil
	}
	hash := maphash.String(c.seed, s)
	slot := &c.slots[hash%cachedStrings]
	if known, ok := slot.value.(lua.LString); ok && string(known) == s {
		return slot.value
	}
	if slot.candidate != hash {
		slot.candidate = hash
		return nil
	}
	slot.value = lua.LString(strings.Clone(s))
	return slot.value
}

// Box returns s as a Lua value. It copies s, which is often cut from a request's head,
// unless it is so long that little else can hang on it.
func (c *StringCache) Box(s string) lua.LValue {
	if v := c.cached(s); v != nil {
		return v
	}
	if len(s) <= maxCopiedString {
		return lval.Piece(s)
	}
	return lua.LString(s)
}

// boxAppended boxes what was appended to scratch[:0]. If that outgrew scratch
// it is a fresh allocation, and needs no copy.
func (c *StringCache) boxAppended(b []byte) lua.LValue {
	s := unsafe.String(unsafe.SliceData(b), len(b))
	if len(b) > len(c.scratch) {
		return lua.LString(s)
	}
	if v := c.cached(s); v != nil {
		return v
	}
	return lval.Text(b)
}
