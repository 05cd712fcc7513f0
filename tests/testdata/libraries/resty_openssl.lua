local check = require "check"
local openssl = require "resty.openssl"
local hex = require("resty.string").to_hex
local is = check.is

openssl.load_modules()
local bn, pkey, x509 = openssl.bn, openssl.pkey, openssl.x509

-- Every interface to HMAC gives the same.
local mac = hex(ngx.hmac_sha1("key", "one two"))
local hmac = require "resty.hmac"
is(mac, hmac:new("key", hmac.ALGOS.SHA1):final("one two", true))
is(mac, hex(openssl.hmac.new("key"):final("one two")))
is(mac, hex(openssl.mac.new("key", "HMAC", nil, "sha1"):final("one two")))
is(mac, hex(require("openssl.hmac").new("key", "sha1"):update("one"):final(" ", "two")))
is(ngx.md5("ab"), hex(require("openssl.digest").new("md5"):update("a"):final("b")))
check.fails("invalid digest type", require("openssl.digest").new, "sha0")

local derived = hex(openssl.kdf.new("PBKDF2"):derive(9, { pass = "p", salt = "s", iter = 3 }))
is(derived, hex(openssl.kdf.new("PBKDF2"):derive(9, { pass = "p", salt = "s", iter = 3, pkcs5 = 1 })))
is(derived, hex(openssl.kdf.derive({ type = openssl.kdf.PBKDF2, outlen = 9, pass = "p", salt = "s", pbkdf2_iter = 3 })))
is(derived, hex(require("openssl.kdf").derive({ type = "PBKDF2", outlen = 9, pass = "p", salt = "s", iter = 3 })))
is("5 true", #require("openssl.rand").bytes(5), require("openssl.rand").uniform(3) < 3)

local big = bn.new(2):exp(70) + 5
is("1180591620717411303429 400000000000000005 true true", big, big:to_hex(), big:is_odd(), -big < big)
is("nil bn:to_binary failed", big:to_binary(4))

-- A message that fails its check gives no plaintext.
local gcm, secret, iv = openssl.cipher.new("aes-128-gcm"), ("k"):rep(16), ("i"):rep(12)
local sealed = gcm:encrypt(secret, iv, "text", false, "data")
local tag = gcm:get_aead_tag()
is("text", gcm:decrypt(secret, iv, sealed, false, "data", tag))
is("nil", (gcm:decrypt(secret, iv, sealed, false, "other", tag)))
is("nil", (gcm:decrypt(secret, iv, sealed, false, "data", tag:sub(1, 1))))
is("nil", (gcm:decrypt(secret, iv, sealed, false, "data")))

local function certificate(name, key, issuer, issuer_key)
    local cert, subject = x509.new(), openssl.name.new():add("CN", name)
    assert(cert:set_version(3) and cert:set_serial_number(bn.new(#name)) and cert:set_pubkey(key))
    assert(cert:set_lifetime(os.time() - 60, os.time() + 3600) and cert:set_subject_name(subject))
    assert(cert:set_issuer_name(issuer and issuer:get_subject_name() or subject))
    assert(cert:set_basic_constraints({ CA = not issuer }))
    assert(cert:set_subject_alt_name(openssl.altname.new():add("DNS", name):add("IP", "::1")))
    assert(cert:sign(issuer_key or key))
    return assert(x509.new(cert:to_PEM()))
end

local ca_key, leaf_key = pkey.new({ bits = 1024 }), pkey.new({ type = "EC", curve = "prime256v1" })
local ca = certificate("ca", ca_key)
local leaf = certificate("a.test", leaf_key, ca, ca_key)
is("CN=ca DNS=a.test/IP=::1 RSA-SHA256", leaf:get_issuer_name(), leaf:get_subject_alt_name(), leaf:get_signature_name())
is("true false", leaf:verify(ca_key), (leaf:verify(leaf_key)))

local store = openssl.store.new()
is("nil unable to get local issuer certificate", store:verify(leaf))
assert(store:add(ca))
is("2", #store:verify(leaf, nil, true))
local changed = x509.dup(leaf.ctx)
changed:set_not_after(os.time() + 7200)
is("nil certificate signature failure", store:verify(changed))
is("true nil", store:verify(leaf))

local list = openssl.crl.new()
assert(list:set_version(2) and list:set_issuer_name(ca:get_subject_name()) and list:set_next_update(os.time() + 3600))
assert(list:add_revoked(openssl.revoked.new(leaf:get_serial_number(), os.time(), 1)) and list:sign(ca_key))
assert(store:add(list))
is("06 nil certificate revoked", list[1].serial_number, store:verify(leaf))

local packed = openssl.pkcs12.encode({ key = leaf_key, cert = leaf, cacerts = { ca } }, "a")
local unpacked = openssl.pkcs12.decode(packed, "a")
is("true 1", unpacked.cert:check_private_key(unpacked.key), #unpacked.cacerts)

-- What ngx.ssl has parsed is taken too, as lua-resty-http needs for a client certificate.
local ssl = require "ngx.ssl"
local parsed_key = pkey.new(ssl.parse_pem_priv_key(leaf_key:to_PEM("private")))
is("true", openssl.chain.dup(ssl.parse_pem_cert(leaf:to_PEM()))[1]:check_private_key(parsed_key))

-- Each of resty.evp's objects keeps its own key, and takes only its own kind of signature.
local evp = require "resty.evp"
local rsa_cert, ec_cert = evp.Cert:new(ca:to_PEM()), evp.Cert:new(leaf:tostring("DER"))
local signer = evp.ECSigner:new(leaf_key:to_PEM("private"))
local signature = signer:sign("text", "SHA256")
is("true nil", evp.ECVerifier:new(ec_cert):verify("text", signer:get_raw_sig(signature), "SHA256"))
is("false Verification failed", evp.RSAVerifier:new(ec_cert):verify("text", signature, "SHA256"))
signature = evp.RSASigner:new(ca_key:to_PEM("private")):sign("text", "SHA256")
is("true nil", evp.RSAVerifier:new(rsa_cert):verify("text", signature, "SHA256"))
is("false", (rsa_cert:verify_trust("/nowhere")))

local rsa = require "resty.rsa"
local public = rsa:new({ public_key = ca_key:to_PEM("public", true), algorithm = "SHA256" })
is("true nil", public:verify("text", signature), (public:verify("other", signature)))
is("text", rsa:new({ private_key = ca_key:to_PEM("private") }):decrypt(public:encrypt("text")))

local damaged = { "", "{}", "\48\3\2\1", leaf_key:to_PEM("private"):sub(1, 90), leaf:tostring("DER"):sub(1, -2) }
for _, text in ipairs(damaged) do
    for _, parse in ipairs({ pkey.new, x509.new, openssl.csr.new, openssl.crl.new, openssl.pkcs12.decode }) do
        local value, err = parse(text)
        is("nil string", value, type(err))
    end
end
