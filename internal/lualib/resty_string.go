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
	return newClass(L, restyStringVersion,
		method{"to_hex", func(L *lua.LState) int {
			return returns(L, lua.LString(hex.EncodeToString([]byte(lval.CheckString(L, 1)))))
		}},
		method{"atoi", func(L *lua.LState) int {
			n, ok := httphead.ParseLength(lval.CheckString(L, 1))
			if !ok {
				n = -1
			}
			return returns(L, lval.Number(float64(n)))
		}},
	)
}

// openRandom's bytes are always strong, whatever its second argument asks for.
func openRandom(L *lua.LState) lua.LValue {
	return newClass(L, restyStringVersion, method{"bytes", func(L *lua.LState) int {
		n := lval.CheckInt(L, 1)
		if n < 0 || n > lval.MaxStringLength {
			return lval.ArgError(L, 1, "size out of range")
		}
		b := make([]byte, n)
		_, _ = rand.Read(b) // documented never to fail
		return returns(L, lua.LString(b))
	}})
}

// openSHA is the empty module that the original digests share their C types through.
func openSHA(L *lua.LState) lua.LValue { return newClass(L, restyStringVersion) }

// digest is a hash in progress.
type digest struct{ hash.Hash }

// CloneForWorker lets each worker continue a hash that init_by_lua began.
func (d digest) CloneForWorker(func(lua.LValue) lua.LValue) any {
	clone, err := d.Hash.(hash.Cloner).Clone()
	if err != nil {
		panic(err) // the standard library's hashes always clone
	}
	return digest{clone}
}

// openDigest makes resty.md5 and the resty.sha* modules.
func openDigest(newHash func() hash.Hash) func(*lua.LState) lua.LValue {
	return func(L *lua.LState) lua.LValue {
		return newClass(L, restyStringVersion,
			method{"new", func(L *lua.LState) int { return returnObject(L, digest{newHash()}) }},
			method{"update", func(L *lua.LState) int {
				d, s := self[digest](L), lval.CheckString(L, 2)
				n := min(max(lval.OptInt(L, 3, len(s)), 0), len(s))
				_, _ = d.Write([]byte(s[:n])) // a hash never fails
				return returns(L, lua.LTrue)
			}},
			method{"final", func(L *lua.LState) int { return returns(L, lua.LString(self[digest](L).Sum(nil))) }},
			method{"reset", func(L *lua.LState) int {
				self[digest](L).Reset()
				return returns(L, lua.LTrue)
			}},
		)
	}
}
