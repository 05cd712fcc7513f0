package script

import (
	"strings"
	"testing"

	"gateway/internal/app"
	"gateway/internal/config/nginxconf"
)

// A directive that is left out has no default either, so its setting is zero.
func TestScriptsHaveEveryLuaAndResolverDirective(t *testing.T) {
	known := map[string]bool{}
	for _, module := range modules() {
		for _, d := range module.Directives {
			known[d.Name] = true
		}
	}
	for _, module := range app.Modules() {
		for _, d := range module.Directives {
			if d.In&nginxconf.AnyHTTP == 0 || d.Support == nginxconf.Refused || d.Support == nginxconf.Unhonoured {
				continue
			}
			if (strings.HasPrefix(d.Name, "lua_") || strings.HasPrefix(d.Name, "resolver")) && !known[d.Name] {
				t.Errorf("%s, of module %s, is missing", d.Name, module.Name)
			}
		}
	}
}
