package lualib

import (
	"crypto/aes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"hash"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/aesmode"
	"gateway/internal/luart/lval"
)

var (
	aesClass     = lval.NewClass[*aesmode.Cipher]("resty.aes", lval.Shared, lval.NoValues)
	aesHashClass = lval.NewClass[func() hash.Hash]("aes.hash", lval.Shared, lval.NoValues)
)

func openAES(L *lua.LState) lua.LValue {
	module := lval.Functions{
		"cipher": aesCipher, "new": aesNew, "encrypt": aesEncrypt, "decrypt": aesDecrypt,
	}.Module(L, restyStringVersion)
	hashes := lval.NewTable(0, 6)
	for name, newHash := range map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New,
		"sha384": sha512.New384, "sha512": sha512.New,
	} {
		lval.SetString(hashes, name, aesHashClass.New(newHash, lua.LNil))
	}
	lval.SetString(module, "hash", hashes)
	return module
}

func knownCipher(bits int, mode string) bool {
	return (bits == 128 || bits == 192 || bits == 256) && aesmode.Known(mode)
}

// aesCipher raises for an unknown cipher, as the original's symbol lookup does.
// A nil would be passed on to new, which would quietly take the default.
func aesCipher(L *lua.LState) int {
	bits, mode := lval.OptInt(L, 1, 128), lval.OptString(L, 2, "cbc")
	if !knownCipher(bits, mode) {
		return lval.Errorf(L, "unknown cipher 'EVP_aes_%d_%s'", bits, mode)
	}
	t := lval.NewTable(0, 2)
	lval.SetString(t, "size", lval.Int(bits))
	lval.SetString(t, "cipher", lua.LString(mode))
	return lval.Return(L, t)
}

// aesNew is aes:new(key, salt, cipher, hash, rounds, iv_len, padding).
func aesNew(L *lua.LState) int {
	for n := 3; n <= min(L.GetTop(), 7); n++ {
		if L.Get(n) == lua.LFalse {
			L.Replace(n, lua.LNil)
		}
	}
	bits, mode := 128, "cbc"
	if t := lval.OptTable(L, 4); t != nil {
		size, _ := lval.ToNumber(lval.GetString(t, "size"))
		bits = lval.ToInt(size)
		mode, _ = lval.AsString(lval.GetString(t, "cipher"))
		if !knownCipher(bits, mode) {
			return lval.ArgError(L, 4, "not a result of aes.cipher")
		}
	}
	source := derivedKey
	if L.Get(5).Type() == lua.LTTable {
		source = givenKey
	}
	key, iv, problem := source(L, bits/8, mode)
	if problem != "" {
		return lval.Fail(L, problem)
	}
	c, err := aesmode.New(mode, key, iv, L.Get(8) != lua.LFalse)
	if err != nil {
		return lval.Fail(L, "failed to set IV length")
	}
	return lval.Return(L, aesClass.Object(L, c))
}

// givenKey takes the key as it is, or through the method beside the IV.
func givenKey(L *lua.LState, size int, _ string) (key, iv []byte, problem string) {
	options, secret := L.Get(5), L.Get(2)
	ivText, ok := lval.AsString(lval.Index(L, options, lua.LString("iv")))
	if !ok {
		return nil, nil, "iv is needed"
	}
	if len(ivText) > size {
		return nil, nil, "bad iv length"
	}
	if transform := lval.Index(L, options, lua.LString("method")); lval.Truthy(transform) {
		secret = lval.Call1(L, transform, secret)
	}
	keyText, _ := lval.AsString(secret)
	if len(keyText) != size {
		return nil, nil, "bad key length"
	}
	return []byte(keyText), []byte(ivText), ""
}

// derivedKey takes the key for a password.
func derivedKey(L *lua.LState, size int, mode string) (key, iv []byte, problem string) {
	password, salt, newHash := lval.CheckString(L, 2), lval.OptString(L, 3, ""), md5.New
	if !lval.IsNil(L.Get(3)) && len(salt) != 8 {
		return nil, nil, "salt must be 8 characters or nil"
	}
	if !lval.IsNil(L.Get(5)) {
		newHash = aesHashClass.Check(L, 5)
	}
	derived, used := aes.BlockSize, aes.BlockSize
	if mode == "gcm" { // OpenSSL derives 12 bytes; the original pads them to the key's length
		derived, used = 12, lval.OptInt(L, 7, size)
	}
	if used < 1 || used > size {
		return nil, nil, "failed to set IV length"
	}
	material := aesmode.DeriveKey(newHash(), []byte(password), []byte(salt), lval.OptInt(L, 6, 1), size+derived)
	iv = make([]byte, used)
	copy(iv, material[size:])
	return material[:size], iv, ""
}

func selfCipher(L *lua.LState) *aesmode.Cipher {
	if L.Get(1).Type() != lua.LTTable {
		lval.Error(L, "bad argument #1 self: table expected, got "+lval.TypeName(L.Get(1)))
	}
	return aesClass.Self(L)
}

func aesEncrypt(L *lua.LState) int {
	c := selfCipher(L)
	sealed, tag, ok := c.Encrypt(lval.CheckString(L, 2), lval.OptString(L, 3, ""))
	switch {
	case !ok:
		return lval.Fail(L, "EVP_EncryptFinal_ex failed")
	case c.Authenticated():
		return lval.Return(L, lval.NewList([]lua.LValue{lua.LString(sealed), lua.LString(tag)}))
	}
	return lval.Return(L, lua.LString(sealed))
}

func aesDecrypt(L *lua.LState) int {
	plain, ok := selfCipher(L).Decrypt(lval.CheckString(L, 2), lval.OptString(L, 3, ""), lval.OptString(L, 4, ""))
	if !ok {
		return lval.Fail(L, "EVP_DecryptFinal_ex failed")
	}
	return lval.Return(L, lua.LString(plain))
}
