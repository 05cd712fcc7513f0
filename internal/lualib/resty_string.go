package lualib

import (
	"crypto/rand"
	"encoding/hex"
	"hash"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/http/httphead"
	"gateway/internal/luart/lval"
)

// restyStringVersion is the release of lua-resty-string whose interface these modules follow.
const restyStringVersion = "0.16"

func openString(L *lua.LState) lua.LValue {
	return lval.Functions{
		"to_hex": func(L *lua.LState) int {
			return lval.Return(L, lua.LString(hex.EncodeToString([]byte(lval.CheckString(L, 1)))))
		},
		"atoi": func(L *lua.LState) int {
			n, ok := httphead.ParseLength(lval.CheckString(L, 1))
			if !ok {
				n = -1
			}
			return lval.Return(L, lval.Number(float64(n)))
		},
	}.Module(L, restyStringVersion)
}

// openRandom's bytes are always strong, whatever its second argument asks for.
func openRandom(L *lua.LState) lua.LValue {
	return lval.Functions{"bytes": func(L *lua.LState) int {
		n := lval.CheckInt(L, 1)
		if n < 0 || n > lval.MaxStringLength {
			return lval.ArgError(L, 1, "size out of range")
		}
		lval.CheckRoom(n)
		b := make([]byte, n)
		_, _ = rand.Read(b) // documented never to fail
		return lval.Return(L, lua.LString(b))
	}}.Module(L, restyStringVersion)
}

// openSHA is the empty module that the original digests share their C types through.
func openSHA(L *lua.LState) lua.LValue { return lval.Functions{}.Module(L, restyStringVersion) }

// digest is a hash in progress.
type digest struct{ hash.Hash }

var digestClass = lval.NewClass("digest", digest.clone, lval.NoValues)

// clone lets each worker continue a hash that init_by_lua began.
func (d digest) clone(func(lua.LValue) lua.LValue) digest {
	clone, err := d.Hash.(hash.Cloner).Clone()
	if err != nil {
		panic(err) // the standard library's hashes always clone
	}
	return digest{clone}
}

// openDigest makes resty.md5 and the resty.sha* modules.
func openDigest(newHash func() hash.Hash) func(*lua.LState) lua.LValue {
	return func(L *lua.LState) lua.LValue {
		return lval.Functions{
			"new": func(L *lua.LState) int { return lval.Return(L, digestClass.Object(L, digest{newHash()})) },
			"update": func(L *lua.LState) int {
				d, s := digestClass.Self(L), lval.CheckString(L, 2)
				n := min(max(lval.OptInt(L, 3, len(s)), 0), len(s))
				_, _ = d.Write([]byte(s[:n])) // a hash never fails
				return lval.Return(L, lua.LTrue)
			},
			"final": func(L *lua.LState) int { return lval.Return(L, lua.LString(digestClass.Self(L).Sum(nil))) },
			"reset": func(L *lua.LState) int {
				digestClass.Self(L).Reset()
				return lval.Return(L, lua.LTrue)
			},
		}.Module(L, restyStringVersion)
	}
}
