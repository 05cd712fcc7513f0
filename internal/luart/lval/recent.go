package lval

import (
	"math/bits"
	"math/rand/v2"
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

// Most lookups ask a few tables for a few names: the globals, libraries, modules
// and metatables. Such a table remembers recent answers, nil among them, in slots
// that are found without hashing the whole name. setString keeps them true.
const (
	longestName = 32
	fewestSlots = 4
	mostSlots   = 64
	// oneIn is the chance that a telling lookup gives a table its slots, so that
	// few tables that live for one request pay for them.
	oneIn = 32
	// manyNames is the size from which a table of tables counts as a library.
	manyNames = 16
)

// recentSlot returns the one slot in which v may remember name, or nil.
func recentSlot(v *vmview.Table, name string) *vmview.Field {
	n := len(name)
	if v.Aside == nil || len(v.Aside.Recent) == 0 || n == 0 || n > longestName {
		return nil
	}
	slots := v.Aside.Recent
	return &slots[(n*11+int(name[0])*5+int(name[n>>1])*3+int(name[n-1]))&(len(slots)-1)]
}

// GetName is GetString for a key that is likely to be asked for again.
func GetName(t *lua.LTable, name string) lua.LValue {
	if slot := recentSlot(vmview.OfTable(t), name); slot != nil && sameCopy(slot.Name, name) {
		return slot.Value
	}
	if len(vmview.OfTable(t).Strdict) == 0 {
		return lua.LNil
	}
	return lookUp(t, name)
}

func sameCopy(a, b string) bool {
	return len(a) == len(b) && unsafe.StringData(a) == unsafe.StringData(b)
}

func lookUp(t *lua.LTable, name string) lua.LValue {
	v := vmview.OfTable(t)
	slot := recentSlot(v, name)
	if slot != nil && slot.Name == name {
		return slot.Value
	}
	value := GetString(t, name)
	if slot != nil {
		*slot = vmview.Field{Name: name, Value: value}
	} else if isTelling(v, name, value) && rand.Uint32()%oneIn == 0 {
		Remember(t)
	}
	return value
}

// isTelling reports whether a lookup suggests that its table is read often.
func isTelling(v *vmview.Table, name string, value lua.LValue) bool {
	switch value := value.(type) {
	case *lua.LFunction:
		return true
	case *lua.LTable:
		return name == "__index" || !IsNil(value.Metatable) || len(v.Strdict) > manyNames
	}
	return false
}

// Remember has t remember what GetName finds in it.
func Remember(t *lua.LTable) {
	v := vmview.OfTable(t)
	if a := aside(v); a.Recent == nil {
		a.Recent = make([]vmview.Field, min(max(2<<bits.Len(uint(len(v.Strdict))), fewestSlots), mostSlots))
	}
}
