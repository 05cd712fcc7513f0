package openssl

import (
	"crypto/rand"
	"crypto/subtle"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/openssl/evp"
	"gateway/internal/luart/lval"
)

var (
	sumClass    = lval.NewClass("openssl digest", func(s *evp.Sum, _ func(lua.LValue) lua.LValue) *evp.Sum { return s.Clone() }, lval.NoValues)
	streamClass = lval.NewClass("openssl cipher", func(s *evp.Stream, _ func(lua.LValue) lua.LValue) *evp.Stream { return s.Clone() }, lval.NoValues)
)

func symmetricFunctions() lval.Functions {
	return lval.Functions{
		"random": random,
		"equal": func(L *lua.LState) int {
			return lval.Return(L, lval.Bool(subtle.ConstantTimeCompare(checkBytes(L, 1), checkBytes(L, 2)) == 1))
		},
		"algorithms": func(L *lua.LState) int {
			names := []func() []string{evp.CipherNames, evp.DigestNames, evp.MACNames, evp.KDFNames}
			return lval.Return(L, listOf(names[lval.CheckOption(L, 1, "", "cipher", "digest", "mac", "kdf")](), textOf))
		},
		"digest": func(L *lua.LState) int {
			d, err := evp.FindDigest(lval.CheckString(L, 1))
			if err != nil {
				return lval.Fail(L, err.Error())
			}
			return lval.Return(L, sumClass.New(d.Start(), sumClass.Metatable(L, sumMethods)), textOf(d.Name))
		},
		"mac": func(L *lua.LState) int {
			s, err := evp.NewMAC(lval.CheckString(L, 1), checkBytes(L, 2), lval.OptString(L, 3, ""), lval.OptString(L, 4, ""))
			return lval.ReturnOr(L, sumClass.New(s, sumClass.Metatable(L, sumMethods)), err)
		},
		"derive": func(L *lua.LState) int {
			r := checkRecord(L, 3)
			key, err := evp.Derivation{
				Kind: lval.CheckString(L, 1), Digest: r.text("digest"), Secret: r.text("secret"), Salt: r.text("salt"),
				Info: r.text("info"), Iterations: r.integer("iter"), Mode: r.integer("mode"),
				N: r.integer("n"), R: r.integer("r"), P: r.integer("p"), MaxMemory: r.integer("maxmem_bytes"),
			}.Derive(lval.CheckInt(L, 2))
			return lval.ReturnOr(L, textOf(key), err)
		},
		"cipher_sizes": withCipher(func(L *lua.LState, c *evp.Cipher) int {
			return lval.Return(L, lval.Int(c.KeySize), lval.Int(c.IVSize), lval.Int(c.BlockSize))
		}),
		"cipher": withCipher(func(L *lua.LState, c *evp.Cipher) int {
			s, err := c.Start(checkBytes(L, 2), checkBytes(L, 3), lval.Truthy(L.Get(4)))
			return lval.ReturnOr(L, streamClass.New(s, streamClass.Metatable(L, streamMethods)), err)
		}),
		"cipher_key": withCipher(cipherKey),
	}
}

func random(L *lua.LState) int {
	n := lval.CheckInt(L, 1)
	if n < 0 || n > evp.MaxDerived {
		return lval.Fail(L, "length out of range")
	}
	b := make([]byte, n)
	_, _ = rand.Read(b) // documented never to fail
	return lval.Return(L, textOf(b))
}

func withCipher(call func(*lua.LState, *evp.Cipher) int) lua.LGFunction {
	return func(L *lua.LState) int {
		c, err := evp.FindCipher(lval.CheckString(L, 1))
		if err != nil {
			return lval.Fail(L, err.Error())
		}
		return call(L, c)
	}
}

func cipherKey(L *lua.LState, c *evp.Cipher) int {
	d, err := evp.FindDigest(lval.CheckString(L, 2))
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	var salt []byte
	if lval.Truthy(L.Get(4)) {
		salt = checkBytes(L, 4)
	}
	key, iv := c.DeriveKey(d, checkBytes(L, 3), salt, lval.CheckInt(L, 5))
	return lval.Return(L, textOf(key), textOf(iv))
}

// checkPart returns argument n, if there is room to add it to what is kept of a message.
func checkPart(L *lua.LState, n int, message lval.Sized) []byte {
	lval.CheckRoom(message.Size() + len(lval.CheckString(L, n)))
	return checkBytes(L, n)
}

func sumMethods() lval.Functions {
	return lval.Functions{
		"update": func(L *lua.LState) int {
			for n := 2; n <= L.GetTop() && !lval.IsNil(L.Get(n)); n++ {
				s := sumClass.Check(L, 1)
				s.Update(checkPart(L, n, s))
			}
			return lval.Return(L, lua.LTrue)
		},
		"final": func(L *lua.LState) int {
			s := sumClass.Check(L, 1)
			s.Update([]byte(lval.OptString(L, 2, "")))
			return lval.Return(L, textOf(s.Final()))
		},
		"reset": func(L *lua.LState) int {
			sumClass.Check(L, 1).Reset()
			return lval.Return(L, lua.LTrue)
		},
	}
}

func streamMethods() lval.Functions {
	return lval.Functions{
		"update": func(L *lua.LState) int {
			s := streamClass.Check(L, 1)
			out, err := s.Update(checkPart(L, 2, s))
			return lval.ReturnOr(L, textOf(out), err)
		},
		"final": func(L *lua.LState) int {
			out, err := streamClass.Check(L, 1).Final()
			return lval.ReturnOr(L, textOf(out), err)
		},
		"tag": func(L *lua.LState) int {
			tag, err := streamClass.Check(L, 1).Tag(lval.CheckInt(L, 2))
			return lval.ReturnOr(L, textOf(tag), err)
		},
		"set_tag": func(L *lua.LState) int {
			return lval.ReturnOr(L, lua.LTrue, streamClass.Check(L, 1).SetTag(checkBytes(L, 2)))
		},
		"add_data": func(L *lua.LState) int {
			s := streamClass.Check(L, 1)
			return lval.ReturnOr(L, lua.LTrue, s.AddData(checkPart(L, 2, s)))
		},
		"set_padding": func(L *lua.LState) int {
			streamClass.Check(L, 1).Padding = lval.Truthy(L.Get(2))
			return lval.Return(L, lua.LTrue)
		},
	}
}
