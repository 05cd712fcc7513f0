package lower

import (
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/internal/vmview"
	"gateway/internal/luart/lval"
)

// What compiled code computes is tested through the binary, in
// tests/testdata/language and by tests/luagen.

func newState() *lua.LState {
	L := lua.NewState(lua.Options{
		SkipOpenLibs: true, MinimizeStackMemory: true, CallStackSize: 200, RegistrySize: 128, RegistryMaxSize: 1 << 12,
	})
	Prepare(L)
	return L
}

func mustCompile(t testing.TB, source string) *Chunk {
	chunk, err := Compile([]byte(source), "=t")
	if err != nil {
		t.Fatal(err)
	}
	return chunk
}

// runFor runs a chunk and stops it at its nth look for an interrupt.
func runFor(chunk *Chunk, polls int) (err lua.LValue, ok bool) {
	L := newState()
	var interrupt lval.Interrupt
	interrupt.Handler = func(L *lua.LState) {
		if polls--; polls == 0 {
			lval.Raise(L, lua.LString(lval.Where(L, 0)+"interrupted"))
		}
		interrupt.Request()
	}
	interrupt.Attach(L)
	interrupt.Request()
	defer interrupt.Cancel()
	L.Push(chunk.Function(L))
	return lval.Try(L, 0, 0, nil)
}

func TestEndlessCodeCanBeInterrupted(t *testing.T) {
	for _, source := range []string{
		"while true do end",
		"repeat until false",
		"for i = 1, 1/0 do end",
		"for i in function() return 1 end do end",
		"::again:: goto again",
		"local function f() return f() end f()",
		"local function f(n) if n > 0 then f(n - 1) f(n - 1) end end f(100)",
	} {
		if err, _ := runFor(mustCompile(t, "\n"+source), 1000); err != lua.LString("t:2: interrupted") {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func TestVMsShareAChunk(t *testing.T) {
	chunk := mustCompile(t, `local sum = 0
		for i = 1, 200 do local t = {a = i, b = 1}; t.c = t.a; t.a = nil; sum = sum + t.c end
		if sum ~= 20100 then fail() end`)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if err, ok := runFor(chunk, -1); !ok {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if lval.InterruptRequested() {
		t.Error("a request is left over")
	}
}

func TestOverflowInATailCall(t *testing.T) {
	for padding := range 8 {
		locals := strings.Repeat("local x ", 100+padding)
		source := "local function big(...) " + locals + "end local function f(...) return big(...) end\n" +
			"local function g(...) " + locals[:240] + "f(...) g(...) end g(1, 2)"
		if err, _ := runFor(mustCompile(t, source), -1); !strings.HasSuffix(err.String(), "stack overflow") {
			t.Fatal(err)
		}
	}
}

func TestForeignAndDamagedBinaries(t *testing.T) {
	for source, want := range map[string]string{
		"\x1bLJ\x02\x0a":          "f: cannot load incompatible bytecode",
		"\x1bLuaQ":                "f: cannot load incompatible bytecode",
		dumpHeader:                "f: cannot load malformed bytecode",
		dumpHeader + `"=t"f`:      "f: cannot load malformed bytecode",
		dumpHeader + `"=t"cx = =`: "f: cannot load malformed bytecode",
	} {
		if _, err := Compile([]byte(source), "=f"); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: %v", source, err)
		}
	}
}

const sample = `local t , n = { 1 , 2 ; k = "v" , [ 3.5 ] = ... } , 0 local function f ( a , ... ) return a and n or ... end
for i = 1 , # t do n = n + t [ i ] * 2 ^ i if n > 3 then break else goto on end :: on :: end
for k , v in f , t do t . k , n = v .. [[x]] , - n end repeat local z = t : k ( ) until not z == nil while n < 0 do end`

// checkRuns looks for a way in which the VM could meet an instruction that only a run may carry out.
func checkRuns(t *testing.T, proto *lua.FunctionProto, source []byte) {
	targets := map[int]bool{}
	for pc, word := range proto.Code {
		if in := vmview.Instruction(word); in.Op() == lua.OP_JMP || in.Op() == lua.OP_FORLOOP || in.Op() == lua.OP_FORPREP {
			targets[pc+1+in.Jump()] = true
		}
	}
	running := false
	for pc, word := range proto.Code {
		in := vmview.Instruction(word)
		running = running && !targets[pc]
		switch in.Op() {
		case lua.OP_SETTABLE, lua.OP_SETTABLEKS, lua.OP_SETGLOBAL, lua.OP_LEN, lua.OP_CONCAT,
			lua.OP_DIV, lua.OP_MOD, lua.OP_POW, lua.OP_UNM:
			if !running {
				t.Fatalf("%q: instruction %d is outside a run", source, pc)
			}
		case lua.OP_CALL:
			before := vmview.Instruction(proto.Code[pc-1])
			running = before.Op() == lua.OP_LOADK && proto.Constants[before.Bx()] == runHelper
		default:
			running = running && (isPlain(in) || in.Op() == lua.OP_MOVEN)
		}
	}
	for _, inner := range proto.FunctionPrototypes {
		checkRuns(t, inner, source)
	}
}

// checkSource compiles any text and runs it: neither may panic.
func checkSource(t *testing.T, source []byte) {
	chunk, err := Compile(source, "=t")
	if err == nil {
		checkRuns(t, chunk.proto, source)
		// Few turns, since each could double a string.
		_, _ = runFor(chunk, 4)
	} else if _, ok := errors.AsType[*syntax.Error](err); !ok && !IsDump(source) {
		t.Errorf("%q: %v has no place", source, err)
	}
}

func TestMutatedSource(t *testing.T) {
	r, words := rand.New(rand.NewPCG(1, 0)), strings.Fields(sample)
	for range 5000 {
		mutated := append([]string(nil), words...)
		for range 1 + r.IntN(2) {
			mutated[r.IntN(len(words))] = words[r.IntN(len(words))]
		}
		checkSource(t, []byte(strings.Join(mutated, " ")))
	}
}

func FuzzCompile(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("return '\\u{41}\\z \\x41', 0x1p-2, [=[a]=] --[[c]]"))
	f.Add([]byte(dumpHeader + `"=t"flocal u function f(a) return u end`))
	f.Fuzz(checkSource)
}

func BenchmarkRun(b *testing.B) {
	for name, source := range map[string]string{
		"arithmetic": "local s = 1 for i = 1, 1000 do s = s + i * 2 end",
		"array":      "local t = {} for i = 1, 1000 do t[#t + 1] = t[i - 1] or i end",
		"calls":      "local function f(a) return a end for i = 1, 1000 do f(i) end",
		"concat":     "local a = 'key' for i = 1, 1000 do local s = a .. ':' .. i end",
		"fields":     "local t = {a = 1} for i = 1, 1000 do t.b = t.a end",
		"records":    "for i = 1, 1000 do local t = {a = i, b = i, c = i} end",
	} {
		b.Run(name, func(b *testing.B) {
			L := newState()
			fn := mustCompile(b, source).Function(L)
			b.ReportAllocs()
			for b.Loop() {
				L.Push(fn)
				L.Call(0, 0)
			}
		})
	}
}
