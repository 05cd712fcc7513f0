package lval

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

// Shape is the distinct field names of a kind of record. It is the cheapest way
// to make many such tables. It never changes, so all VMs may share it.
type Shape struct {
	names []string
	keys  []lua.LValue
}

// NewShape returns the shape with these names, in this order.
func NewShape(names ...string) *Shape {
	s := &Shape{names: names, keys: make([]lua.LValue, len(names))}
	for i, name := range names {
		s.keys[i] = lua.LString(name)
	}
	return s
}

// New returns a table with a value, which may be lua.LNil, for each name.
func (s *Shape) New(values ...lua.LValue) *lua.LTable {
	t := &lua.LTable{Metatable: lua.LNil}
	v := vmview.OfTable(t)
	v.Strdict, v.Keys = make(map[string]lua.LValue, len(s.names)), s.keys
	for i, name := range s.names {
		if !IsNil(values[i]) {
			v.Strdict[name] = values[i]
		}
	}
	return t
}
