package lval

import (
	"cmp"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

func TestNumbersAsText(t *testing.T) {
	for f, want := range map[float64]string{
		-12: "-12", 0.1: "0.1", 1e14: "1e+14", 99999999999999: "99999999999999", 1e-5: "1e-05",
		1700000000.123: "1700000000.123", 1 << 53: "9.007199254741e+15", 100000000000005: "1.0000000000001e+14",
		math.Inf(-1): "-inf", math.Copysign(0, -1): "-0",
	} {
		if got := FormatNumber(f); got != want {
			t.Errorf("%v prints as %s", f, got)
		}
	}
	for text, want := range map[string]float64{
		"010": 10, " 1e2\n": 100, "-0x10": -16, "0x.8p1": 1, ".5": 0.5, "5.": 5, "0b11": 3, "1e999": math.Inf(1),
	} {
		if got, ok := ParseNumber(text); !ok || got != want {
			t.Errorf("%q reads as %v, %v", text, got, ok)
		}
	}
	r := rand.New(rand.NewPCG(1, 0))
	for range 20000 {
		digits := strconv.FormatInt(r.Int64N(1e14)>>r.IntN(40), 10)
		point := r.IntN(len(digits))
		text := digits[:point] + "." + digits[point:]
		want, _ := strconv.ParseFloat(text, 64)
		if got, ok := ParseNumber(text); !ok || got != want {
			t.Fatalf("%q reads as %v, %v", text, got, ok)
		}
	}
	for _, text := range []string{"", " ", "-", ".", "1.2.3", "1..", "0x", "1e", "1_0", "0o7", "1 2", "--1", "1\x00", "1p2"} {
		if got, ok := ParseNumber(text); ok {
			t.Errorf("%q reads as %v", text, got)
		}
	}
}

func TestTableAgreesWithAMap(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		table, model := NewShape("0", "1").New(lua.LTrue, lua.LNil), map[lua.LValue]lua.LValue{lua.LString("0"): lua.LTrue}
		span, removals := 1+r.IntN(80), r.IntN(80)
		for step := range 400 {
			n, value := r.IntN(span), Int(step)
			key := []lua.LValue{Int(n), Int(n), Int(Len(table) + 1), Int(n * 1000), lua.LString(strconv.Itoa(n)), Number(float64(n) / 2)}[r.IntN(6)]
			model[key] = value
			if r.IntN(100) < removals {
				value = lua.LNil
				delete(model, key)
			}
			if name, ok := key.(lua.LString); ok && r.IntN(2) == 0 {
				SetString(table, string(name), value)
			} else {
				Set(table, key, value)
			}
			if n := Len(table); n > 0 && model[Int(n)] == nil || model[Int(n+1)] != nil {
				t.Fatalf("seed %d: %d is no border", seed, n)
			}
			if r.IntN(40) == 0 {
				compare(t, Clone(table), model, nil)
				compare(t, table, model, r)
			}
		}
	}
}

func TestFieldCachesStayTrue(t *testing.T) {
	a := Running(lua.NewState(lua.Options{SkipOpenLibs: true}))
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		fields := make([]Setter, 1+seed%40)
		for i := range fields {
			fields[i].Field = NewField(strconv.Itoa(i))
		}
		// The same caches serve several tables, which share shapes at first.
		shape := NewShape(strings.Fields("9 8 7 6 5 4 3 2 1 0")[:seed%11]...)
		var tables [3]*Table
		var models [3]map[lua.LValue]lua.LValue
		for step := range 900 {
			which, i := r.IntN(len(tables)), r.IntN(len(fields))
			if tables[which] == nil || r.IntN(150) == 0 {
				tables[which], models[which] = shape.Make(nil, 0), map[lua.LValue]lua.LValue{}
			}
			table, model, name := tables[which], models[which], lua.LString(strconv.Itoa(i))
			switch action := r.IntN(100); {
			case action == 0:
				Clear(table.outside())
				clear(model)
			case action == 1:
				tables[which] = TableOf(Clone(table.outside()))
			case action < 25+int(seed%25):
				fields[i].Set(a, table.Value(), Nil)
				delete(model, name)
			case action < 55:
				SetString(table.outside(), string(name), Int(step))
				model[name] = Int(step)
			case action < 75:
				fields[i].Set(a, table.Value(), Num(float64(step)))
				model[name] = Int(step)
			case action < 78:
				compare(t, table.outside(), model, r)
			default:
				want, slot := cmp.Or(model[name], lua.LNil), fields[i].Slot(table)
				if got := fields[i].Get(a, table.Value()).Box(); got != want || slot != nil && slot.Box() != want {
					t.Fatalf("seed %d: %q is %v, want %v", seed, name, got, want)
				}
			}
		}
	}
}

func TestNextStartsAtTheFirstLiveEntry(t *testing.T) {
	const size = 1000
	for name, key := range map[string]func(int) lua.LValue{
		"list": Int,
		"set":  func(i int) lua.LValue { return lua.LString(strconv.Itoa(i)) },
	} {
		table := NewTable(0, 0)
		for i := 1; i <= size; i++ {
			Set(table, key(i), lua.LTrue)
		}
		first := func() lua.LValue {
			k, _, _ := Next(table, lua.LNil)
			return k
		}
		for i := 1; i < size/3; i++ {
			if first() != key(i) {
				t.Fatalf("%s: the first key is %v, want %v", name, first(), key(i))
			}
			Set(table, key(i), lua.LNil)
		}
		if x := TableOf(table).index; x.firstItem+x.firstSlot < size/3-2 {
			t.Errorf("%s: a traversal starts at %+v", name, x)
		}
		Set(table, key(5), lua.LTrue)
		if first() != key(5) {
			t.Errorf("%s: a key that came back was passed over for %v", name, first())
		}
	}
}

func TestValuesKeepTheirMeaning(t *testing.T) {
	for _, v := range []lua.LValue{
		lua.LNil, lua.LTrue, lua.LBool(false), lua.LString(""), lua.LString("s"), Int(0), lua.LNumber(-1.5), NewTable(0, 0),
		lua.LNumber(math.Float64frombits(tableTag)), lua.LNumber(math.Inf(-1)),
	} {
		if u := Unbox(v); u.Box() != v || u.Type() != v.Type() || u.Truthy() != Truthy(v) || !RawEqual(u, Unbox(v)) {
			t.Errorf("%v came back as %v", v, u.Box())
		}
	}
	// A decoder can make a NaN with any payload.
	if forged := Unbox(lua.LNumber(math.Float64frombits(^tableTag))); forged.IsTable() || !math.IsNaN(forged.Float()) {
		t.Error("a NaN was taken for a table")
	}
}

// pointers lists which words of a type the collector follows.
func pointers(of reflect.Type) (offsets []uintptr) {
	for f := range of.Fields() {
		switch f.Type.Kind() {
		case reflect.Interface, reflect.Struct:
			offsets = append(offsets, f.Offset+8)
		case reflect.Pointer, reflect.UnsafePointer, reflect.Map, reflect.Func, reflect.Slice:
			offsets = append(offsets, f.Offset)
		}
	}
	return offsets
}

func TestOverlaysFitGopherLua(t *testing.T) {
	for ours, theirs := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[Table]():    reflect.TypeFor[lua.LTable](),
		reflect.TypeFor[function](): reflect.TypeFor[lua.LFunction](),
	} {
		if ours.Size() != theirs.Size() || !slices.Equal(pointers(ours), pointers(theirs)) {
			t.Errorf("%v does not fit %v", ours, theirs)
		}
	}
}

// compare walks the table. Given r, it removes and rewrites entries as it goes.
func compare(t *testing.T, table *lua.LTable, model map[lua.LValue]lua.LValue, r *rand.Rand) {
	seen, size := map[lua.LValue]bool{}, len(model)
	for key, value, ok := Next(table, lua.LNil); !IsNil(key); key, value, ok = Next(table, key) {
		if !ok || seen[key] || model[key] != value || Get(table, key) != value {
			t.Fatalf("at %v: %v, want %v once", key, value, model[key])
		}
		seen[key] = true
		if name, isName := key.(lua.LString); r != nil && isName && r.IntN(4) == 0 {
			SetString(table, string(name), value)
		} else if r != nil && r.IntN(4) == 0 {
			Set(table, key, lua.LNil)
			delete(model, key)
		}
	}
	left := 0
	for range All(table) {
		left++
	}
	if len(seen) != size || left != len(model) || Count(table) != left {
		t.Fatalf("saw %d of %d entries, then %d of %d", len(seen), size, left, len(model))
	}
}

func TestTablesStayProportional(t *testing.T) {
	for name, key := range map[string]func(int) lua.LValue{
		"queue":  Int,
		"sparse": func(i int) lua.LValue { return Int(i * 1000) },
		"set":    func(i int) lua.LValue { return lua.LString(strconv.Itoa(i)) },
	} {
		const live = 100
		table := NewTable(0, 0)
		for i := 1; i < 100000; i++ {
			Set(table, key(i), lua.LTrue)
			Set(table, key(i-live), lua.LNil)
		}
		if v := TableOf(table); Count(table) != live || cap(v.array)+int(v.room) > 8*live {
			t.Errorf("%s: %d entries take %d slots and %d keys", name, Count(table), cap(v.array), v.room)
		}
	}
}

func TestChunkID(t *testing.T) {
	long := strings.Repeat("x", 70)
	for name, want := range map[string]string{
		"=label": "label", "@a.lua": "a.lua", "@" + long: "..." + long[:56], "=" + long: long[:59],
		"f()": `[string "f()"]`, "f()\ng()": `[string "f()..."]`, long: `[string "` + long[:45] + `..."]`,
	} {
		if got := ChunkID(name); got != want {
			t.Errorf("%q is shown as %s", name, got)
		}
	}
}

func TestTryLetsOtherPanicsPass(t *testing.T) {
	L := lua.NewState(lua.Options{SkipOpenLibs: true, MinimizeStackMemory: true})
	defer func() {
		if _, inside := FrameAt(L, 0); recover() != "exit" || !inside {
			t.Error("the panic or its frames were lost")
		}
		Unwind(L)
		if _, inside := FrameAt(L, 0); inside || L.GetTop() != 0 {
			t.Error("the thread is not empty")
		}
	}()
	L.Push(L.NewFunction(func(*lua.LState) int { panic("exit") }))
	Try(L, 0, 0, nil)
}
