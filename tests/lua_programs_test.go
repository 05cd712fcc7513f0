package tests

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/tests/harness"
	"gateway/tests/luagen"
)

var (
	programCount = flag.Int("programs", 1000, "how many random Lua programs to compare with LuaJIT")
	programSeed  = flag.Uint64("program-seed", 1, "the seed of the first of them")
)

// luaTiers are the values of lua_tier. With auto, a program runs in a mixture of the other two.
var luaTiers = []string{"interpreted", "compiled", "auto"}

// eachProgramBatch passes on a script of random programs and LuaJIT's line for each.
func eachProgramBatch(t *testing.T, count int, check func(first uint64, script string, want []string)) {
	luajit, script := harness.Need(t, "luajit"), filepath.Join(t.TempDir(), "batch.lua")
	for done := 0; done < count && !t.Failed(); done += 1000 {
		first, size := *programSeed+uint64(done), min(count-done, 1000)
		if err := os.WriteFile(script, []byte(luagen.Batch(first, size)), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := exec.Command(luajit, "-joff", script).CombinedOutput()
		want := strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
		if err != nil || len(want) != size {
			t.Fatalf("luajit: %v: %s", err, want[len(want)-1])
		}
		check(first, script, want)
	}
}

func TestRandomProgramsMatchLuaJIT(t *testing.T) {
	t.Parallel()
	eachProgramBatch(t, *programCount, func(first uint64, script string, want []string) {
		for _, tier := range luaTiers {
			result := harness.Run(t, "run", "--http-conf", "lua_tier "+tier+";", script)
			got := strings.Split(strings.TrimSuffix(result.Stdout, "\n"), "\n")
			if result.Code != 0 || len(got) != len(want) {
				t.Fatalf("%s: status %d after %d programs: %s", tier, result.Code, len(got), result.Stderr)
			}
			for i := range want {
				if got[i] != want[i] {
					t.Fatalf("%s\n  %s: %s\n  LuaJIT: %s", luagen.Program(first+uint64(i)), tier, got[i], want[i])
				}
			}
		}
	})
	t.Logf("%d programs compared in each tier", *programCount)
}

// TestRandomProgramsBite shows that the programs find real faults. It does not
// hold against gopher-lua what it never claimed: LuaJIT's wording of errors, its
// literals, and xpcall's arguments.
func TestRandomProgramsBite(t *testing.T) {
	t.Parallel()
	messages := regexp.MustCompile(`(?s)<<.*?>>`)
	plain := strings.NewReplacer(`\x42`, `B`, `\u{e9}`, `\195\169`, `\z  `, ``, `0x.8p1`, `1`)
	count, differing := max(*programCount/5, 200), 0
	eachProgramBatch(t, count, func(first uint64, _ string, want []string) {
		for i := range want {
			seed := first + uint64(i)
			got := runOnStockGopherLua(seed, plain.Replace(luagen.Program(seed)))
			if messages.ReplaceAllString(got, "") != messages.ReplaceAllString(want[i], "") {
				differing++
			}
		}
	})
	t.Logf("%d of %d programs differ on stock gopher-lua", differing, count)
	if differing*10 < count || differing == count {
		t.Error("want at least a tenth, and not all")
	}
}

func runOnStockGopherLua(seed uint64, program string) (line string) {
	const xpcallWithArguments = `local plain = xpcall
		function xpcall(f, handler, ...)
			local n, args = select("#", ...), {...}
			return plain(function() return f(unpack(args, 1, n)) end, handler)
		end `
	L := lua.NewState()
	defer L.Close()
	// Some programs never end there.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	L.SetContext(ctx)
	L.Register("print", func(L *lua.LState) int { //nolint:forbidigo // this VM is stock gopher-lua throughout
		line = L.ToString(1)
		return 0
	})
	call := "run(" + strconv.FormatUint(seed, 10) + ", [=====[\n" + program + "]=====])"
	if err := L.DoString(xpcallWithArguments + luagen.Prelude + call); err != nil {
		return err.Error()
	}
	return line
}
