package textfilter

import "testing"

// The results are those of nginx with set-misc 0.33.
func TestFilters(t *testing.T) {
	t.Parallel()
	const refused = "refused"
	for _, c := range [][3]string{
		{"set_escape_uri", "a b$,/@|{\x80", "a%20b$,%2F@|%7B%80"},
		{"set_unescape_uri", "a+b%41", "a bA"},
		{"set_quote_sql_str", "it's $1\n", `'it\'s \$1\n'`},
		{"set_quote_pgsql_str", "a\x80", `E'a\\200'`},
		{"set_quote_json_str", "\"/\v", `"\"/\u000b"`},
		{"set_quote_json_str", "", "null"},
		{"set_encode_base32", "abc", "c5h66==="},
		{"set_decode_base32", "c4======", "a"},
		{"set_encode_base64url", "YQ", "WVE"},
		{"set_decode_base64", "c4======", "s"},
		{"set_decode_base64", "YQ\n", refused},
		{"set_decode_hex", "6162", "ab"},
		{"set_decode_hex", "abc", refused},
		{"set_md5", "abc", "900150983cd24fb0d6963f7d28e17f72"},
		{"set_sha1", "abc", "a9993e364706816aba3e25717850c26c9cd0d89d"},
	} {
		got, ok := All()[c[0]](c[1])
		if !ok {
			got = refused
		}
		if got != c[2] {
			t.Errorf("%s(%q) = %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
