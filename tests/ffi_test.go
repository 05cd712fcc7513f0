package tests

import (
	"testing"

	"gateway/tests/harness"
)

func TestEachWorkerHasItsOwnCopyOfCMemory(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "worker_processes 2;"+harness.HTTP(`
		init_by_lua_block {
			ffi = require "ffi"
			ffi.cdef "struct late; typedef struct { int *at; } holder; size_t strlen(const char *);"
			counts, strlen, big = ffi.new("int[2]", 10), ffi.C.strlen, 1LL
			second, held = counts + 1, ffi.metatype("holder", { __index = { seen = counts } })(counts)
		}
		init_worker_by_lua_block {
			ffi.cdef "struct late { int n; };"
			second[0] = second[0] + 1
			held.at[1] = held.at[1] + 1
			ngx.log(ngx.ERR, ngx.worker.id(), " sees ", counts[1], " ", held.seen[1], " ", ffi.sizeof "struct late", " ",
				tostring(strlen "ab" + big), " ", ffi.C.strlen == strlen)
		}`))
	g.WaitLog(`0 sees 12 12 4 3ULL true`)
	g.WaitLog(`1 sees 12 12 4 3ULL true`)
}

func TestParsedCertificatesAndKeysPassThroughTheFFI(t *testing.T) {
	t.Parallel()
	g, cert := harness.New(t), harness.NewCert(t, "client")
	g.Write("cert.pem", cert.CertPEM)
	g.Write("key.pem", cert.KeyPEM)
	g.Start(harness.Server(`location / { content_by_lua_block {
		local ffi, ssl = require "ffi", require "ngx.ssl"
		local chain = ssl.parse_pem_cert(io.open("{{prefix}}/cert.pem"):read("*a"))
		local parsed = ssl.parse_pem_priv_key(io.open("{{prefix}}/key.pem"):read("*a"))
		local first = require("resty.openssl.x509.chain").dup(ffi.cast("OPENSSL_STACK*", chain))[1]
		local key = require("resty.openssl.pkey").new(ffi.cast("EVP_PKEY *", parsed))
		ffi.gc(key.ctx, nil)
		ngx.print(type(chain), " ", type(parsed), " ", chain ~= nil, " ", (first:check_private_key(key)))
	} }`))
	g.Get("/").Expect(200, "cdata cdata true true")
}
