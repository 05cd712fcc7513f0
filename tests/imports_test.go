// Package tests drives the built gateway from outside, through tests/harness.
package tests

import (
	"os/exec"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// layers lists the packages from the top down. A package may import from its own
// layer and those below. A folder stands for everything in it, and a package that
// is not listed is in the bottom layer.
var layers = [][]string{
	{"cmd"},
	{"internal/dev", "internal/registry", "internal/compat", "internal/script"},
	{"internal/app"},
	{"internal/status"},
	{"internal/modules"},
	{"internal/ngxapi", "internal/luahttp", "internal/luatls", "internal/lualib", "internal/transport"},
	{"internal/httpcore", "internal/luart"},
}

// apart lists what a package may not depend on, even indirectly.
var apart = map[string][]string{
	"internal/luart":    {"gateway/internal/httpcore", "github.com/valyala/fasthttp"},
	"internal/httpcore": {"github.com/yuin/gopher-lua"},
	"internal/cosocket": {"github.com/yuin/gopher-lua", "github.com/valyala/fasthttp"},
	"internal/resolver": {"github.com/yuin/gopher-lua", "github.com/valyala/fasthttp"},
	"internal/timer":    {"github.com/yuin/gopher-lua", "github.com/valyala/fasthttp"},
	"internal/shdict":   {"github.com/yuin/gopher-lua", "github.com/valyala/fasthttp"},
	"tests/harness":     {"gateway/internal"},
}

func inFolder(pkg, folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") }

func layerOf(pkg string) int {
	for depth, folders := range layers {
		for _, folder := range folders {
			if inFolder(pkg, "gateway/"+folder) {
				return depth
			}
		}
	}
	return len(layers)
}

func TestImportsPointDownward(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-f", `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`, "./...")
	list.Dir = harness.Root(t)
	out, err := list.Output()
	if err != nil || len(out) == 0 {
		t.Fatal("go list:", err)
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(line, "|")
		pkg, imports, deps := fields[0], strings.Fields(fields[1]), strings.Fields(fields[2])
		for _, imported := range imports {
			if layerOf(imported) < layerOf(pkg) && !inFolder(pkg, "gateway/tests") {
				t.Errorf("%s imports %s, which is above it", pkg, imported)
			}
		}
		for folder, banned := range apart {
			for _, dep := range deps {
				for _, b := range banned {
					if inFolder(pkg, "gateway/"+folder) && inFolder(dep, b) {
						t.Errorf("%s depends on %s", pkg, dep)
					}
				}
			}
		}
	}
}
