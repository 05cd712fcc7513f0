package nginxconf

import (
	"slices"
	"testing"
)

func TestClosest(t *testing.T) {
	names := slices.Values([]string{"resolver", "root", "proxy_pass", "proxy_pass_header", "content_by_lua_block"})
	for word, want := range map[string]string{
		"resolvr": "resolver", "roto": "root", "Proxy-Pass": "proxy_pass", "proxypas": "proxy_pass",
		"content_by_lua_blk": "content_by_lua_block", "rust": "", "": "", "banana": "",
	} {
		if got := Closest(word, names); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
