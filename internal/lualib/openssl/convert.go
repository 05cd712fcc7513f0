package openssl

import (
	"math/big"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/openssl/bignum"
	"gateway/internal/luart/lval"
)

func checkBytes(L *lua.LState, n int) []byte { return []byte(lval.CheckString(L, n)) }

// checkList reads an array of strings.
func checkList(L *lua.LState, n int) (list [][]byte) {
	t := lval.CheckTable(L, n)
	for i := range lval.Len(t) {
		text, ok := lval.AsString(lval.GetInt(t, i+1))
		if !ok {
			lval.ArgError(L, n, "array of strings expected")
		}
		list = append(list, []byte(text))
	}
	return list
}

func listOf[T any](items []T, convert func(T) lua.LValue) *lua.LTable {
	t := lval.NewTable(len(items), 0)
	for _, item := range items {
		lval.Append(t, convert(item))
	}
	return t
}

func textOf[T string | []byte](text T) lua.LValue { return lua.LString(text) }

// fields become a table.
type fields map[string]lua.LValue

func (f fields) table() lua.LValue {
	t := lval.NewTable(0, len(f))
	for name, value := range f {
		lval.SetString(t, name, value)
	}
	return t
}

// A record is a table whose fields are read by type. One that is missing has the zero value.
type record struct {
	L     *lua.LState
	table *lua.LTable
}

func checkRecord(L *lua.LState, n int) record { return record{L, lval.CheckTable(L, n)} }

func (r record) has(name string) bool { return lval.Truthy(lval.GetString(r.table, name)) }

func (r record) text(name string) string {
	text, ok := lval.AsString(lval.GetString(r.table, name))
	if !ok && r.has(name) {
		lval.Errorf(r.L, "expect a string as %q", name)
	}
	return text
}

func (r record) bytes(name string) []byte {
	if !r.has(name) {
		return nil
	}
	return []byte(r.text(name))
}

func (r record) integer(name string) int {
	n, ok := lval.ToNumber(lval.GetString(r.table, name))
	if !ok && r.has(name) {
		lval.Errorf(r.L, "expect a number as %q", name)
	}
	return int(n)
}

func (r record) records(name string) (list []record) {
	t, _ := lval.GetString(r.table, name).(*lua.LTable)
	for i := 1; t != nil && i <= lval.Len(t); i++ {
		element, ok := lval.GetInt(t, i).(*lua.LTable)
		if !ok {
			lval.Errorf(r.L, "expect an array of tables as %q", name)
		}
		list = append(list, record{r.L, element})
	}
	return list
}

// Big numbers are hexadecimal text in Lua.
func hexOf(n *big.Int) lua.LValue {
	if n == nil {
		return lua.LNil
	}
	return lua.LString(bignum.Format(n, 16))
}

func parseHex(L *lua.LState, digits string) *big.Int {
	n, err := bignum.Parse(digits, 16)
	if err != nil {
		lval.Error(L, err.Error())
	}
	return n
}
