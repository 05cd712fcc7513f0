package tests

import (
	"path/filepath"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestCryptographyLibraries(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(harness.Root(t), "tests", "testdata", "libraries")
	if result := harness.Run(t, "run", "-I", dir, filepath.Join(dir, "resty_openssl.lua")); result.Code != 0 {
		t.Errorf("%+v", result)
	}
}

func TestInstalledCopiesOfCryptographyLibrariesArePassedOver(t *testing.T) {
	t.Parallel()
	const names = "resty.openssl resty.openssl.pkey resty.openssl.x509 resty.hmac resty.rsa resty.evp openssl.hmac"
	g := harness.New(t)
	for name := range strings.FieldsSeq(names) {
		g.Write("lualib/"+strings.ReplaceAll(name, ".", "/")+".lua", `error("the installed copy ran")`)
	}
	g.Start(harness.Server(`location / { content_by_lua_block {
		for name in ("`+names+`"):gmatch("%S+") do require(name) end
		ngx.print("ours")
	} }`, `lua_package_path "{{prefix}}/lualib/?.lua;;";`))
	g.Get("/").Expect(200, "ours")
}

func TestEachWorkerGoesOnWithItsOwnDigestCipherAndStore(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("ca.pem", harness.NewCert(t, "ca").CertPEM)
	g.Start("worker_processes 2;" + harness.HTTP(`
		init_by_lua_block {
			openssl = require "resty.openssl"
			openssl.load_modules()
			digest, cipher, store = openssl.digest.new("md5"), openssl.cipher.new("aes-128-ctr"), openssl.store.new()
			key = ("k"):rep(16)
			digest:update("a")
			cipher:init(key, key, { is_encrypt = true })
			head = cipher:update(key)
		}
		init_worker_by_lua_block {
			local ca = openssl.x509.new(io.open("{{prefix}}/ca.pem"):read("*a"))
			local before = store:verify(ca)
			store:add(ca)
			local sealed = head .. cipher:final(key)
			ngx.log(ngx.ERR, ngx.worker.id(), " sees ", digest:final("b") == ngx.md5_bin("ab"), " ",
				cipher:decrypt(key, key, sealed) == key .. key, " ", before, " ", (store:verify(ca)))
		}`))
	g.WaitLog(`0 sees true true nil true`)
	g.WaitLog(`1 sees true true nil true`)
}
