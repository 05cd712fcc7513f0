package stdlib

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/lower"
	"gateway/internal/luart/internal/tier"
	"gateway/internal/luart/lval"
)

// testVM is the libraries on top of just enough of a base library.
type testVM struct {
	L      *lua.LState
	state  State
	out    strings.Builder
	writes Writes
	policy tier.Policy
}

func (vm *testVM) LibState() *State  { return &vm.state }
func (vm *testVM) Writes() *Writes   { return &vm.writes }
func (vm *testVM) Stdout() io.Writer { return &vm.out }
func (vm *testVM) Environ() []string { return []string{"VISIBLE=yes", "PATH=/usr/bin:/bin"} }

func (vm *testVM) Getenv(name string) (string, bool) {
	value, ok := map[string]string{"VISIBLE": "yes", "TZ": "CST-8"}[name]
	return value, ok
}

func (vm *testVM) Exit(L *lua.LState, status int) { lval.Raise(L, lval.Int(status)) }

func newVM() *testVM {
	vm := &testVM{L: lua.NewState(lua.Options{SkipOpenLibs: true, RegistrySize: 20000})}
	L := vm.L
	// gopher-lua fills tables in its own way, so only its functions are taken over.
	stock := lua.NewState()
	for _, name := range []string{"assert", "error", "select", "setmetatable", "type"} {
		lval.SetString(L.G.Global, name, stock.GetGlobal(name)) //nolint:forbidigo // that VM is stock throughout
	}
	preload := lval.NewTable(0, 0)
	lval.SetString(L.G.Global, "package", lval.NewShape("loaded", "preload").New(lval.NewTable(0, 0), preload))
	Open(L, func(*lua.LState) Host { return vm })
	register := func(name string, fn lua.LGFunction) { lval.SetString(L.G.Global, name, L.NewFunction(fn)) }
	register("unpack", Unpack)
	register("tostring", func(L *lua.LState) int { return lval.Return(L, lua.LString(lval.ToString(L, L.Get(1)))) })
	register("require", func(L *lua.LState) int { return lval.Return(L, lval.Call1(L, lval.Get(preload, L.Get(1)))) })
	register("pcall", func(L *lua.LState) int {
		err, ok := lval.Try(L, L.GetTop()-1, lua.MultRet, nil)
		L.Insert(lval.Bool(ok), 1)
		if !ok {
			L.Push(err)
		}
		return L.GetTop()
	})
	return vm
}

func (vm *testVM) run(t testing.TB, name, source string) string {
	t.Helper()
	chunk, err := lower.Compile([]byte(source), "="+name)
	if err != nil {
		t.Fatal(err)
	}
	vm.L.Push(tier.Function(vm.L, chunk, vm.policy))
	if failure, ok := lval.Try(vm.L, 0, 0, nil); !ok {
		t.Fatal(lval.RawString(failure))
	}
	return vm.out.String()
}

// expect gives scripts is(want, ...), which compares the values joined by spaces,
// and fails(want, f, ...), which looks for want in the error.
const expect = `
function is(want, ...)
  local got = {}
  for i = 1, select("#", ...) do got[i] = tostring((select(i, ...))) end
  got = table.concat(got, " ")
  if got ~= want then error(string.format("got %q, want %q", got, want), 2) end
end
function fails(want, ...)
  local ok, err = pcall(...)
  if ok or not tostring(err):find(want, 1, true) then error(string.format("got %q, want error %q", err, want), 2) end
end`

func TestScripts(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"string", "table", "math", "os", "io"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, err := os.ReadFile(filepath.Join("testdata", name+".lua"))
			if err != nil {
				t.Fatal(err)
			}
			// Only compiled code takes the shortcuts.
			for _, policy := range []tier.Policy{tier.Interpreted, tier.Compiled} {
				vm := newVM()
				vm.policy = policy
				lval.SetString(vm.L.G.Global, "dir", lua.LString(t.TempDir()))
				vm.run(t, "expect", expect)
				vm.run(t, name+".lua", string(source))
			}
		})
	}
}

func TestWorkersDrawTheirOwnRandomNumbers(t *testing.T) {
	t.Parallel()
	var parent State
	parent.random.seed(7)
	a, b := parent.Clone(), parent.Clone()
	first := a.random.float()
	if a.random.float() == first || b.random.float() != first {
		t.Error("a clone must start from its parent's state, and advance alone")
	}
}

func BenchmarkHotPath(b *testing.B) {
	for name, call := range map[string]string{
		"format": `string.format("%s:%s:%d", "sandbox", "0123456789abcdef", 8080)`,
		"match":  `string.match("8080-0123456789abcdef.example.test", "^(%d+)%-([%w%-]+)%.")`,
		"date":   `os.date("!%Y-%m-%dT%H:%M:%S", 1700000000)`,
		"random": `math.random(1, 1000000)`,
	} {
		b.Run(name, func(b *testing.B) {
			vm := newVM()
			lval.SetString(vm.L.G.Global, "n", lval.Int(b.N))
			b.ReportAllocs()
			b.ResetTimer()
			vm.run(b, name, "for _ = 1, n do "+call+" end")
		})
	}
}
