package luart

import (
	"maps"
	"strings"
	"testing"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

const collecting = `
	function weak(mode) return setmetatable({}, {__mode = mode}) end
	function size(t) local n = 0 for _ in pairs(t) do n = n + 1 end return n end
	function guard(fn) local p = newproxy(true) getmetatable(p).__gc = fn return p end
	function collect() collectgarbage("step") end`

func newCollectingRig(t *testing.T) rig {
	t.Helper()
	r := newRig(Limits{})
	t.Cleanup(r.Close)
	r.run(collecting)
	return r
}

// The results are LuaJIT's.
func TestPasses(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ code, want string }{
		"weak values keep strings and numbers": {`
			local w, kept = weak "v", {}
			do w[1], w[2], w[3], w.a, w.b, w.c = {}, kept, "s", function() return w end, 1, coroutine.create(size) end
			collect() return size(w) .. tostring(w[2] == kept)`, "3true"},
		"weak keys keep their values": {`
			local w, inner, key = weak "k", weak "v", {}
			do w[key], w[{}] = {}, 1 inner[1] = w[key] end
			collect() return size(w) .. size(inner)`, "11"},
		"a value that refers to its key keeps it": {`
			local w = weak "k" do local key = {} w[key] = {key} end
			collect() return size(w)`, "1"},
		"a mode that is set later": {`
			local meta = {} local w = setmetatable({{}}, meta) meta.__mode = "v"
			collect() return size(w)`, "0"},
		"a traversal goes on": {`
			local w, kept, n = weak "k", {}, 0
			for i = 1, 100 do local key = {} w[key] = i if i % 2 == 0 then kept[i] = key end end
			for _, i in pairs(w) do collect() n = n + (i + 1) % 2 end
			return n .. " " .. size(w)`, "50 50"},
		"varargs, upvalues and suspended coroutines are roots": {`
			local w = weak "v"
			local function new() local t = {} w[#w + 1] = t return t end
			local up do local t = new() up = function() return t end end
			local co = coroutine.wrap(function() local t = new() coroutine.yield() return t end) co()
			return ((function(...) collect() return size(w), ... end)(new()))`, "3"},
		"finalizers run once, the latest first": {`
			local log = ""
			local function make() local all = {} for i = 1, 3 do all[i] = guard(function() log = log .. i end) end end
			make() collect() collect() return log`, "321"},
		"a finalizer may refer to its proxy, and bring it back": {`
			local back
			local function make() local self = {n = 7} self.proxy = guard(function() back = self end) end
			make() collect() collect() return back.n`, "7"},
		"a dying proxy has left weak values, and is still a weak key": {`
			local values, keys, seen = weak "v", weak "k"
			local function make()
				local p = guard(function(p) seen = tostring(values[1]) .. keys[p] end)
				values[1], keys[p] = p, "state"
			end
			make() collect() collect() return seen .. size(keys)`, "nilstate0"},
	} {
		t.Run(name, func(t *testing.T) { newCollectingRig(t).expect(t, c.code, c.want) })
	}
}

func TestAFailingFinalizerIsLoggedAndOthersRun(t *testing.T) {
	t.Parallel()
	r := newCollectingRig(t)
	r.run(`local a, b = guard(function() ran = true end), guard(function() error("broken") end)`)
	r.expect(t, `collect() return tostring(ran)`, "true")
	if log := strings.Join(r.log.take(), "\n"); !strings.Contains(log, "t.lua:1: broken") {
		t.Errorf("log: %s", log)
	}
}

func TestPassesComeUnaskedAndOnlyWhereNeeded(t *testing.T) {
	t.Parallel()
	plain := newRig(Limits{})
	defer plain.Close()
	plain.run(`t = setmetatable({}, {})`)
	if plain.gc.pacer != nil {
		t.Error("a worker with no weak table has a pacer")
	}
	r := newCollectingRig(t)
	r.run(`guard(function() ran = true end)`)
	for deadline := time.Now().Add(time.Minute); r.run("return ran").Value != lua.LTrue; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("__gc never ran")
		}
	}
}

func TestAPassMayComeAtAnyCheckpoint(t *testing.T) {
	t.Parallel()
	for _, tier := range []Tier{TierInterpreted, TierCompiled} {
		r := newRig(Limits{})
		r.rt.opts.Tier = tier
		r.run(collecting)
		r.interrupt.Handler = func(*lua.LState) { r.pass(); r.interrupt.Request() }
		r.interrupt.Request()
		r.expect(t, `
			local w, n = weak "k", 0
			local meta = {__add = function(a, b) return w[a] + w[b] end, __concat = function(a) return a end}
			local function new(...) local t = setmetatable({}, meta) w[t] = 1 return t, ... end
			local function sum(...) local s = 0 for _, t in ipairs({...}) do s = s + w[t] end return s end
			for _ = 1, 3 do
				n = n + (new() + new()) + sum(new(new(new()))) + w[new() .. new() .. new()]
				n = n + select(2, pcall(sum, new(), coroutine.wrap(new)(new())))
				n = n + w[select(2, xpcall(function() error(new()) end, function(e) new() return e end))]
			end
			return n`, "30")
		r.interrupt.Cancel()
		r.Close()
	}
}

// undeclared is the state of a binding that knows nothing of passes.
// The type has no name, since the search stops at this package's own.
type undeclared = struct{ first ring }

type ring map[string]struct {
	next   ring
	list   []lua.LValue
	values [1]lval.Value
	table  *lua.LTable
}

var (
	undeclaredClass = lval.NewClass[*undeclared]("undeclared", lval.Shared, lval.NoValues)
	undeclaredState Key[*undeclared]
)

func TestUndeclaredHoldersKeepTheirValues(t *testing.T) {
	t.Parallel()
	r := newCollectingRig(t)
	hold := func(L *lua.LState) *undeclared {
		first := ring{}
		second := ring{"b": {next: first, values: [1]lval.Value{lval.Unbox(L.Get(2))}, table: lval.CheckTable(L, 3)}}
		maps.Copy(first, ring{"a": {next: second, list: []lua.LValue{L.Get(1), lua.LNumber(1), nil}}})
		return &undeclared{first}
	}
	r.Locked(func() {
		setFunctions(r.main, r.main.G.Global, []function{
			{"object", func(L *lua.LState) int { return lval.Return(L, undeclaredClass.New(hold(L), lua.LNil)) }},
			{"state", func(L *lua.LState) int { undeclaredState.Get(L, hold); return 0 }},
			{"gather", func(L *lua.LState) int {
				first := lval.Call1(L, L.Get(1))
				L.Push(L.Get(1))
				lval.Call(L, 0, 1)
				second := L.Get(-1)
				L.Pop(1)
				L.Push(L.Get(1))
				PCall(L, 0, 1)
				third := L.Get(-1)
				L.Pop(1)
				return lval.Return(L, lval.Call1(L, L.Get(2)), first, second, third)
			}},
		})
	})
	r.run(`w = weak "k" function new() local t = {} w[t] = true return t end`)
	r.expect(t, `return gather(new, function() collect() return size(w) end)`, "3")
	r.run(`held = object(new(), new(), new())`)
	r.expect(t, `collect() return size(w)`, "3")
	r.run(`held = nil state(new(), new(), new())`)
	r.expect(t, `collect() return size(w)`, "3")
}
