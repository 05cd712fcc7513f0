package ngxhttp

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/sys/ascii"
)

// truncated is the second result of a function that reached its limit.
const truncated = lua.LString("truncated")

// headerTable builds the Lua form of a head, where a repeated name has a list of values.
type headerTable struct {
	table   *lua.LTable
	strings *ngxapi.StringCache
	// raw keeps the case of names. Otherwise they are lowered, and are also
	// found in any case and with underscores for dashes.
	raw bool
}

var headerMetatables luart.Key[*lua.LTable]

func newHeaderTable(L *lua.LState, size int, raw bool) headerTable {
	h := headerTable{table: lval.NewTable(0, size), strings: ngxapi.StringCacheOf(L), raw: raw}
	if !raw {
		h.table.Metatable = headerMetatables.Get(L, func(L *lua.LState) *lua.LTable {
			metatable := lval.NewTable(0, 1)
			lval.SetString(metatable, "__index", L.NewFunction(findHeader))
			return metatable
		})
	}
	return h
}

func findHeader(L *lua.LState) int {
	name := strings.ReplaceAll(ascii.Lower(lval.CheckString(L, 2)), "_", "-")
	return lval.Return(L, lval.GetString(lval.CheckTable(L, 1), name))
}

func (h headerTable) add(name, value string) {
	if !h.raw {
		name = ascii.Lower(name)
	}
	key := h.strings.Box(name)
	boxed := h.strings.Box(value)
	switch earlier := lval.GetString(h.table, name).(type) {
	case lua.LString:
		lval.Set(h.table, key, lval.NewList([]lua.LValue{earlier, boxed}))
	case *lua.LTable:
		lval.Append(earlier, boxed)
	default:
		lval.Set(h.table, key, boxed)
	}
}

// appendHeaderValues appends argument n: nothing for nil, a list's items, or else one value.
func appendHeaderValues(values []string, L *lua.LState, n int) []string {
	switch v := L.Get(n).(type) {
	case *lua.LNilType:
	case *lua.LTable:
		for i := range lval.Len(v) {
			values = append(values, ngxapi.TextOf(L, lval.GetInt(v, i+1)))
		}
	default:
		values = append(values, ngxapi.TextOf(L, v))
	}
	return values
}
