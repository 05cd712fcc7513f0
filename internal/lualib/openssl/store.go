package openssl

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/openssl/certs"
	"gateway/internal/luart/lval"
)

var storeClass = lval.NewClass("openssl store", func(s *certs.Store, _ func(lua.LValue) lua.LValue) *certs.Store { return new(*s) }, lval.NoValues)

func storeMethods() lval.Functions {
	withText := func(call func(*certs.Store, string) error) lua.LGFunction {
		return func(L *lua.LState) int {
			return lval.ReturnOr(L, lua.LTrue, call(storeClass.Check(L, 1), lval.CheckString(L, 2)))
		}
	}
	return lval.Functions{
		"load_file":      withText((*certs.Store).LoadFile),
		"load_directory": withText((*certs.Store).LoadDirectory),
		"set_purpose":    withText((*certs.Store).SetPurpose),
		"add": func(L *lua.LState) int {
			return lval.ReturnOr(L, lua.LTrue, storeClass.Check(L, 1).Add(checkBytes(L, 2)))
		},
		"use_default": func(L *lua.LState) int { return lval.ReturnOr(L, lua.LTrue, storeClass.Check(L, 1).UseDefault()) },
		"set_depth": func(L *lua.LState) int {
			storeClass.Check(L, 1).Depth = lval.CheckInt(L, 2)
			return lval.Return(L, lua.LTrue)
		},
		"set_flags": func(L *lua.LState) int {
			storeClass.Check(L, 1).Flags |= lval.CheckInt(L, 2)
			return lval.Return(L, lua.LTrue)
		},
		"verify": func(L *lua.LState) int {
			chain, err := storeClass.Check(L, 1).Verify(checkList(L, 2), lval.CheckString(L, 3), lval.CheckInt(L, 4))
			return lval.ReturnOr(L, listOf(chain, textOf), err)
		},
		"check_revocation": func(L *lua.LState) int {
			return lval.ReturnOr(L, lua.LTrue, storeClass.Check(L, 1).CheckRevocation(checkList(L, 2)))
		},
	}
}
