package lval

import (
	"cmp"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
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
			if model[key] = value; r.IntN(100) < removals {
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

func TestRememberedNamesStayTrue(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		table, model := NewTable(0, 0), map[string]lua.LValue{}
		for step := range 600 {
			name := strings.Repeat(strconv.Itoa(r.IntN(1+int(seed))), r.IntN(4)*r.IntN(8))
			switch action := r.IntN(100); {
			case action == 0:
				Clear(table)
				clear(model)
			case action < 5:
				Remember(table)
			case action < 25:
				SetString(table, name, lua.LNil)
				delete(model, name)
			case action < 45:
				model[name] = Int(step)
				Set(table, lua.LString(name), Int(step))
			default:
				if got := GetName(table, name); got != cmp.Or(model[name], lua.LNil) {
					t.Fatalf("seed %d: %q is %v, want %v", seed, name, got, model[name])
				}
			}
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
		if v := vmview.OfTable(table); Count(table) != live || cap(v.Array)+cap(v.Keys) > 8*live {
			t.Errorf("%s: %d entries take %d slots and %d keys", name, Count(table), cap(v.Array), cap(v.Keys))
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
