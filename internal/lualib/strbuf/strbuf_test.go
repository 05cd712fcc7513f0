package strbuf

import (
	"testing"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// FuzzDecode holds that bad data is a Lua error, and that good data settles on one encoding.
func FuzzDecode(f *testing.F) {
	f.Add("\x0d\x02\x01\x01\x21k\x08")
	f.Add("\x0b\xff\xff\xff\xff\xff\x01")
	f.Add("\x09\x01\x00\x02")
	L := lua.NewState(lua.Options{SkipOpenLibs: true})
	f.Fuzz(func(t *testing.T, data string) {
		L.SetTop(0)
		L.Push(L.NewFunction(decodeString))
		L.Push(lua.LString(data))
		if _, ok := lval.Try(L, 1, 1, nil); !ok {
			return
		}
		encode := L.NewFunction(encodeString)
		once := lval.Call1(L, encode, L.Get(1))
		if twice := lval.Call1(L, encode, lval.Call1(L, L.NewFunction(decodeString), once)); twice != once {
			t.Errorf("%q became %q", once, twice)
		}
	})
}
