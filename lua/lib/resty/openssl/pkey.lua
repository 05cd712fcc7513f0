-- resty.openssl.pkey: public and private keys.

local native = require "resty.openssl.internal.native"
local class = require "resty.openssl.internal.class"
local bn = require "resty.openssl.bn"
local digest = require "resty.openssl.digest"
local objects = require "resty.openssl.objects"

local result = class.result
local _M, wrap, meta = class.new()

_M.PADDINGS = {
    RSA_PKCS1_PADDING = 1, RSA_SSLV23_PADDING = 2, RSA_NO_PADDING = 3, RSA_PKCS1_OAEP_PADDING = 4,
    RSA_X931_PADDING = 5, RSA_PKCS1_PSS_PADDING = 6,
}

local NIDS = { RSA = 6, DH = 28, EC = 408, X25519 = 1034, X448 = 1035, Ed25519 = 1087, Ed448 = 1088 }
local HAS_NUMBERS = { RSA = true, DH = true, EC = true }
local FORMATS = { PEM = "PEM", DER = "DER", JWK = "JWK", ["*"] = "" }
local PARTS = { pu = "public", pr = "private", ["*"] = "" }
local NONE = {}

local function spec_of(config)
    local spec = {
        type = config.type or "RSA", group = config.curve or config.group, bits = config.bits, exponent = config.exp,
        domain = config.param,
    }
    local fields = {
        ec_paramgen_curve = "group", group = "group", dh_param = "group", rsa_keygen_bits = "bits",
        dh_paramgen_prime_len = "bits", rsa_keygen_pubexp = "exponent",
    }
    for _, control in ipairs(config) do
        local name, value = control:match("^([^:]*):(.*)")
        if not fields[name] then
            return nil, "unknown ctrl str: " .. control
        end
        spec[fields[name]] = value
    end
    return spec
end

local function compose(kind, params)
    local bytes, curve = {}, params.group
    for name, value in pairs(params) do
        if name ~= "group" and HAS_NUMBERS[kind] and not bn.istype(value) then
            return nil, 'expect parameter "' .. name .. '" to be a bn instance'
        elseif name ~= "group" then
            bytes[name] = HAS_NUMBERS[kind] and (value:to_binary() or "\0") or value
        end
    end
    return native.compose(kind, type(curve) == "number" and objects.nid2table(curve).sn or curve, bytes)
end

local function create(config)
    if config.params then
        return compose(config.type or "RSA", config.params)
    end
    local spec, err = spec_of(config)
    if not spec then
        return nil, err
    end
    return native.generate(spec)
end

local function load(text, options)
    local format, part, passphrase = FORMATS[options.format or "*"], PARTS[options.type or "*"], options.passphrase
    if not format then
        return nil, "expecting 'DER', 'PEM', 'JWK' or '*' as \"format\""
    elseif not part then
        return nil, "expecting 'pr', 'pu' or '*' as \"type\""
    elseif passphrase and type(passphrase) ~= "string" then
        return nil, "passphrase must be a string"
    elseif not passphrase and options.passphrase_cb and text:find("ENCRYPTED", 1, true) then
        passphrase = options.passphrase_cb()
    end
    return native.parse_key(text, format, part, passphrase or nil)
end

function _M.new(source, options)
    local key, err
    if type(source) == "string" then
        key, err = result("pkey.new:load_key", load(source, options or NONE))
    elseif not source or type(source) == "table" then
        key, err = result("pkey.new:new_key", create(source or NONE))
    elseif type(source) == "userdata" or type(source) == "cdata" then -- a ctx, or a key that ngx.ssl parsed
        key, err = result("pkey.new", native.parsed_key(source))
    else
        err = "pkey.new: unexpected type " .. type(source) .. " at #1"
    end
    if not key then
        return nil, err
    end
    local self, kind = wrap(key), key:type()
    self.key_type, self.key_type_is_ecx = NIDS[kind], not HAS_NUMBERS[kind]
    return self, nil
end

function _M.paramgen(config)
    local spec, err = spec_of(config)
    if not spec then
        return nil, "pkey.paramgen: " .. err
    end
    return result("pkey.paramgen", native.domain(spec))
end

function _M:get_key_type(nid_only)
    return nid_only and self.key_type or objects.nid2table(self.key_type)
end

function _M:get_size()
    return self.ctx:size()
end

function _M:is_private()
    return self.ctx:is_private()
end

function _M:get_default_digest_type()
    local object = objects.obj2table(self.key_type_is_ecx and "" or "SHA256")
    object.mandatory = self.key_type_is_ecx
    return object
end

function _M:get_parameters()
    local params, _, curve = self.ctx:parameters(), self.ctx:type()
    if not self.key_type_is_ecx then
        for name, bytes in pairs(params) do
            params[name] = bn.from_binary(bytes)
        end
    end
    params.group = curve ~= "" and objects.txt2nid(curve) or nil
    return setmetatable(params, { __index = { pub_key = params.public, priv_key = params.private } }), nil
end

-- A key is whole at every moment, so what follows from the new values is worked out again.
function _M:set_parameters(values)
    local old, kind = self:get_parameters(), self.ctx:type()
    local kept = { group = old.group, e = old.e, n = old.n, g = old.g, p = kind == "DH" and old.p or nil }
    if kind == "RSA" and not values.n then
        kept.d = old.d
    elseif kind ~= "RSA" and not (values.public or values.private or values.x) then
        kept.public, kept.private = old.public, old.private
    end
    for name, value in pairs(values) do
        kept[name] = value
    end
    local key, err = compose(kind, kept)
    self.ctx = key or self.ctx
    return class.outcome("pkey:set_parameters", key, err)
end

-- Turns the options into those of "openssl pkeyutl -pkeyopt".
local function controls(algorithm, padding, options, hashed)
    local list = { digest = algorithm, padding = padding, hashed = hashed }
    if options then
        list.rsa_oaep_md, list.rsa_mgf1_md, list.rsa_pss_saltlen = options.oaep_md, options.mgf1_md, options.pss_saltlen
        for _, control in ipairs(options) do
            local name, value = control:match("^([^:]*):?(.*)")
            list[name] = value
        end
    end
    return list
end

for method, operation in pairs({ encrypt = "encrypt", decrypt = "decrypt", sign_raw = "sign",
                                 verify_recover = "recover" }) do
    _M[method] = function(self, data, padding, options)
        if type(data) ~= "string" then
            return nil, "pkey:asymmetric_routine: expect a string at #1"
        end
        local key = self.ctx
        local out, err = result("pkey:" .. method, key[operation](key, data, controls(nil, padding, options, true)))
        return out, err
    end
end

function _M:verify_raw(signature, sum, algorithm, padding, options)
    return result("pkey:verify_raw", self.ctx:verify(sum, signature, controls(algorithm, padding, options, true)))
end

-- Returns what to sign or verify, and how. As in the original, a digest object takes no options.
local function message_of(message, algorithm, padding, options)
    if digest.istype(message) then
        return message.ctx:final(), controls(message.algo, nil, nil, true)
    elseif type(message) == "string" then
        return message, controls(algorithm, padding, options)
    end
end

local function wants_raw(self, options)
    return options and options.ecdsa_use_raw and self.key_type == NIDS.EC
end

function _M:sign(message, algorithm, padding, options)
    local data, how = message_of(message, algorithm, padding, options)
    if not data then
        return nil, "pkey:sign: expect a digest instance or a string at #1"
    end
    local signature, err = self.ctx:sign(data, how)
    if signature and wants_raw(self, options) then
        signature, err = self.ctx:raw_signature(signature)
    end
    return result("pkey:sign", signature, err)
end

function _M:verify(signature, message, algorithm, padding, options)
    local data, how = message_of(message, algorithm, padding, options)
    local ok, err
    if type(signature) ~= "string" then
        return nil, "pkey:verify: expect a string at #1"
    elseif not data then
        return nil, "pkey:verify: expect a digest instance or a string at #2"
    elseif wants_raw(self, options) then
        signature, err = self.ctx:der_signature(signature)
        if not signature then
            return nil, "pkey:sign: ecdsa.sig_raw2der: " .. err
        end
    end
    ok, err = class.outcome("pkey:verify", self.ctx:verify(data, signature, how))
    return ok, err
end

function _M:derive(peer)
    if not _M.istype(peer) then
        return nil, "pkey:derive: expect a pkey instance at #1"
    end
    return result("pkey:derive", self.ctx:derive(peer.ctx))
end

function _M:tostring(part, format, pkcs1)
    local private = part == "private" or part == "PrivateKey"
    if part and not private and part ~= "public" and part ~= "PublicKey" then
        return nil, "pkey:tostring: can only export private or public key, not " .. tostring(part)
    elseif format == "JWK" and private and not self:is_private() then
        return nil, "jwk.dump_jwk: could not dump public key as private key"
    elseif pkcs1 and format ~= "JWK" then
        if format ~= "PEM" or self.key_type ~= NIDS.RSA then
            return nil, 'PKCS#1 format is only supported to encode RSA key in "PEM" format'
        end
        format = "PKCS1"
    end
    return result("pkey:tostring", self.ctx:marshal(private, format or "PEM"))
end

function _M:to_PEM(part, pkcs1)
    return self:tostring(part, "PEM", pkcs1)
end

meta.__tostring = _M.to_PEM

-- Keys are always written in one form, so that is the only value that can be set.
local function only(form)
    return {
        type = "UTF8 encoded string", get = function() return form end,
        set = function(_, value) return nil, value:lower() ~= form and "only " .. form .. " is supported" or nil end,
    }
end

local params = {
    bits = { type = "integer", get = function(self) return self.ctx:bits() end },
    ["max-size"] = { type = "integer", get = _M.get_size },
    group = { type = "UTF8 encoded string", get = function(self) return select(2, self.ctx:type()) end },
    pub = { type = "octet string", get = function(self) return self.ctx:parameters().public end },
    encoding = only("named_curve"),
    ["point-format"] = only("uncompressed"),
}
for name, field in pairs({ n = "n", e = "e", d = "d", qx = "x", qy = "y", priv = "private" }) do
    params[name] = { type = "unsigned integer", get = function(self) return self:get_parameters()[field] end }
end
require("resty.openssl.internal.params")(_M, "pkey", params)

return _M
