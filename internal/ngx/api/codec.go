package ngxapi

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"encoding/base64"
	"encoding/hex"
	"hash/crc32"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/http/textfilter"
	"gateway/internal/http/uri"
	"gateway/internal/luart/lval"
)

func codecRows() []Row {
	return []Row{
		{Name: "ngx.escape_uri", Fn: escapeURI},
		{Name: "ngx.unescape_uri", Fn: transform(func(s string) string { return uri.Unescape(s, true) })},
		{Name: "ngx.encode_args", Fn: encodeArgsBinding},
		{Name: "ngx.decode_args", Fn: decodeArgsBinding},
		{Name: "ngx.quote_sql_str", Fn: quoteSQL},

		{Name: "ngx.md5", Fn: transform(func(s string) string {
			sum := md5.Sum([]byte(s))
			return string(hex.AppendEncode(make([]byte, 0, 2*md5.Size), sum[:]))
		})},
		{Name: "ngx.md5_bin", Fn: transform(func(s string) string { sum := md5.Sum([]byte(s)); return string(sum[:]) })},
		{Name: "ngx.sha1_bin", Fn: transform(func(s string) string { sum := sha1.Sum([]byte(s)); return string(sum[:]) })},
		{Name: "ngx.hmac_sha1", Fn: hmacSHA1},
		{Name: "ngx.crc32_short", Fn: checksum},
		{Name: "ngx.crc32_long", Fn: checksum},

		{Name: "ngx.encode_base64", Fn: encodeBase64},
		{Name: "ngx.decode_base64", Fn: func(L *lua.LState) int {
			return lval.Return(L, decodeBase64(base64.RawStdEncoding, onlyString(L)))
		}},
		{Name: "ngx.decode_base64mime", Fn: decodeBase64MIME, Hidden: true},
		{Module: "ngx.base64", Name: "encode_base64url", Fn: base64URL(func(s string) lua.LValue {
			return lua.LString(base64.RawURLEncoding.EncodeToString([]byte(s)))
		})},
		{Module: "ngx.base64", Name: "decode_base64url", Fn: base64URL(func(s string) lua.LValue {
			return decodeBase64(base64.RawURLEncoding, s)
		})},
	}
}

// anyAsString reads argument 1 as lua-resty-core does: nil and false are empty,
// and anything else goes through tostring.
func anyAsString(L *lua.LState) string {
	if v := L.Get(1); lval.Truthy(v) {
		return lval.ToString(L, v)
	}
	return ""
}

// onlyString reads argument 1, for which a number will not do.
func onlyString(L *lua.LState) string {
	s, ok := L.Get(1).(lua.LString)
	if !ok {
		lval.Error(L, "string argument only")
	}
	return string(s)
}

func transform(f func(string) string) lua.LGFunction {
	return func(L *lua.LState) int { return lval.Return(L, lua.LString(f(anyAsString(L)))) }
}

func escapeURI(L *lua.LState) int {
	s, mode := anyAsString(L), uri.LuaComponent
	if given := L.Get(2); !lval.IsNil(given) {
		modes := [...]uri.Mode{
			uri.LuaPath, uri.LuaArgs, uri.LuaComponent, uri.LuaHTML, uri.LuaRefresh, uri.Memcached, uri.MailAuth,
		}
		n, ok := given.(lua.LNumber)
		if !ok {
			return lval.Error(L, `"type" is not a number`)
		}
		if !(n >= 0 && n <= lua.LNumber(len(modes)-1)) {
			return lval.Errorf(L, `"type" %s out of range`, lval.RawString(n))
		}
		mode = modes[int(n)]
	}
	escaped := uri.Escape(s, mode)
	if same := L.Get(1); len(escaped) == len(s) && same.Type() == lua.LTString {
		return lval.Return(L, same)
	}
	return lval.Return(L, lua.LString(escaped))
}

func quoteSQL(L *lua.LState) int {
	lval.CheckCount(L, 1, 1, "expecting one argument")
	return lval.Return(L, lua.LString(textfilter.QuoteSQL(lval.CheckString(L, 1))))
}

func hmacSHA1(L *lua.LState) int {
	lval.CheckCount(L, 2, 2, "expecting 2 arguments, but got %d")
	mac := hmac.New(sha1.New, []byte(lval.CheckString(L, 1)))
	_, _ = mac.Write([]byte(lval.CheckString(L, 2))) // a hash never fails
	return lval.Return(L, lua.LString(mac.Sum(nil)))
}

func checksum(L *lua.LState) int {
	return lval.Return(L, lua.LNumber(crc32.ChecksumIEEE([]byte(anyAsString(L)))))
}

func encodeBase64(L *lua.LState) int {
	encoding := base64.StdEncoding
	if noPadding := L.Get(2); noPadding == lua.LTrue {
		encoding = base64.RawStdEncoding
	} else if lval.Truthy(noPadding) {
		return lval.Error(L, "bad no_padding: boolean expected, got "+lval.TypeName(noPadding))
	}
	return lval.Return(L, lua.LString(encoding.EncodeToString([]byte(anyAsString(L)))))
}

// decodeBase64 returns nil for bad input.
func decodeBase64(unpadded *base64.Encoding, s string) lua.LValue {
	if decoded, ok := textfilter.DecodeBase64(unpadded, s); ok {
		return lua.LString(decoded)
	}
	return lua.LNil
}

func decodeBase64MIME(L *lua.LState) int {
	return lval.Return(L, decodeBase64(base64.RawStdEncoding, strings.Map(func(r rune) rune {
		if 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' || r == '+' || r == '/' {
			return r
		}
		return -1
	}, onlyString(L))))
}

func base64URL(convert func(string) lua.LValue) lua.LGFunction {
	return func(L *lua.LState) int {
		s, ok := L.Get(1).(lua.LString)
		if !ok {
			return lval.Fail(L, "must provide a string")
		}
		if result := convert(string(s)); !lval.IsNil(result) {
			return lval.Return(L, result)
		}
		return lval.Fail(L, "invalid input")
	}
}
