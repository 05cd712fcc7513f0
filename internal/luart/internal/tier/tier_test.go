package tier

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/lower"
	"gateway/internal/luart/internal/syntax"
	"gateway/internal/luart/lval"
)

// withHook stands for Traced among the policies.
const withHook = Compiled + 1

var everyWay = []Policy{Interpreted, Compiled, withHook}

func functionFor(L *lua.LState, chunk *lower.Chunk, policy Policy) *lua.LFunction {
	if policy == withHook {
		return Traced(L, chunk, func(*lua.LState, int) {})
	}
	return Function(L, chunk, policy)
}

func newState() *lua.LState {
	return lua.NewState(lua.Options{SkipOpenLibs: true, CallStackSize: 2, RegistrySize: 128, RegistryMaxSize: 1 << 12})
}

func mustCompile(t testing.TB, source string) *lower.Chunk {
	chunk, err := lower.Compile([]byte(source), "=t")
	if err != nil {
		t.Fatal(err)
	}
	return chunk
}

// run runs a chunk with the global probe, and returns its result or its error.
func run(chunk *lower.Chunk, policy Policy, probe lua.LGFunction) lua.LValue {
	L := newState()
	lval.SetString(L.Env, "probe", L.NewFunction(probe))
	lval.SetString(L.Env, "setmetatable", L.NewFunction(func(L *lua.LState) int {
		lval.SetMetatable(L, L.Get(1), L.Get(2))
		L.SetTop(1)
		return 1
	}))
	L.Push(functionFor(L, chunk, policy))
	if err, ok := lval.Try(L, 0, 1, nil); !ok {
		return err
	}
	return L.Get(-1)
}

// runFor runs a chunk and stops it at its nth look for an interrupt.
func runFor(chunk *lower.Chunk, policy Policy, polls int) (err lua.LValue, ok bool) {
	L := newState()
	var interrupt lval.Interrupt
	interrupt.Handler = func(L *lua.LState) {
		polls--
		if polls == 0 {
			lval.Raise(L, lua.LString(lval.Where(L, 0)+"interrupted"))
		}
		interrupt.Request()
	}
	interrupt.Attach(L)
	interrupt.Request()
	defer interrupt.Cancel()
	L.Push(functionFor(L, chunk, policy))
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
		for _, policy := range everyWay {
			if err, _ := runFor(mustCompile(t, "\n"+source), policy, 1000); err != lua.LString("t:2: interrupted") {
				t.Errorf("%s: %v", source, err)
			}
		}
	}
}

func TestAnInterruptMayUseTheStack(t *testing.T) {
	chunk := mustCompile(t, "local function last(...) local t = {...} return t[#t] end\n"+
		"local sum = 0 for i = 1, 3 do sum = sum + last("+strings.Repeat("1, ", 40)+"i) end return sum")
	for _, policy := range everyWay {
		L := newState()
		var interrupt lval.Interrupt
		interrupt.Handler = func(L *lua.LState) {
			for range 200 {
				L.Push(lua.LFalse)
			}
			interrupt.Request()
		}
		interrupt.Attach(L)
		interrupt.Request()
		got := lval.Call1(L, functionFor(L, chunk, policy))
		interrupt.Cancel()
		if got != lua.LNumber(6) {
			t.Errorf("policy %d: %v", policy, got)
		}
	}
}

func TestVMsShareAChunk(t *testing.T) {
	chunk := mustCompile(t, `local sum = 0
		for i = 1, 200 do local t = {a = i, b = 1}; t.c = t.a; t.a = nil; sum = sum + t.c end
		if sum ~= 20100 then fail() end`)
	var group sync.WaitGroup
	for i := range 4 {
		group.Go(func() {
			if err, ok := runFor(chunk, everyWay[i%3], -1); !ok {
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
		if err, _ := runFor(mustCompile(t, source), everyWay[padding%2], -1); !strings.HasSuffix(err.String(), "stack overflow") {
			t.Fatal(err)
		}
	}
}

func TestWhenFunctionsAreCompiled(t *testing.T) {
	for _, c := range []struct {
		source    string
		policy    Policy
		firstCall int // the first that is compiled
	}{
		{"return 1", Auto, hotCalls},
		{"for _ = 1, 2 do end", Auto, 1},
		{"return 1", Compiled, 1},
		{"for _ = 1, 2 do end", Interpreted, 0},
		{"local a = 1 return a" + strings.Repeat(" + a", 1000), Compiled, 0},
	} {
		L := newState()
		u := newUnit(mustCompile(t, c.source), c.policy)
		fn, first := lval.NewLuaFunction(&u.Code, L.Env), 0
		for range 2 * hotCalls {
			lval.Call1(L, fn)
			if first == 0 && u.interpret == nil {
				first = u.calls
			}
		}
		if first != c.firstCall {
			t.Errorf("%.30s under policy %d was compiled at call %d, want %d", c.source, c.policy, first, c.firstCall)
		}
	}
}

// The function changes tier while calls of it are in progress, and shares their locals.
func TestTiersShareUpvalues(t *testing.T) {
	chunk := mustCompile(t, `local function down(n, add, ...)
			local sum = 0.5
			if n > 0 then down(n - 1, function(x) sum = sum + x end, n, ...) end
			add(sum + n + #{...})
		end
		local total = 0
		down(60, function(x) total = x end)
		return total`)
	if got := run(chunk, Auto, nil); got != lua.LNumber(61*60.5) {
		t.Errorf("got %v", got)
	}
}

// A binding may grow the registers while Lua functions below it, and their open upvalues, use them.
func TestRegistersMayMove(t *testing.T) {
	chunk := mustCompile(t, `local x, t = 1, setmetatable({}, {__index = probe, __concat = probe})
		local function bump() x = x + 1 end
		local a = x + t.first bump()
		local b = "<" .. "<" .. t .. ">" bump()
		return a .. b .. x .. probe(bump) .. x`)
	for _, policy := range everyWay {
		pushes := 100
		got := run(chunk, policy, func(L *lua.LState) int {
			pushes *= 2
			for range pushes {
				L.Push(lua.LTrue)
			}
			if fn, ok := L.Get(1).(*lua.LFunction); ok {
				lval.Call1(L, fn)
			}
			L.Push(lval.Int(pushes))
			return 1
		})
		if got != lua.LString("201<<40038004") {
			t.Errorf("policy %d: %v", policy, got)
		}
	}
}

// Weak tables and the search for abandoned coroutines rely on this.
func TestTemporariesAreRoots(t *testing.T) {
	for _, use := range []string{
		"return new() + probe()", "return new() == probe()", "return new() < probe()", "return new() .. probe()",
		"return new()[probe()]", "new()[probe()] = 1", "new().x = probe()", "t[new()] = probe()", "t[new()], t.y = 1, probe()",
		"return {new(), probe()}", "return {a = new(), b = probe()}", "return {[new()] = probe()}", "new():m(probe())",
		"return new(), probe()", "local a, b = new(), probe()", "for _ in probe, new() do end",
		"(function(...) probe() return ... end)(new())", "return new() + setmetatable({}, {__index = probe}).x",
	} {
		chunk := mustCompile(t, "local t = {} local function new() return {m = function() end, wanted = true} end "+use)
		for _, policy := range everyWay {
			found := false
			run(chunk, policy, func(L *lua.LState) int {
				lval.VisitStack(L, func(v lua.LValue) { found = found || holdsWanted(v) })
				return 0
			})
			if !found {
				t.Errorf("%s: policy %d hides the value", use, policy)
			}
		}
	}
}

func holdsWanted(v lua.LValue) bool {
	t, ok := v.(*lua.LTable)
	return ok && (lval.Truthy(lval.GetString(t, "wanted")) || holdsWanted(lval.GetString(t, "a")))
}

func TestTiersShowTheSameFrames(t *testing.T) {
	chunk := mustCompile(t, `local up = setmetatable({}, {__index = function(_, key) probe() end, __lt = function() probe() end})
		local function tail(n, ...) local half = n / 2 return probe(half) end
		local object = {}
		function object:method(list)
			for i, item in function(_, i) probe() return not i and 1 or nil, list end do
				local inner = up.missing or
					up < up
				for k = 0.5, 1 do tail(k, item) end
			end
		end
		function global(...) local a, b = ... object:method(a) end
		global("x", 2)`)
	var seen [3][]string
	for i, policy := range everyWay {
		run(chunk, policy, func(L *lua.LState) int {
			seen[i] = append(seen[i], lval.Traceback(L, 0))
			for frame, ok := lval.FrameAt(L, 0); ok; frame, ok = frame.Caller() {
				for n := 1; ; n++ {
					name, slot := frame.Local(n)
					if name == "" {
						break
					}
					text, _ := lval.AsString(slot.Box())
					seen[i] = append(seen[i], name+" "+slot.Type().String()+" "+text)
				}
			}
			return 0
		})
	}
	if !slices.Equal(seen[0], seen[1]) || !slices.Equal(seen[0], seen[2]) || !slices.Contains(seen[0], "k number 0.5") {
		t.Errorf("interpreted:\n%s\ncompiled:\n%s\ntraced:\n%s", strings.Join(seen[0], "\n"), strings.Join(seen[1], "\n"), strings.Join(seen[2], "\n"))
	}
}

func TestGopherLuasOwnCallWorks(t *testing.T) {
	chunk := mustCompile(t, `return probe(function(a, b, c, d) return a .. b, d end) .. probe(function(a, ...) return ... end)`)
	for _, policy := range everyWay {
		got := run(chunk, policy, func(L *lua.LState) int {
			for i := range 3 {
				L.Push(lval.Int(i))
			}
			L.Call(3, 2) //nolint:forbidigo // it is what is tested
			L.Push(lua.LString(L.Get(1).String() + L.Get(2).String()))
			return 1
		})
		if got != lua.LString("01nil12") {
			t.Errorf("policy %d: %v", policy, got)
		}
	}
}

const sample = `local t , n = { 1 , 2 ; k = "v" , [ 3.5 ] = ... } , 0 local function f ( a , ... ) return a and n or ... end
for i = 1 , # t do n = n + t [ i ] * 2 ^ i if n > 3 then break else goto on end :: on :: end
for k , v in f , t do t . k , n = v .. [[x]] , - n end repeat local z = t : k ( ) until not z == nil while n < 0 do end`

// checkSource compiles any text and runs it: neither may panic, and the tiers must agree.
func checkSource(t *testing.T, source []byte) {
	chunk, err := lower.Compile(source, "=t")
	if err == nil {
		// Few turns, since each could double a string.
		interpreted, _ := runFor(chunk, Interpreted, 4)
		for _, policy := range everyWay[1:] {
			if other, _ := runFor(chunk, policy, 4); other != interpreted {
				t.Errorf("%q: %v if interpreted, %v with policy %d", source, interpreted, other, policy)
			}
		}
	} else if _, ok := errors.AsType[*syntax.Error](err); !ok && !lower.IsDump(source) {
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
	f.Add([]byte("\x1bGW1" + `"=t"flocal u function f(a) return u end`))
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
			fn := Function(L, mustCompile(b, source), Auto)
			b.ReportAllocs()
			for b.Loop() {
				L.Push(fn)
				lval.Call(L, 0, 0)
			}
		})
	}
}
