// Package compat writes docs/compatibility.md from the rows that drive the
// loader and the Lua API, so that the page cannot drift from them. The gateway
// itself does not import it.
package compat

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"gateway/internal/app"
	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
	"gateway/internal/modules/lua"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/luahttp"
	"gateway/internal/ngx/stream"
	bundled "gateway/lua"
)

const introduction = `# Compatibility

This page is generated from the directive and API tables by ` + "`make docs`" + `. To learn whether a
configuration runs, give it to ` + "`gateway -t`" + `, which lists all that does not.
[Lua](lua.md) has the differences in the language.

| Support | Meaning |
| --- | --- |
| full | As in nginx %s and lua-nginx-module 0.10.23 |
| partial | Works within its note. Tuning that cannot be followed loads with one notice |
| no effect | Accepted, with nothing observable to do here |
| refused | Fails with the reason given |
| extension | Not in nginx |

## Configuration files

A byte order mark (UTF-8 or UTF-16) and CRLF line ends are accepted. A word that starts with a
curly quote or an invisible character is refused. Blocks and includes nest at most %d deep, and
may not form a cycle. A configuration includes at most %d files and %d MiB.
`

// Markdown returns the page.
func Markdown() string {
	var p page
	p.printf(introduction, config.Version, nginxconf.MaxDepth, nginxconf.MaxIncludes, nginxconf.MaxBytes>>20)
	modules := app.Modules()
	p.directives(modules)
	p.variables(modules)
	p.api()
	p.libraries()
	return p.String()
}

type page struct{ strings.Builder }

func (p *page) printf(format string, args ...any) { fmt.Fprintf(&p.Builder, format, args...) }

// entry is one name with all that the page says of it.
type entry struct {
	name, where string
	support     nginxconf.Support
	note        string
}

var supportNames = map[nginxconf.Support]string{
	nginxconf.Full: "full", nginxconf.Partial: "partial", nginxconf.Unhonoured: "partial",
	nginxconf.NoEffect: "no effect", nginxconf.Refused: "refused", nginxconf.Extension: "extension",
}

var cell = strings.NewReplacer("|", `\|`, "\n", " ").Replace

// table gives one row to all the names of which the same is said.
func (p *page) table(whereHeading string, entries []entry) {
	names := map[entry][]string{}
	for _, e := range entries {
		name := e.name
		e.name = ""
		names[e] = append(names[e], name)
	}
	p.printf("\n| Name | %s | Support | Note |\n| --- | --- | --- | --- |\n", whereHeading)
	for _, e := range slices.SortedFunc(maps.Keys(names), func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.support, b.support), cmp.Compare(slices.Min(names[a]), slices.Min(names[b])), cmp.Compare(a.where, b.where))
	}) {
		note := e.note
		if e.support == nginxconf.Unhonoured {
			note = "not followed: " + note
		}
		p.printf("| %s | %s | %s | %s |\n", codeList(names[e]), e.where, supportNames[e.support], cell(note))
	}
}

func codeList(names []string) string {
	return "`" + strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), "`, `") + "`"
}

func (p *page) directives(modules []*config.Module) {
	p.printf("\n## Directives\n\n`include` works in every block.\n")
	for _, module := range modules {
		var entries []entry
		for _, d := range module.Directives {
			where := d.In.String()
			if d.In&nginxconf.Main != 0 && d.In&nginxconf.Upstream != 0 {
				where = "any"
			}
			entries = append(entries, entry{d.Name, where, d.Support, d.Note})
		}
		if len(entries) > 0 {
			p.printf("\n### %s\n", module.Name)
			p.table("Context", entries)
		}
	}
}

func (p *page) variables(modules []*config.Module) {
	p.printf("\n## Variables\n\n| Module | Variables |\n| --- | --- |\n")
	for _, module := range modules {
		if module.Variables == nil {
			continue
		}
		var names []string
		for _, v := range module.Variables.All() {
			if v.Prefix != nil {
				v.Name += "*"
			}
			names = append(names, "$"+v.Name)
		}
		p.printf("| %s | %s |\n", module.Name, codeList(names))
	}
}

// isInternal reports a module that only the bundled libraries may require.
func isInternal(module string) bool { return strings.Contains(module, ".internal.") }

func (p *page) api() {
	byModule := map[string][]entry{}
	for _, row := range lua.Rows() {
		if isInternal(row.Module) {
			continue
		}
		byModule[row.Module] = append(byModule[row.Module], entry{cmp.Or(row.Name, row.Module), phases(luahttp.Phases, row.Phases), row.Support, row.Note})
	}
	p.printf("\n## Lua API\n")
	for _, module := range slices.Sorted(maps.Keys(byModule)) {
		if module != "" {
			p.printf("\n### require \"%s\"\n", module)
		}
		p.table("Phases", byModule[module])
	}
	p.printf("\n### In the stream block\n\nThese take the place of all that needs an HTTP request. See [Streams](stream.md#lua).\n")
	var entries []entry
	for _, row := range ngxstream.Rows(0) {
		if row.Module == "" {
			entries = append(entries, entry{row.Name, phases(ngxstream.Phases, row.Phases), row.Support, row.Note})
		}
	}
	p.table("Phases", entries)
}

func phases(all []*luart.Phase, set luart.Phases) string {
	var in, out []string
	for _, phase := range all {
		if set == 0 || phase.In(set) {
			in = append(in, phase.Name)
		} else {
			out = append(out, phase.Name)
		}
	}
	switch {
	case len(out) == 0:
		return "any"
	case len(out) < len(in):
		return "all but " + strings.Join(out, ", ")
	}
	return strings.Join(in, ", ")
}

func (p *page) libraries() {
	var fixed, replaceable, last []string
	for _, module := range ngxapi.Modules(lua.Rows()) {
		if module.Last {
			last = append(last, module.Name)
		} else {
			fixed = append(fixed, module.Name)
		}
	}
	// Walking an embedded folder cannot fail.
	_ = fs.WalkDir(bundled.Libraries(), ".", func(path string, _ fs.DirEntry, _ error) error {
		name, isLua := strings.CutSuffix(strings.ReplaceAll(path, "/", "."), ".lua")
		if isLua && !slices.Contains(fixed, name) && !slices.Contains(last, name) {
			replaceable = append(replaceable, name)
		}
		return nil
	})
	fixed = slices.DeleteFunc(fixed, isInternal)
	p.printf(`
## Bundled libraries

These are always the gateway's own, whatever is on the path:

%s

These are found after the explicit entries of `+"`lua_package_path`"+`, and before the folders that `+"`;;`"+` adds:

%s

These stand in for C modules, and are found after every Lua file:

%s
`, codeList(fixed), codeList(slices.DeleteFunc(replaceable, isInternal)), codeList(last))
}
