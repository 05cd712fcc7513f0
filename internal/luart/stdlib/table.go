package stdlib

import (
	"math"
	"slices"
	"unsafe"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// maxSizeHint caps the room that table.new reserves; the table still grows past it.
const maxSizeHint = 1 << 20

func tableFunctions() []function {
	return []function{
		{"concat", tableConcat},
		{"foreach", tableForeach},
		{"foreachi", tableForeachi},
		{"getn", tableGetn},
		{"maxn", tableMaxn},
		{"move", tableMove},
		{"pack", tablePack},
		{"sort", tableSort},
		{"unpack", Unpack},
	}
}

// preloadTableExtensions offers table.new and its kin, which join the table
// library when they are required.
func preloadTableExtensions(L *lua.LState, preload lua.LValue) {
	for _, f := range []function{
		{"clear", tableClear},
		{"clone", tableClone},
		{"isarray", tableIsArray},
		{"isempty", tableIsEmpty},
		{"new", tableNew},
		{"nkeys", tableNkeys},
	} {
		lval.SetIndex(L, preload, lua.LString("table."+f.name), L.NewFunction(func(L *lua.LState) int {
			fn := L.NewFunction(f.call)
			if table, ok := lval.GetString(L.G.Global, "table").(*lua.LTable); ok {
				lval.SetString(table, f.name, fn)
			}
			return lval.Return(L, fn)
		}))
	}
}

// Unpack is Lua's unpack.
func Unpack(L *lua.LState) int {
	t := lval.CheckTable(L, 1)
	first, last := lval.OptInt(L, 2, 1), lval.OptInt(L, 3, lval.Len(t))
	n := max(last-first+1, 0)
	if n+L.GetTop() > MaxResults {
		return lval.Error(L, "too many results to unpack")
	}
	for i := first; i <= last; i++ {
		L.Push(lval.GetInt(t, i))
	}
	return n
}

func tablePack(L *lua.LState) int {
	n := L.GetTop()
	t := lval.NewList(slices.Clone(lval.Args(L)))
	lval.SetString(t, "n", lval.Int(n))
	return lval.Return(L, t)
}

func tableConcat(L *lua.LState) int {
	t, sep := lval.CheckTable(L, 1), lval.OptString(L, 2, "")
	first, last := lval.OptInt(L, 3, 1), lval.OptInt(L, 4, lval.Len(t))
	items, size := lval.TableOf(t), 0
	for i := first; i <= last; i++ {
		switch v := items.GetInt(i); {
		case v.IsString():
			size += len(v.Str()) + len(sep)
		case v.IsNumber():
			size += 4 + len(sep)
		default:
			return lval.Errorf(L, "invalid value (%s) at index %d in table for 'concat'", v.Type(), i)
		}
	}
	lval.CheckRoom(size - len(sep))
	out := make([]byte, 0, size)
	for i := first; i <= last; i++ {
		if i > first && sep != "" {
			out = append(out, sep...)
		}
		switch v := items.GetInt(i); {
		case v.IsNumber():
			out = lval.AppendNumber(out, v.Float())
		case len(v.Str()) == 1:
			out = append(out, v.Str()[0])
		default:
			out = append(out, v.Str()...)
		}
	}
	return lval.Return(L, lua.LString(unsafe.String(unsafe.SliceData(out), len(out))))
}

func tableInsert(L *lua.LState) int {
	t := lval.CheckTable(L, 1)
	switch L.GetTop() {
	case 2:
		lval.Append(t, L.Get(2))
	case 3:
		pos, n := lval.CheckInt(L, 2), lval.Len(t)
		move(L, t, pos, n, t, pos+1)
		lval.SetInt(t, pos, L.Get(3))
	default:
		return lval.Error(L, "wrong number of arguments to 'insert'")
	}
	return 0
}

func tableRemove(L *lua.LState) int {
	t := lval.CheckTable(L, 1)
	n := lval.Len(t)
	pos := lval.OptInt(L, 2, n)
	if pos < 1 || pos > n {
		return 0
	}
	L.Push(lval.GetInt(t, pos))
	move(L, t, pos+1, n, t, pos)
	lval.SetInt(t, n, lua.LNil)
	return 1
}

func tableMove(L *lua.LState) int {
	src := lval.CheckTable(L, 1)
	first, last, to := lval.CheckInt(L, 2), lval.CheckInt(L, 3), lval.CheckInt(L, 4)
	dst := lval.OptTable(L, 5)
	if dst == nil {
		dst = src
	}
	move(L, src, first, last, dst, to)
	return lval.Return(L, dst)
}

// move copies src[first..last] to dst[to..], without metamethods.
func move(L *lua.LState, src *lua.LTable, first, last int, dst *lua.LTable, to int) {
	if first > last {
		return
	}
	shift := to - first
	if src == dst && first >= 1 && to >= 1 && (shift == 1 || shift == -1) {
		if items, ok := lval.TableOf(src).Items(last); ok {
			if shift == 1 { // the last item may need the table to grow
				moved := items[last-1]
				copy(items[first:], items[first-1:])
				lval.TableOf(src).SetInt(last+1, moved)
			} else {
				copy(items[to-1:], items[first-1:])
			}
			return
		}
	}
	i, step := first, 1
	if src == dst && first < to && to <= last {
		i, step = last, -1
	}
	for ; first <= i && i <= last; i += step {
		lval.TableOf(dst).SetInt(i+shift, lval.TableOf(src).GetInt(i))
		lval.Poll(L)
	}
}

func tableGetn(L *lua.LState) int {
	return lval.Return(L, lval.Length(L, lval.CheckTable(L, 1)))
}

func tableMaxn(L *lua.LState) int {
	var highest lua.LNumber
	for key := range lval.All(lval.CheckTable(L, 1)) {
		if n, ok := key.(lua.LNumber); ok && n > highest {
			highest = n
		}
	}
	return lval.Return(L, highest)
}

func tableForeach(L *lua.LState) int {
	t, fn := lval.CheckTable(L, 1), lval.CheckFunction(L, 2)
	for key, v, _ := lval.Next(t, lua.LNil); !lval.IsNil(key); key, v, _ = lval.Next(t, key) {
		if result := lval.Call1(L, fn, key, v); !lval.IsNil(result) {
			return lval.Return(L, result)
		}
	}
	return 0
}

func tableForeachi(L *lua.LState) int {
	t, fn := lval.CheckTable(L, 1), lval.CheckFunction(L, 2)
	for i := range lval.Len(t) {
		if result := lval.Call1(L, fn, lval.Int(i+1), lval.GetInt(t, i+1)); !lval.IsNil(result) {
			return lval.Return(L, result)
		}
	}
	return 0
}

func tableNew(L *lua.LState) int {
	hint := func(n int) int { return min(max(lval.CheckInt(L, n), 0), maxSizeHint) }
	return lval.Return(L, lval.NewTable(hint(1), hint(2)))
}

func tableClear(L *lua.LState) int {
	lval.Clear(lval.CheckTable(L, 1))
	return 0
}

func tableClone(L *lua.LState) int { return lval.Return(L, lval.Clone(lval.CheckTable(L, 1))) }

func tableNkeys(L *lua.LState) int {
	return lval.Return(L, lval.Int(lval.Count(lval.CheckTable(L, 1))))
}

func tableIsEmpty(L *lua.LState) int {
	key, _, _ := lval.Next(lval.CheckTable(L, 1), lua.LNil)
	return lval.Return(L, lval.Bool(lval.IsNil(key)))
}

// tableIsArray asks only that every key be a whole number, as OpenResty's does.
func tableIsArray(L *lua.LState) int {
	for key := range lval.All(lval.CheckTable(L, 1)) {
		if n, ok := key.(lua.LNumber); !ok || float64(n) != math.Trunc(float64(n)) {
			return lval.Return(L, lua.LFalse)
		}
	}
	return lval.Return(L, lua.LTrue)
}
