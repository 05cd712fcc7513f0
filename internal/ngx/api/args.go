package ngxapi

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/http/uri"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/luart/stdlib"
	"gateway/internal/sys/errlog"
)

// DefaultMaxArgs is how many arguments are read unless the script says otherwise.
const DefaultMaxArgs = 100

func encodeArgsBinding(L *lua.LState) int {
	lval.CheckCount(L, 1, 1, "expecting 1 argument but seen %d")
	return lval.Return(L, lua.LString(EncodeArgs(L, lval.CheckTable(L, 1))))
}

// EncodeArgs turns a table into a query string. true is a bare name, false is
// left out, and a table repeats the name.
func EncodeArgs(L *lua.LState, args *lua.LTable) string {
	query := make([]byte, 0, 128)
	for key, value := range lval.All(args) {
		name, ok := key.(lua.LString)
		if !ok {
			lval.Error(L, `attempt to use a non-string key in the "args" option table`)
		}
		if values, ok := value.(*lua.LTable); ok {
			for _, value := range lval.All(values) {
				query = appendArg(L, query, string(name), value)
			}
		} else {
			query = appendArg(L, query, string(name), value)
		}
	}
	return string(query[:max(len(query)-1, 0)])
}

// appendArg appends one argument and an ampersand.
func appendArg(L *lua.LState, query []byte, name string, value lua.LValue) []byte {
	if value == lua.LFalse {
		return query
	}
	query = appendEscaped(query, name)
	if value != lua.LTrue {
		text, ok := lval.AsString(value)
		if !ok {
			lval.Errorf(L, "attempt to use %s as query arg value", lval.TypeName(value))
		}
		query = appendEscaped(append(query, '='), text)
	}
	return append(query, '&')
}

// appendEscaped leaves room for the separator that follows.
func appendEscaped(query []byte, text string) []byte {
	return uri.AppendEscaped(lval.Grow(query, len("%00")*len(text)+1), text, uri.LuaComponent)
}

func decodeArgsBinding(L *lua.LState) int {
	lval.CheckCount(L, 1, 2, "expecting 1 or 2 arguments but seen %d")
	args := lval.NewTable(0, 0)
	if DecodeArgs(L, args, lval.CheckString(L, 1), lval.OptInt(L, 2, DefaultMaxArgs)) {
		return lval.Return(L, args, lua.LString("truncated"))
	}
	return lval.Return(L, args)
}

// DecodeArgs adds the arguments of a query string to args, at most limit of them
// if that is positive. A repeated name gets a list, and an empty one is skipped
// but counted.
func DecodeArgs(L *lua.LState, args *lua.LTable, query string, limit int) (truncated bool) {
	decode := func(part string) lua.LValue { return stdlib.Substring(uri.Unescape(part, true), query) }
	for rest, count, more := query, 0, true; more; count++ {
		if count == limit && limit > 0 {
			luart.TaskOf(L).Logf(errlog.Debug, "lua hit query args limit %d", limit)
			return true
		}
		var pair string
		pair, rest, more = strings.Cut(rest, "&")
		name, text, hasValue := strings.Cut(pair, "=")
		if name == "" {
			continue
		}
		key, value := decode(name), lua.LValue(lua.LTrue)
		if hasValue {
			value = decode(text)
		}
		switch earlier := lval.Get(args, key).(type) {
		case *lua.LNilType:
			lval.Set(args, key, value)
		case *lua.LTable:
			lval.Append(earlier, value)
		default:
			lval.Set(args, key, lval.NewList([]lua.LValue{earlier, value}))
		}
	}
	return false
}
