// Package lualib lists the require() modules that need no request or
// configuration. Those that do are rows of ngxapi.
package lualib

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/lualib/chash"
	"gateway/internal/lualib/cjson"
	"gateway/internal/lualib/dnscodec"
	"gateway/internal/lualib/ffi"
	"gateway/internal/lualib/lfs"
	"gateway/internal/lualib/lpeg"
	"gateway/internal/lualib/luasocket"
	"gateway/internal/lualib/openssl"
	"gateway/internal/lualib/strbuf"
	"gateway/internal/lualib/websocket"
	"gateway/internal/lualib/yaml"
	"gateway/internal/lualib/zlib"
	"gateway/internal/luart"
)

// Modules returns the modules whose originals need the FFI or C. Unless it is Last, each is
// found before any file. One without Open is a file in lua/lib.
func Modules() []luart.Module {
	modules := []luart.Module{
		{Name: "cjson", Open: cjson.Open},
		{Name: "cjson.safe", Open: cjson.OpenSafe},
		{Name: "ffi", Open: ffi.Open},
		{Name: "ffi-zlib", Open: zlib.OpenFFI},
		{Name: "lfs", Open: lfs.Open, Last: true},
		{Name: "lpeg", Open: lpeg.Open, Last: true},
		{Name: "mime.core", Last: true},
		{Name: "re", Last: true},
		{Name: "resty.aes", Open: openAES},
		{Name: "resty.chash", Open: chash.Open},
		{Name: "resty.core"},
		{Name: "resty.core.base"},
		{Name: "resty.core.utils", Open: openCoreUtils},
		{Name: "resty.dns.codec", Open: dnscodec.Open},
		{Name: "resty.limit.req"},
		{Name: "resty.lock"},
		{Name: "resty.lrucache", Open: openLRUCache(false)},
		{Name: "resty.lrucache.pureffi", Open: openLRUCache(true)},
		{Name: "resty.md5", Open: openDigest(md5.New)},
		{Name: "resty.radixtree"},
		{Name: "resty.random", Open: openRandom},
		{Name: "resty.sha", Open: openSHA},
		{Name: "resty.sha1", Open: openDigest(sha1.New)},
		{Name: "resty.sha224", Open: openDigest(sha256.New224)},
		{Name: "resty.sha256", Open: openDigest(sha256.New)},
		{Name: "resty.sha384", Open: openDigest(sha512.New384)},
		{Name: "resty.sha512", Open: openDigest(sha512.New)},
		{Name: "resty.string", Open: openString},
		{Name: "resty.websocket.client"},
		{Name: "resty.websocket.protocol", Open: websocket.Open},
		{Name: "resty.websocket.server"},
		{Name: "socket.core", Open: luasocket.Open, Last: true},
		{Name: "string.buffer", Open: strbuf.Open},
		{Name: "yaml", Open: yaml.Open, Last: true},
		{Name: "zlib", Last: true},
		{Name: "zlib.core", Open: zlib.Open},
	}
	// Each of these installs a part of the ngx API in OpenResty. Here that is built in.
	for _, part := range strings.Fields(
		"base64 coroutine ctx exit hash misc ndk param phase regex request response shdict socket uri var worker") {
		modules = append(modules, luart.Module{Name: "resty.core." + part, Open: func(L *lua.LState) lua.LValue {
			return newCoreModule(L, nil)
		}})
	}
	return append(modules, openssl.Modules()...)
}
