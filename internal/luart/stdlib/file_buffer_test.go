package stdlib

import (
	"os"
	"path/filepath"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

func TestAppendsGoOutInWholeLines(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "log")
	a, b := newVM(), newVM()
	for _, vm := range []*testVM{a, b} {
		lval.SetString(vm.L.G.Global, "path", lua.LString(path))
		vm.run(t, "open", `f = io.open(path, "a") f:write("")`)
	}
	expect := func(want string) {
		t.Helper()
		if text, _ := os.ReadFile(path); string(text) != want {
			t.Fatalf("got %q, want %q", text, want)
		}
	}
	// The timer is held off, so that a slow machine sees the same.
	hold := func(vm *testVM) { fileOf(lval.GetString(vm.L.G.Global, "f")).buffer.timer.Stop() }
	hold(a)
	a.run(t, "a", `f:write("a1") f:write("\n", "a2")`)
	b.run(t, "b", `f:write("b1\n") f:flush()`)
	expect("b1\n")
	a.writes.TaskEnded()
	expect("b1\na1\n")
	b.run(t, "b", `f:setvbuf("line") f:write("b2\n") f:setvbuf("no") f:write("b3")`)
	expect("b1\na1\nb2\nb3")
	a.state.Flush()
	expect("b1\na1\nb2\nb3a2")
}
