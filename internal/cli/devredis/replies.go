package devredis

import (
	"strconv"
	"strings"

	"github.com/alicebob/miniredis/v2/server"
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// maxDepth bounds the nesting of a script's result, and of what cmsgpack reads.
const maxDepth = 1000

// tagged returns a table such as {ok = "OK"}.
func tagged(kind string, value lua.LValue) *lua.LTable {
	table := lval.NewTable(0, 1)
	lval.SetString(table, kind, value)
	return table
}

func errorTable(message string) lua.LValue { return tagged("err", lua.LString(message)) }

// readValue converts the first value of a reply that the store wrote, in either protocol.
func readValue(reply string) (value lua.LValue, rest string) {
	line, rest, _ := strings.Cut(reply, "\r\n")
	kind, text := line[0], line[1:]
	number, _ := strconv.ParseFloat(text, 64) // Only some kinds have one.
	switch kind {
	case '+':
		return tagged("ok", lua.LString(text)), rest
	case '-':
		return errorTable(text), rest
	case ':':
		return lua.LNumber(number), rest
	case ',':
		return tagged("double", lua.LNumber(number)), rest
	case '_':
		return lua.LNil, rest
	}
	count := int(number)
	if count < 0 {
		return lua.LFalse, rest
	} else if kind == '$' {
		return lua.LString(rest[:count]), rest[count+len("\r\n"):]
	}
	table := lval.NewTable(0, 0)
	for i := range count {
		var item lua.LValue
		item, rest = readValue(rest)
		switch kind {
		case '%':
			value, rest = readValue(rest)
			lval.Set(table, item, value)
		case '~':
			lval.Set(table, item, lua.LTrue)
		default:
			lval.SetInt(table, i+1, item)
		}
	}
	switch kind {
	case '%':
		return tagged("map", table), rest
	case '~':
		return tagged("set", table), rest
	}
	return table, rest
}

// writeValue converts a script's result. With resp3, as after redis.setresp(3), false is not null.
func writeValue(out *server.Peer, value lua.LValue, resp3 bool, depth int) {
	switch value := value.(type) {
	case lua.LString:
		out.WriteBulk(string(value))
	case lua.LNumber:
		out.WriteInt(int(value))
	case lua.LBool:
		switch {
		case resp3 && out.Resp3:
			out.WriteRaw("#" + value.String()[:1] + "\r\n")
		case bool(value):
			out.WriteInt(1)
		case resp3:
			out.WriteInt(0)
		default:
			out.WriteNull()
		}
	case *lua.LTable:
		writeTable(out, value, resp3, depth+1)
	default:
		out.WriteNull()
	}
}

func writeTable(out *server.Peer, table *lua.LTable, resp3 bool, depth int) {
	if depth > maxDepth {
		lval.Raise(nil, lua.LString("reached lua stack limit"))
	} else if text, ok := lval.GetString(table, "err").(lua.LString); ok {
		out.WriteError(string(text))
	} else if text, ok := lval.GetString(table, "ok").(lua.LString); ok {
		out.WriteInline(string(text))
	} else if number, ok := lval.GetString(table, "double").(lua.LNumber); ok {
		out.WriteFloat(float64(number))
	} else if entries, ok := lval.GetString(table, "map").(*lua.LTable); ok {
		out.WriteMapLen(lval.Count(entries))
		for key, value := range lval.All(entries) {
			writeValue(out, key, resp3, depth)
			writeValue(out, value, resp3, depth)
		}
	} else if members, ok := lval.GetString(table, "set").(*lua.LTable); ok {
		out.WriteSetLen(lval.Count(members))
		for member := range lval.All(members) {
			writeValue(out, member, resp3, depth)
		}
	} else {
		count := 0
		for !lval.IsNil(lval.GetInt(table, count+1)) {
			count++
		}
		out.WriteLen(count)
		for i := range count {
			writeValue(out, lval.GetInt(table, i+1), resp3, depth)
		}
	}
}
