// Package luatext shows Lua values to a person, for the REPL and the debugger.
// It runs no Lua, so looking at a value never changes it.
package luatext

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Show writes a value much as its source would be. A table is cut short after about room bytes.
func Show(value lua.LValue, room int) string { return show(value, room, nil) }

func show(value lua.LValue, room int, open []*lua.LTable) string {
	switch value := value.(type) {
	case lua.LString:
		return strconv.Quote(string(value))
	case *lua.LTable:
		return showTable(value, room, open)
	case *lua.LFunction:
		if value.IsG {
			return "function: builtin"
		}
		return "function: " + lval.ChunkID(value.Proto.SourceName) + ":" + strconv.Itoa(value.Proto.LineDefined)
	}
	if value == luart.Null {
		return "ngx.null"
	}
	return lval.RawString(value)
}

func showTable(table *lua.LTable, room int, open []*lua.LTable) string {
	if slices.Contains(open, table) {
		return "{...}"
	}
	open = append(open, table)
	var items []string
	for key, value := range lval.All(table) {
		if room <= 0 {
			items = append(items, "...")
			break
		}
		item := ""
		if key != lval.Int(len(items)+1) {
			item = Key(key) + " = "
		}
		if text, ok := value.(lua.LString); ok && len(text) > room {
			item += strconv.Quote(string(text[:room])) + "..."
		} else {
			item += show(value, room-len(item)-len("{}"), open)
		}
		items, room = append(items, item), room-len(item)-len(", ")
	}
	return "{" + strings.Join(items, ", ") + "}"
}

// Key writes a table's key as a constructor has it: name or ["any other"].
func Key(key lua.LValue) string {
	if text, ok := key.(lua.LString); ok && identifier.MatchString(string(text)) {
		return string(text)
	} else if _, ok := key.(*lua.LTable); ok {
		return "[" + lval.RawString(key) + "]"
	}
	return "[" + Show(key, 0) + "]"
}

// Compile takes what was typed for a list of expressions, or else for statements.
// wrap, unless nil, makes a whole chunk of either.
func Compile(L *lua.LState, name, typed string, wrap func(string) string) (*lua.LFunction, error) {
	if wrap == nil {
		wrap = strings.Clone
	}
	fn, err := luart.Compile(L, name, wrap("return "+typed))
	// An expression that is only unfinished is no statement.
	if err == nil || Unfinished(err) {
		return fn, err
	}
	return luart.Compile(L, name, wrap(typed))
}

// Unfinished reports whether a syntax error is only the text's early end.
func Unfinished(err error) bool { return strings.HasSuffix(err.Error(), "near '<eof>'") }
