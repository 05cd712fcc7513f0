-- resty.evp: the signers, verifiers and keys that every version of lua-resty-jwt calls.
-- The original keeps its key in the class itself. Here each new returns an object of its own.

local native = require "resty.openssl.internal.native"

local CONST = {
    SHA1_DIGEST = "SHA1", SHA256_DIGEST = "SHA256", SHA384_DIGEST = "SHA384", SHA512_DIGEST = "SHA512",
    RSA_PKCS1_PADDING = 1, RSA_SSLV23_PADDING = 2, RSA_NO_PADDING = 3, RSA_PKCS1_OAEP_PADDING = 4,
    RSA_X931_PADDING = 5, RSA_PKCS1_PSS_PADDING = 6,
}

local _M = { _VERSION = "0.2.4", CONST = CONST }

local function class(name)
    local methods = {}
    methods.__index, _M[name] = methods, methods
    return methods
end

local Cert, PublicKey = class("Cert"), class("PublicKey")
local RSASigner, RSAVerifier = class("RSASigner"), class("RSAVerifier")
local ECSigner, ECVerifier = class("ECSigner"), class("ECVerifier")
local RSAEncryptor, RSADecryptor = class("RSAEncryptor"), class("RSADecryptor")

local function with_private_key(methods, kind, pem, password, padding, digest)
    local key, err = native.parse_key(pem, "PEM", "private", password)
    if not key then
        return nil, err
    elseif key:type() ~= kind then
        return nil, "expecting an " .. kind .. " key"
    end
    return setmetatable({ evp_pkey = key, padding = padding, digest_alg = digest }, methods), nil
end

local function with_public_key(methods, source, padding, digest)
    if not source then
        return nil, "You must pass in an key_source for a public key"
    end
    return setmetatable({ evp_pkey = source.public_key, padding = padding, digest_alg = digest }, methods), nil
end

local function format_of(text)
    return text:find("-----BEGIN", 1, true) and "PEM" or "DER"
end

function PublicKey:new(text)
    if not text then
        return nil, "Must pass a PEM or binary DER public key"
    end
    local key, err = native.parse_key(text, format_of(text), "public")
    return key and setmetatable({ public_key = key }, PublicKey), err
end

function Cert:new(text)
    if not text then
        return nil, "Must pass a PEM or binary DER cert"
    end
    local fields, err = native.parse("CERTIFICATE", text, format_of(text))
    local key
    if fields then
        key, err = native.parse_key(fields.public_key, "DER", "public")
    end
    return key and setmetatable({ x509 = fields, public_key = key }, Cert), err
end

function Cert:get_der()
    return self.x509.der, nil
end

function Cert:get_public_key()
    return self.public_key, nil
end

function Cert:get_fingerprint(digest)
    local sum, err = native.digest(digest)
    if not sum then
        return nil, err
    end
    return sum:final(self.x509.der):gsub(".", function(byte) return (":%02X"):format(byte:byte()) end):sub(2), nil
end

function Cert:verify_trust(file)
    local store = native.store()
    local ok, err = store:load_file(file)
    if ok then
        ok, err = store:verify({ self.x509.der }, "", 0)
    end
    return ok ~= nil, err
end

local function signing(self, digest)
    return { digest = digest or "", padding = self.padding == CONST.RSA_PKCS1_PSS_PADDING and self.padding or nil }
end

function RSASigner:new(pem, password, padding)
    return with_private_key(RSASigner, "RSA", pem, password, padding)
end

function RSASigner:sign(message, digest)
    return self.evp_pkey:sign(message, signing(self, digest))
end

function ECSigner:new(pem, password)
    return with_private_key(ECSigner, "EC", pem, password)
end

ECSigner.sign = RSASigner.sign

function ECSigner:get_raw_sig(signature)
    if not signature then
        return nil, "Must pass a signature to convert"
    end
    return self.evp_pkey:raw_signature(signature)
end

function RSAVerifier:new(source, padding)
    return with_public_key(RSAVerifier, source, padding)
end

-- The token names the algorithm, so an EC key must not pass for RSA.
function RSAVerifier:verify(message, signature, digest)
    local key = self.evp_pkey
    if key:type() == "RSA" and key:verify(message, signature or "", signing(self, digest)) then
        return true, nil
    end
    return false, "Verification failed"
end

function ECVerifier:new(source)
    return with_public_key(ECVerifier, source)
end

function ECVerifier:get_der_sig(signature)
    if not signature then
        return nil, "Must pass a signature to convert"
    end
    local der = self.evp_pkey:der_signature(signature)
    return der, not der and "signature length != 2 * order length" or nil
end

function ECVerifier:verify(message, signature, digest)
    local der, err = self:get_der_sig(signature)
    if not der then
        return nil, err
    elseif self.evp_pkey:verify(message, der, signing(self, digest)) then
        return true, nil
    end
    return false, "Verification failed"
end

local function encrypting(self)
    return {
        padding = self.padding or CONST.RSA_PKCS1_OAEP_PADDING, rsa_oaep_md = self.digest_alg or CONST.SHA256_DIGEST,
    }
end

function RSAEncryptor:new(source, padding, digest)
    return with_public_key(RSAEncryptor, source, padding, digest)
end

function RSAEncryptor:encrypt(text)
    return self.evp_pkey:encrypt(text, encrypting(self))
end

function RSADecryptor:new(pem, password, padding, digest)
    return with_private_key(RSADecryptor, "RSA", pem, password, padding, digest)
end

function RSADecryptor:decrypt(text)
    return self.evp_pkey:decrypt(text, encrypting(self))
end

return _M
