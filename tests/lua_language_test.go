package tests

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// TestLuaLanguage runs the scripts of testdata/language, which assert what they
// expect. All but ours_*.lua hold on the luajit program too.
func TestLuaLanguage(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(harness.Root(t), "tests", "testdata", "language")
	scripts, err := filepath.Glob(filepath.Join(dir, "*.lua"))
	if err != nil || len(scripts) == 0 {
		t.Fatal("no scripts:", err)
	}
	for _, script := range scripts {
		name := filepath.Base(script)
		if name == "expect.lua" {
			continue
		}
		for _, tier := range luaTiers {
			t.Run(name+" "+tier, func(t *testing.T) {
				t.Parallel()
				result := harness.Run(t, "run", "--http-conf", "lua_tier "+tier+";", "-I", dir, script)
				if result.Code != 0 || result.Stdout != "" {
					t.Errorf("status %d\n%s%s", result.Code, result.Stdout, result.Stderr)
				}
			})
		}
		if strings.HasPrefix(name, "ours_") {
			continue
		}
		t.Run(name+" on luajit", func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(harness.Need(t, "luajit"), "-joff", name)
			cmd.Dir = dir
			if out, err := cmd.CombinedOutput(); err != nil || len(out) > 0 {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}
