package lualib

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/timer/clock"
)

// lruEntry is a link of a ring that runs from the most to the least recently used.
type lruEntry struct {
	key, value   lua.LValue
	expires      float64 // as nowSeconds counts
	flags        uint32
	newer, older *lruEntry
}

// lru is one resty.lrucache. It belongs to one worker.
type lru struct {
	capacity int
	entries  map[lua.LValue]*lruEntry
	ring     lruEntry // not an entry: its older is the newest, and its newer the oldest
	// textKeys is set for resty.lrucache.pureffi, which turns keys into strings.
	textKeys bool
}

func newLRU(capacity int, textKeys bool) *lru {
	c := &lru{capacity: capacity, textKeys: textKeys}
	c.flush()
	return c
}

func (c *lru) flush() {
	c.entries = map[lua.LValue]*lruEntry{}
	c.ring.newer, c.ring.older = &c.ring, &c.ring
}

func (e *lruEntry) unlink() { e.newer.older, e.older.newer = e.older, e.newer }

func (c *lru) pushNewest(e *lruEntry) {
	e.newer, e.older = &c.ring, c.ring.older
	e.newer.older, e.older.newer = e, e
}

// touch returns the entry of key, now the newest, or nil.
func (c *lru) touch(key lua.LValue) *lruEntry {
	e := c.entries[key]
	if e != nil {
		e.unlink()
		c.pushNewest(e)
	}
	return e
}

func (c *lru) remove(e *lruEntry) {
	e.unlink()
	delete(c.entries, e.key)
}

func (c *lru) set(key, value lua.LValue, expires float64, flags uint32) {
	e := c.touch(key)
	if e == nil {
		if len(c.entries) < c.capacity {
			e = new(lruEntry)
		} else {
			e = c.ring.newer
			c.remove(e)
		}
		e.key, c.entries[key] = key, e
		c.pushNewest(e)
	}
	e.value, e.expires, e.flags = value, expires, flags
}

var lruClass = lval.NewClass("resty.lrucache", (*lru).clone, (*lru).visit)

// clone gives each worker its own copy of a cache that init_by_lua filled.
func (c *lru) clone(copied func(lua.LValue) lua.LValue) *lru {
	clone := newLRU(c.capacity, c.textKeys)
	for e := c.ring.newer; e != &c.ring; e = e.newer {
		clone.set(copied(e.key), copied(e.value), e.expires, e.flags)
	}
	return clone
}

// visit keeps cached coroutines alive.
func (c *lru) visit(visit func(lua.LValue)) {
	for key, e := range c.entries {
		visit(key)
		visit(e.value)
	}
}

func openLRUCache(textKeys bool) func(*lua.LState) lua.LValue {
	return func(L *lua.LState) lua.LValue {
		return lval.Functions{
			"new": func(L *lua.LState) int {
				size := lval.CheckInt(L, 1)
				if size < 1 {
					return lval.Fail(L, "size too small")
				}
				return lval.Return(L, lruClass.Object(L, newLRU(size, textKeys)))
			},
			"get":       lruGet,
			"set":       lruSet,
			"delete":    lruDelete,
			"get_keys":  lruKeys,
			"count":     func(L *lua.LState) int { return lval.Return(L, lval.Int(len(lruClass.Self(L).entries))) },
			"capacity":  func(L *lua.LState) int { return lval.Return(L, lval.Int(lruClass.Self(L).capacity)) },
			"flush_all": func(L *lua.LState) int { lruClass.Self(L).flush(); return 0 },
		}.Module(L, "0.15")
	}
}

func lruAndKey(L *lua.LState) (*lru, lua.LValue) {
	c, key := lruClass.Self(L), L.Get(2)
	if c.textKeys && key.Type() != lua.LTString {
		key = lua.LString(lval.ToString(L, key))
	}
	return c, key
}

// nowSeconds is finer than ngx.now, so that an entry has always expired after a
// sleep as long as its lifetime.
func nowSeconds() float64 { return float64(clock.Now().UnixMicro()) / 1e6 }

func lruGet(L *lua.LState) int {
	c, key := lruAndKey(L)
	e := c.touch(key)
	switch {
	case e == nil || lval.IsNil(e.value):
		return lval.Return(L, lua.LNil)
	case !math.IsInf(e.expires, 1) && e.expires < nowSeconds():
		return lval.Return(L, lua.LNil, e.value, lval.Int(int(e.flags)))
	}
	return lval.Return(L, e.value, lua.LNil, lval.Int(int(e.flags)))
}

func lruSet(L *lua.LState) int {
	c, key := lruAndKey(L)
	lval.CheckKey(L, key)
	expires := math.Inf(1)
	if lval.Truthy(L.Get(4)) {
		expires = nowSeconds() + lval.CheckNumber(L, 4)
	}
	flags, _ := L.Get(5).(lua.LNumber)
	c.set(key, L.Get(3), expires, uint32(max(lval.ToInt(float64(flags)), 0)))
	return 0
}

func lruDelete(L *lua.LState) int {
	c, key := lruAndKey(L)
	e := c.entries[key]
	if e != nil {
		c.remove(e)
	}
	return lval.Return(L, lval.Bool(e != nil))
}

func lruKeys(L *lua.LState) int {
	c, limit, keys := lruClass.Self(L), lval.OptInt(L, 2, 0), lval.OptTable(L, 3)
	if limit == 0 {
		limit = len(c.entries)
	}
	if keys == nil {
		keys = lval.NewTable(0, 0)
	}
	n := 0
	for e := c.ring.older; e != &c.ring && n < limit; e = e.older {
		n++
		lval.SetInt(keys, n, e.key)
	}
	lval.SetInt(keys, n+1, lua.LNil)
	return lval.Return(L, keys)
}
