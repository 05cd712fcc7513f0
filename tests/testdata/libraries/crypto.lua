local check = require "check"
local is, fails = check.is, check.fails
local str, aes = require "resty.string", require "resty.aes"

is("00ff41 123 -1", str.to_hex("\0\255A"), str.atoi("123"), str.atoi("1a"))
local random = require "resty.random"
is("32 true", #random.bytes(32), random.bytes(16, true) ~= random.bytes(16))

for name, start in pairs {
    md5 = "90015098", sha1 = "a9993e36", sha224 = "23097d22",
    sha256 = "ba7816bf", sha384 = "cb00753f", sha512 = "ddaf35a1",
} do
    local digest = require("resty." .. name):new()
    is("true true true true", digest:update("junk"), digest:reset(), digest:update("a"), digest:update("bc"))
    is(start, str.to_hex(digest:final()):sub(1, 8))
end

-- The ciphertexts are those of OpenSSL.
local text, key, iv = "twenty bytes of text", ("k"):rep(32), ("v"):rep(16)
for mode, want in pairs {
    ecb = "fc2a14747ff26d025ae60b243298f5fbecb5efc457888851094c047cd3f7caf6",
    cbc = "5c2a212096a5a8c178359a17e43562aa81008d72be7069b5874712118b7169a9",
    cfb1 = "91a8dacfcf95dba99cb20ca957d37cbdfb1d1834",
    cfb8 = "a423d7d6b9897baadd5f2c6d29e1b0df7f95d5f8",
    cfb128 = "a4db6fbbfd699282c34a7d4675e1b85630ce5a07",
    ofb = "a4db6fbbfd699282c34a7d4675e1b856096ba66b",
    ctr = "a4db6fbbfd699282c34a7d4675e1b856fb509f5f",
} do
    local cipher = aes:new(key, nil, aes.cipher(256, mode), { iv = iv })
    is(want, str.to_hex(cipher:encrypt(text)))
    is(text, cipher:decrypt(cipher:encrypt(text)))
end
is("7b47a4dbb11e2cddb2f3740c9e3a552b", str.to_hex(aes:new("secret"):encrypt("hello")))
is("c690f8759a3c19023de5d924549a1b7f",
    str.to_hex(aes:new("secret", "saltsalt", aes.cipher(256), aes.hash.sha1, 5):encrypt("hello")))

local gcm = aes:new("secret", nil, aes.cipher(256, "gcm"), aes.hash.sha256)
local sealed = gcm:encrypt("hello", "header")
is("beba3b2813 7c4189c7cd4104fa47a3c2cf41332ea2", str.to_hex(sealed[1]), str.to_hex(sealed[2]))
is("hello", gcm:decrypt(sealed[1], sealed[2], "header"))
is("nil EVP_DecryptFinal_ex failed", gcm:decrypt(sealed[1], sealed[2], "other"))
is("nil EVP_DecryptFinal_ex failed", gcm:decrypt(sealed[1], ("x"):rep(16), "header"))

local unpadded = aes:new(iv, nil, nil, { iv = iv }, nil, nil, false)
is("16 nil EVP_EncryptFinal_ex failed", #unpadded:encrypt(iv), unpadded:encrypt("short"))
is("nil EVP_DecryptFinal_ex failed", aes:new("wrong"):decrypt(aes:new("secret"):encrypt("hello")))
is("nil bad key length", aes:new("short", nil, nil, { iv = iv }))
is("nil salt must be 8 characters or nil", aes:new("secret", "salt"))
fails("EVP_aes_128_xyz", aes.cipher, 128, "xyz")
