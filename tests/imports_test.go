// Package tests drives the built gateway from outside, through tests/harness.
package tests

import (
	"os/exec"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// layers lists the folders from the top down. A package may import from its own
// folder and from the layers below. Folders of one layer do not import each other.
var layers = [][]string{
	{"cmd"},
	{"host"},
	{"internal/cli"},
	{"internal/app"},
	{"internal/modules"},
	{"internal/ngx"},
	{"internal/lualib"},
	{"internal/upstream"},
	{"internal/http", "internal/stream"},
	{"internal/luart"},
	{"internal/cosocket"},
	{"internal/config"},
	{"internal/net"},
	{"internal/sys"},
	{"internal/shdict", "internal/regex"},
	{"internal/timer"},
}

const (
	gopherLua = "github.com/yuin/gopher-lua"
	httpCore  = "gateway/internal/http/httpcore"
	transport = "gateway/internal/http/transport"
	fastHTTP  = "github.com/valyala/fasthttp"
)

// apart lists what a folder may not depend on, even indirectly, beyond what the layers forbid.
var apart = map[string][]string{
	"internal/http":      {gopherLua},
	"internal/upstream":  {gopherLua, fastHTTP, "gateway/internal/http"},
	"internal/luart":     {fastHTTP},
	"internal/cosocket":  {gopherLua, fastHTTP},
	"internal/config":    {gopherLua, fastHTTP},
	"internal/net":       {gopherLua, fastHTTP},
	"internal/timer":     {gopherLua, fastHTTP},
	"internal/shdict":    {gopherLua, fastHTTP},
	"cmd":                {"google.golang.org/grpc", "text/template"}, // they keep the linker from dropping unused methods
	"tests/harness":      {"gateway/internal"},
	"internal/ngx/api":   {httpCore, transport, fastHTTP},
	"internal/ngx/redis": {httpCore, transport, fastHTTP},

	// These modules serve http and stream alike.
	"internal/modules/process":      {httpCore, transport},
	"internal/modules/resolve":      {httpCore, transport},
	"internal/modules/varmap":       {httpCore, transport},
	"internal/modules/geo":          {httpCore, transport},
	"internal/modules/splitclients": {httpCore, transport},
}

func inFolder(pkg, folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") }

// layerOf returns the listed folder that holds pkg, and its depth. Any other package is at the bottom.
func layerOf(pkg string) (string, int) {
	for depth, folders := range layers {
		for _, folder := range folders {
			if inFolder(pkg, "gateway/"+folder) {
				return folder, depth
			}
		}
	}
	return "", len(layers)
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
		home, depth := layerOf(pkg)
		if home == "" && inFolder(pkg, "gateway/internal") {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, imported := range imports {
			if folder, d := layerOf(imported); home != "" && folder != home && d <= depth {
				t.Errorf("%s imports %s, which is not below it", pkg, imported)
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
