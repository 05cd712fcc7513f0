package openssl

import (
	"math/big"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/openssl/bignum"
	"gateway/internal/luart/lval"
)

func checkNumber(L *lua.LState, n int) *big.Int { return parseHex(L, lval.CheckString(L, n)) }

func numberFunctions() lval.Functions {
	return lval.Functions{
		"number": func(L *lua.LState) int {
			n, err := bignum.Parse(lval.CheckString(L, 1), lval.CheckInt(L, 2))
			if err != nil {
				return lval.Fail(L, err.Error())
			}
			return lval.Return(L, textOf(bignum.Format(n, lval.CheckInt(L, 3))))
		},
		"compute": func(L *lua.LState) int {
			var modulus *big.Int
			if lval.Truthy(L.Get(4)) {
				modulus = checkNumber(L, 4)
			}
			n, err := bignum.Compute(lval.CheckString(L, 1), checkNumber(L, 2), checkNumber(L, 3), modulus)
			return lval.ReturnOr(L, hexOf(n), err)
		},
		"prime": func(L *lua.LState) int {
			n, err := bignum.Prime(lval.CheckInt(L, 1), lval.Truthy(L.Get(2)))
			return lval.ReturnOr(L, hexOf(n), err)
		},
		"is_prime": func(L *lua.LState) int { return lval.Return(L, lval.Bool(bignum.IsPrime(checkNumber(L, 1)))) },
	}
}
