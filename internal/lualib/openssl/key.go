package openssl

import (
	"crypto"
	"errors"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/openssl/pkey"
	"gateway/internal/luart/lval"
)

var (
	keyClass = lval.NewClass[*pkey.Key]("openssl key", lval.Shared, lval.NoValues)
	// signerClass reads what ngx.ssl.parse_pem_priv_key returns.
	signerClass = lval.NewClass[crypto.Signer]("private key", lval.Shared, lval.NoValues)
)

func checkKey(L *lua.LState, n int) *pkey.Key { return keyClass.Check(L, n) }

func checkSpec(L *lua.LState) pkey.Spec {
	r := checkRecord(L, 1)
	return pkey.Spec{Type: r.text("type"), Group: r.text("group"), Bits: r.integer("bits"), Exponent: r.integer("exponent"), Domain: r.bytes("domain")}
}

// makingKey binds a function that returns a key.
func makingKey(call func(L *lua.LState) (*pkey.Key, error)) lua.LGFunction {
	return func(L *lua.LState) int {
		k, err := call(L)
		return lval.ReturnOr(L, keyClass.New(k, keyClass.Metatable(L, keyMethods)), err)
	}
}

// makingText binds a function that returns bytes.
func makingText(call func(L *lua.LState) ([]byte, error)) lua.LGFunction {
	return func(L *lua.LState) int {
		b, err := call(L)
		return lval.ReturnOr(L, textOf(b), err)
	}
}

func keyFunctions() lval.Functions {
	return lval.Functions{
		"generate": makingKey(func(L *lua.LState) (*pkey.Key, error) { return pkey.Generate(checkSpec(L)) }),
		"domain":   makingText(func(L *lua.LState) ([]byte, error) { return pkey.Domain(checkSpec(L)) }),
		"compose": makingKey(func(L *lua.LState) (*pkey.Key, error) {
			r, p := checkRecord(L, 3), pkey.Parameters{}
			for name := range lval.All(r.table) {
				p[name.String()] = r.bytes(name.String())
			}
			return pkey.Compose(lval.CheckString(L, 1), lval.OptString(L, 2, ""), p)
		}),
		"parse_key": makingKey(func(L *lua.LState) (*pkey.Key, error) {
			from := pkey.Source{Format: lval.CheckString(L, 2), Part: lval.CheckString(L, 3)}
			if lval.Truthy(L.Get(4)) {
				from.Passwords = []string{lval.CheckString(L, 4)}
			}
			return pkey.Parse(checkBytes(L, 1), from)
		}),
		"parsed_key": makingKey(func(L *lua.LState) (*pkey.Key, error) {
			if k, ok := keyClass.Of(L.Get(1)); ok {
				return k, nil
			}
			if signer, ok := signerClass.Of(L.Get(1)); ok {
				return pkey.FromStandard(signer)
			}
			return nil, errors.New("expect a EVP_PKEY* cdata at #1")
		}),
	}
}

// checkOptions reads a table of "padding", "hashed" and whatever Options.Set takes.
func checkOptions(L *lua.LState, n int) (pkey.Options, error) {
	r := checkRecord(L, n)
	o := pkey.Options{Padding: r.integer("padding"), Hashed: r.has("hashed")}
	for key := range lval.All(r.table) {
		if name := key.String(); name != "padding" && name != "hashed" && r.has(name) {
			if err := o.Set(name, r.text(name)); err != nil {
				return o, err
			}
		}
	}
	return o, nil
}

// operation binds a method that takes data and options.
func operation(call func(*pkey.Key, []byte, pkey.Options) ([]byte, error)) lua.LGFunction {
	return makingText(func(L *lua.LState) ([]byte, error) {
		o, err := checkOptions(L, 3)
		if err != nil {
			return nil, err
		}
		return call(checkKey(L, 1), checkBytes(L, 2), o)
	})
}

func keyMethods() lval.Functions {
	return lval.Functions{
		"type": func(L *lua.LState) int {
			return lval.Return(L, textOf(checkKey(L, 1).Type), textOf(checkKey(L, 1).Curve))
		},
		"bits":       func(L *lua.LState) int { return lval.Return(L, lval.Int(checkKey(L, 1).Bits)) },
		"size":       func(L *lua.LState) int { return lval.Return(L, lval.Int(checkKey(L, 1).Size)) },
		"is_private": func(L *lua.LState) int { return lval.Return(L, lval.Bool(checkKey(L, 1).Private)) },
		"parameters": func(L *lua.LState) int {
			f := fields{}
			for name, value := range checkKey(L, 1).Parameters() {
				f[name] = textOf(value)
			}
			return lval.Return(L, f.table())
		},
		"marshal": makingText(func(L *lua.LState) ([]byte, error) {
			return checkKey(L, 1).Marshal(lval.Truthy(L.Get(2)), lval.CheckString(L, 3))
		}),
		"matches":       func(L *lua.LState) int { return lval.ReturnOr(L, lua.LTrue, checkKey(L, 1).Matches(checkKey(L, 2))) },
		"derive":        makingText(func(L *lua.LState) ([]byte, error) { return checkKey(L, 1).Derive(checkKey(L, 2)) }),
		"raw_signature": makingText(func(L *lua.LState) ([]byte, error) { return checkKey(L, 1).RawSignature(checkBytes(L, 2)) }),
		"der_signature": makingText(func(L *lua.LState) ([]byte, error) { return checkKey(L, 1).DERSignature(checkBytes(L, 2)) }),
		"sign":          operation((*pkey.Key).Sign),
		"encrypt":       operation((*pkey.Key).Encrypt),
		"decrypt":       operation((*pkey.Key).Decrypt),
		"recover":       operation((*pkey.Key).Recover),
		"verify": func(L *lua.LState) int {
			o, err := checkOptions(L, 4)
			if err == nil {
				err = checkKey(L, 1).Verify(checkBytes(L, 2), checkBytes(L, 3), o)
			}
			return lval.ReturnOr(L, lua.LTrue, err)
		},
	}
}
