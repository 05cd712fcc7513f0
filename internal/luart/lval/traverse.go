package lval

import (
	"iter"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

// Keys lists the hash part's keys in the order they came. It may also hold
// removed keys and repeats. The index of their positions is
// built only when a traversal needs it: it is complete, and Keys free of
// repeats, exactly when the two have one length. Keys may be shared between
// tables, so it is only ever appended to or replaced.

// scanLimit is the number of keys up to which a scan beats building the index.
const scanLimit = 8

func indexOf(v *vmview.Table) map[lua.LValue]int {
	if v.Aside == nil {
		return nil
	}
	return v.Aside.Index
}

func aside(v *vmview.Table) *vmview.Aside {
	if v.Aside == nil {
		v.Aside = new(vmview.Aside)
	}
	return v.Aside
}

// getHashed returns Go's nil for a key that the hash part lacks.
func getHashed(v *vmview.Table, key lua.LValue) lua.LValue {
	if s, ok := key.(lua.LString); ok {
		return v.Strdict[string(s)]
	}
	return v.Dict[key]
}

// noteKey records a key that has just entered the hash part. Lua forbids that
// during a traversal, so it is the moment to forget removed keys.
func noteKey(v *vmview.Table, key lua.LValue) {
	if v.Keys == nil {
		v.Keys = make([]lua.LValue, 0, 4)
	}
	if index := indexOf(v); len(index) > 0 && len(index) == len(v.Keys) {
		if _, known := index[key]; known {
			return
		}
		index[key] = len(v.Keys)
	}
	v.Keys = append(v.Keys, key)
	if len(v.Keys) > 2*(len(v.Strdict)+len(v.Dict))+16 {
		compact(v)
	}
}

// compact rebuilds the hash part, since Go's maps never shrink.
func compact(v *vmview.Table) {
	old := *v
	v.Keys, v.Aside = make([]lua.LValue, 0, len(old.Strdict)+len(old.Dict)+16), nil
	v.Strdict, v.Dict = make(map[string]lua.LValue, len(old.Strdict)), make(map[lua.LValue]lua.LValue, len(old.Dict))
	for _, key := range old.Keys {
		value := getHashed(&old, key)
		if value == nil || getHashed(v, key) != nil {
			continue
		}
		if s, ok := key.(lua.LString); ok {
			v.Strdict[string(s)] = value
		} else {
			v.Dict[key] = value
		}
		v.Keys = append(v.Keys, key)
	}
}

// settle leaves Keys free of repeats.
func settle(v *vmview.Table) {
	if len(v.Keys) != len(indexOf(v)) && len(v.Keys) != len(v.Strdict)+len(v.Dict) {
		buildIndex(v)
	}
}

func buildIndex(v *vmview.Table) {
	keys, index := make([]lua.LValue, 0, len(v.Keys)), make(map[lua.LValue]int, len(v.Keys))
	for _, key := range v.Keys {
		if _, seen := index[key]; !seen {
			index[key] = len(keys)
			keys = append(keys, key)
		}
	}
	v.Keys, aside(v).Index = keys, index
}

func position(v *vmview.Table, key lua.LValue) (int, bool) {
	if len(v.Keys) != len(indexOf(v)) {
		if len(v.Keys) <= scanLimit {
			for i, k := range v.Keys {
				if k == key {
					return i, true
				}
			}
			return 0, false
		}
		buildIndex(v)
	}
	i, ok := indexOf(v)[key]
	return i, ok
}

// Next is Lua's next: the array part in order, then the other keys in the
// order they came. At the end k is lua.LNil. ok is false if key was never in t.
func Next(t *lua.LTable, key lua.LValue) (k, value lua.LValue, ok bool) {
	v := vmview.OfTable(t)
	from := 0
	if i := positiveInt(key); IsNil(key) || i > 0 && i <= cap(v.Array) {
		for ; i < len(v.Array); i++ {
			if !IsNil(v.Array[i]) {
				return Int(i + 1), v.Array[i], true
			}
		}
		settle(v)
	} else {
		settle(v)
		if from, ok = position(v, key); !ok {
			return lua.LNil, lua.LNil, false
		}
		from++
	}
	for _, k := range v.Keys[from:] {
		if value := getHashed(v, k); value != nil {
			return k, value, true
		}
	}
	return lua.LNil, lua.LNil, true
}

// All yields t's entries in Next's order, and faster. The loop may change or
// remove entries, but not add any.
func All(t *lua.LTable) iter.Seq2[lua.LValue, lua.LValue] {
	return func(yield func(key, value lua.LValue) bool) {
		v := vmview.OfTable(t)
		for i := 0; i < len(v.Array); i++ {
			if !IsNil(v.Array[i]) && !yield(Int(i+1), v.Array[i]) {
				return
			}
		}
		settle(v)
		for _, key := range v.Keys {
			if value := getHashed(v, key); value != nil && !yield(key, value) {
				return
			}
		}
	}
}
