// Package textfilter holds the encodings of OpenResty's set-misc module that take
// one string, for its directives and for ndk.set_var. It knows nothing of requests
// or Lua.
package textfilter

import (
	"crypto/md5"
	"crypto/sha1"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"gateway/internal/http/uri"
)

// Filter converts a string. It reports false for input that it cannot decode.
type Filter = func(string) (string, bool)

var base32Hex = base32.NewEncoding("0123456789abcdefghijklmnopqrstuv")

// All returns the filters by the name of their directive.
func All() map[string]Filter {
	return map[string]Filter{
		"set_escape_uri":       total(func(s string) string { return uri.Escape(s, uri.SetMisc) }),
		"set_unescape_uri":     total(func(s string) string { return uri.Unescape(s, true) }),
		"set_quote_sql_str":    total(quoteMySQL),
		"set_quote_pgsql_str":  total(quotePostgres),
		"set_quote_json_str":   total(quoteJSON),
		"set_encode_base32":    encoder(base32Hex.EncodeToString),
		"set_encode_base64":    encoder(base64.StdEncoding.EncodeToString),
		"set_encode_base64url": encoder(base64.RawURLEncoding.EncodeToString),
		"set_encode_hex":       encoder(hex.EncodeToString),
		"set_md5":              encoder(func(b []byte) string { sum := md5.Sum(b); return hex.EncodeToString(sum[:]) }),
		"set_sha1":             encoder(func(b []byte) string { sum := sha1.Sum(b); return hex.EncodeToString(sum[:]) }),
		"set_decode_base32":    total(decodeBase32),
		"set_decode_base64":    func(s string) (string, bool) { return DecodeBase64(base64.RawStdEncoding, s) },
		"set_decode_base64url": func(s string) (string, bool) { return DecodeBase64(base64.RawURLEncoding, s) },
		"set_decode_hex": func(s string) (string, bool) {
			b, err := hex.DecodeString(s)
			return string(b), err == nil
		},
	}
}

func total(f func(string) string) Filter {
	return func(s string) (string, bool) { return f(s), true }
}

func encoder(f func([]byte) string) Filter {
	return func(s string) (string, bool) { return f([]byte(s)), true }
}

// DecodeBase64 stops at the first "=" like nginx, and unlike Go it does not skip
// line breaks. The encoding must be one without padding.
func DecodeBase64(unpadded *base64.Encoding, s string) (string, bool) {
	s, _, _ = strings.Cut(s, "=")
	decoded, err := unpadded.DecodeString(s)
	return string(decoded), err == nil && !strings.ContainsAny(s, "\r\n")
}

// decodeBase32 gives the empty string for bad input, as set-misc does.
func decodeBase32(s string) string {
	decoded, err := base32Hex.WithPadding(base32.NoPadding).DecodeString(strings.TrimRight(s, "="))
	if err != nil {
		return ""
	}
	return string(decoded)
}

var sqlEscapes = strings.NewReplacer(
	"\x00", `\0`, "\b", `\b`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "\x1a", `\Z`, `\`, `\\`, `'`, `\'`, `"`, `\"`)

// QuoteSQL makes a MySQL string literal, as ngx.quote_sql_str does.
func QuoteSQL(s string) string { return "'" + sqlEscapes.Replace(s) + "'" }

func quoteMySQL(s string) string { return strings.ReplaceAll(QuoteSQL(s), "$", `\$`) }

// quotePostgres spells out the bytes above 127 if the text is not UTF-8.
func quotePostgres(s string) string {
	if s == "" {
		return "''"
	}
	quoted := "E" + quoteMySQL(s)
	if utf8.ValidString(s) {
		return quoted
	}
	var out []byte
	for _, c := range []byte(quoted) {
		if c < utf8.RuneSelf {
			out = append(out, c)
		} else {
			out = fmt.Appendf(out, `\\%03o`, c)
		}
	}
	return string(out)
}

func quoteJSON(s string) string {
	if s == "" {
		return "null"
	}
	out := []byte{'"'}
	for _, c := range []byte(s) {
		if i := strings.IndexByte("\"\\\b\t\n\f\r", c); i >= 0 {
			out = append(out, '\\', `"\btnfr`[i])
		} else if c < ' ' {
			out = fmt.Appendf(out, `\u%04x`, c)
		} else {
			out = append(out, c)
		}
	}
	return string(append(out, '"'))
}
