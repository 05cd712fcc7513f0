// Package luals writes what the Lua language server needs to know the API. It reads
// the rows that make the API, so the two cannot drift. It runs no Lua.
package luals

import (
	"fmt"
	"slices"
	"strings"

	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
	"gateway/internal/modules/lua"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/luahttp"
)

// Folder holds a project's definitions. It is hidden, so that `gateway dev` does not watch it.
const Folder = ".gateway/types"

// Settings is the text of .luarc.json.
const Settings = `{
  "runtime.version": "LuaJIT",
  "runtime.path": ["?.lua", "?/init.lua", "lua/?.lua", "lua/?/init.lua"],
  "workspace.library": ["` + Folder + `"],
  "workspace.checkThirdParty": false,
  "diagnostics.globals": [
    "describe", "context", "insulate", "expose", "it", "spec", "test", "pending", "before_each", "after_each", "finally",
    "setup", "teardown", "lazy_setup", "lazy_teardown", "strict_setup", "strict_teardown", "spy", "stub", "mock", "match"
  ]
}
`

// Definitions returns the files of Folder by name: one for the globals, and one for each module.
func Definitions() map[string]string {
	byModule := map[string][]ngxapi.Row{}
	for _, row := range lua.Rows() {
		byModule[row.Module] = append(byModule[row.Module], row)
	}
	files := map[string]string{}
	for module, rows := range byModule {
		switch {
		case module == "":
			files["globals.lua"] = define("_", "", rows)
		case rows[0].Name != "": // Otherwise the rows do not list its members.
			files[module+".lua"] = define(module, "M", rows)
		}
	}
	return files
}

// define writes rows as the members of a local table, or with no root as globals.
func define(meta, root string, rows []ngxapi.Row) string {
	var out strings.Builder
	fmt.Fprintf(&out, "---@meta %s\n-- Written by `gateway init`, which replaces this file.\n", meta)
	declared := map[string]bool{root: true, "coroutine": true}
	// A class makes a misspelt member a warning.
	classPrefix := "."
	if root != "" {
		classPrefix = meta + "."
		fmt.Fprintf(&out, "\n---@class %s\nlocal %s = {}\n", meta, root)
	}
	for _, row := range rows {
		path := strings.Split(strings.TrimPrefix(root+"."+row.Name, "."), ".")
		for i := 1; i < len(path); i++ {
			if table := expression(path[:i]); !declared[table] {
				declared[table] = true
				fmt.Fprintf(&out, "\n---@class %s\n%s = {}\n", strings.Replace(table, root+".", classPrefix, 1), table)
			}
		}
		name := expression(path)
		if declared[name] {
			continue
		}
		declared[name] = true
		out.WriteString("\n" + comment(row))
		if row.Fn != nil {
			fmt.Fprintf(&out, "---@param ... any\n---@return any ...\n%s = function(...) end\n", name)
		} else {
			fmt.Fprintf(&out, "---@type any\n%s = nil\n", name)
		}
	}
	if root != "" {
		fmt.Fprintf(&out, "\nreturn %s\n", root)
	}
	return out.String()
}

// expression puts a member that is no Lua name in brackets.
func expression(path []string) string {
	text := path[0]
	for _, name := range path[1:] {
		if luart.InlineChunk("=name", "local "+name).Compile() == nil {
			text += "." + name
		} else {
			text += fmt.Sprintf("[%q]", name)
		}
	}
	return text
}

func comment(row ngxapi.Row) (text string) {
	allowed := slices.DeleteFunc(slices.Clone(luahttp.Phases), func(phase *luart.Phase) bool { return row.Phases != 0 && !phase.In(row.Phases) })
	if len(allowed) < len(luahttp.Phases) {
		var names []string
		for _, phase := range allowed {
			names = append(names, phase.Name)
		}
		text += "---Phases: " + strings.Join(names, ", ") + ".\n"
	}
	if row.Note != "" {
		text += "---" + strings.ReplaceAll(row.Note, "\n", " ") + "\n"
	}
	switch row.Support {
	case nginxconf.Refused:
		text += "---@deprecated\n"
	case nginxconf.Extension:
		text += "---Not in OpenResty.\n"
	}
	return text
}
