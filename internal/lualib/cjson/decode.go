package cjson

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

type decoder struct {
	L *lua.LState
	scanner
	depth int
	// pending holds the members of the open containers, so that each table is
	// made once, at its final size.
	pending []lua.LValue
}

func decode(L *lua.LState) int {
	checkOneArgument(L)
	src := lval.CheckString(L, 1)
	if len(src) >= 2 && (src[0] == 0 || src[1] == 0) {
		return lval.Error(L, "JSON parser does not support UTF-16 or UTF-32")
	}
	src, _, _ = strings.Cut(src, "\x00") // lua-cjson stops at a NUL
	d := decoder{L: L, scanner: scanner{options: optionsOf(L), src: src}, pending: make([]lua.LValue, 0, 32)}
	v := d.parse(d.next())
	d.expect(d.next(), tokenEnd, "the end")
	L.Push(v)
	return 1
}

func (d *decoder) expect(got, want token, what string) {
	if got != want {
		lval.Errorf(d.L, "Expected %s but found %s at character %d", what, string(got), d.start+1)
	}
}

// parse reads the value that starts with t.
func (d *decoder) parse(t token) lua.LValue {
	switch t {
	case tokenString, tokenNumber, tokenBoolean, tokenNull:
		return d.value
	case tokenObjectBegin:
		return d.object()
	}
	d.expect(t, tokenArrayBegin, "value")
	return d.array()
}

// members reads up to the closing token, and returns what member collected. The
// result is valid until the next value is parsed.
func (d *decoder) members(closer token, separators string, member func(token)) []lua.LValue {
	d.depth++
	if d.depth > min(d.decodeDepth, depthCeiling) {
		lval.Errorf(d.L, "Found too many nested data structures (%d) at character %d", d.depth, d.pos)
	}
	first := len(d.pending)
	if t := d.next(); t != closer {
		for member(t); ; member(d.next()) {
			t = d.next()
			if t == closer {
				break
			}
			d.expect(t, tokenComma, separators)
		}
	}
	d.depth--
	all := d.pending[first:]
	d.pending = d.pending[:first]
	return all
}

func (d *decoder) array() lua.LValue {
	items := d.members(tokenArrayEnd, "comma or array end", func(t token) {
		item := d.parse(t)
		d.pending = append(d.pending, item)
	})
	t := lval.NewList(slices.Clone(items))
	if d.markArrays {
		t.Metatable = lval.GetString(d.L.G.Registry, arrayKey)
	}
	return t
}

func (d *decoder) object() lua.LValue {
	pairs := d.members(tokenObjectEnd, "comma or object end", func(t token) {
		d.expect(t, tokenString, "object key string")
		key := d.value
		d.expect(d.next(), tokenColon, "colon")
		item := d.parse(d.next())
		d.pending = append(d.pending, key, item)
	})
	t := lval.NewTable(0, len(pairs)/2)
	for ; len(pairs) > 0; pairs = pairs[2:] {
		lval.Set(t, pairs[0], pairs[1])
	}
	return t
}
