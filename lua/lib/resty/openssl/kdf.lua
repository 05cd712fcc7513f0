-- resty.openssl.kdf: key derivation, in one call with options or through an object with parameters.

local native = require "resty.openssl.internal.native"
local class = require "resty.openssl.internal.class"
local bn = require "resty.openssl.bn"
local clone = require "table.clone"

local _M, wrap = class.new()

_M.PBKDF2, _M.SCRYPT, _M.TLS1_PRF, _M.HKDF = 69, 973, 1021, 1036
_M.HKDEF_MODE_EXTRACT_AND_EXPAND, _M.HKDEF_MODE_EXTRACT_ONLY, _M.HKDEF_MODE_EXPAND_ONLY = 0, 1, 2

-- For each type: its name, the options that it requires, and those with its secret and its context.
local TYPES = {
    [_M.PBKDF2] = { name = "PBKDF2", secret = "pass" },
    [_M.SCRYPT] = { name = "SCRYPT", secret = "pass", "scrypt_N", "scrypt_r", "scrypt_p" },
    [_M.HKDF] = { name = "HKDF", secret = "hkdf_key", info = "hkdf_info", "hkdf_key" },
    [_M.TLS1_PRF] = {
        name = "TLS1-PRF", secret = "tls1_prf_secret", info = "tls1_prf_seed", "tls1_prf_secret", "tls1_prf_seed",
    },
}
local TEXT_OPTIONS = { "pass", "salt", "md", "hkdf_key", "hkdf_info", "tls1_prf_secret", "tls1_prf_seed" }

local function fault(options)
    if not options.type then
        return '"type" must be set'
    elseif type(options.type) ~= "number" then
        return 'expect a number as "type"'
    elseif not options.outlen then
        return '"outlen" must be set'
    elseif not TYPES[options.type] then
        return ("unknown type %.0f"):format(options.type)
    end
    for _, name in ipairs(TEXT_OPTIONS) do
        if options[name] and type(options[name]) ~= "string" then
            return 'except a string as "' .. name .. '"'
        end
    end
    for _, name in ipairs(TYPES[options.type]) do
        if not options[name] then
            return '"' .. name .. '" must be set'
        end
    end
    local mode = options.type == _M.HKDF and (options.hkdf_mode or _M.HKDEF_MODE_EXTRACT_AND_EXPAND)
    if mode == _M.HKDEF_MODE_EXTRACT_AND_EXPAND and not (options.salt and options.hkdf_info) then
        return '"salt" and "hkdf_info" are required for EXTRACT_AND_EXPAND mode'
    elseif mode == _M.HKDEF_MODE_EXTRACT_ONLY and not options.salt then
        return '"salt" is required for EXTRACT_ONLY mode'
    end
end

function _M.derive_legacy(options)
    local err = fault(options)
    if err then
        return nil, "kdf.derive: " .. err
    end
    local kind = TYPES[options.type]
    return class.result("kdf.derive", native.derive(kind.name, options.outlen, {
        digest = options.md or "sha1", secret = options[kind.secret], salt = options.salt, info = options[kind.info],
        iter = math.max(tonumber(options.pbkdf2_iter) or 1, 1), mode = options.hkdf_mode,
        n = options.scrypt_N, r = options.scrypt_r, p = options.scrypt_p, maxmem_bytes = options.scrypt_maxmem,
    }))
end

-- For each kind of object: OpenSSL's defaults, and the parameters that it requires.
local KINDS = {
    PBKDF2 = { defaults = { digest = "sha1", iter = 2048 }, "secret", "salt" },
    SCRYPT = { defaults = { n = 2 ^ 20, r = 8, p = 1, maxmem_bytes = 1025 * 2 ^ 20 }, "secret", "salt" },
    HKDF = { defaults = {}, "digest", "secret" },
    ["TLS1-PRF"] = { defaults = {}, "digest", "secret", "info" },
}
local MODES = { EXTRACT_AND_EXPAND = 0, EXTRACT_ONLY = 1, EXPAND_ONLY = 2 }

local function fixed_size(self)
    return self.algo == "HKDF" and self.ctx.mode == MODES.EXTRACT_ONLY
end

local params = {
    size = { type = "unsigned integer", get = function(self)
        local sum = fixed_size(self) and native.digest(self.ctx.digest or "")
        return sum and #sum:final() or bn.from_hex("FFFFFFFFFFFFFFFF")
    end },
    -- 1 switches off the lower bounds of SP 800-132, as they are outside FIPS mode.
    pkcs5 = { type = "integer", set = function(_, value)
        return nil, value == 0 and "the checks of SP 800-132 are not supported" or nil
    end },
}
for param_type, fields in pairs({
    ["octet string"] = {
        pass = "secret", key = "secret", secret = "secret", salt = "salt", info = "info", seed = "info",
    },
    ["UTF8 encoded string"] = { digest = "digest", mode = "mode", properties = "properties" },
    ["unsigned integer"] = { iter = "iter", n = "n", r = "r", p = "p", maxmem_bytes = "maxmem_bytes" },
}) do
    for name, field in pairs(fields) do
        params[name] = { type = param_type, set = function(self, value)
            self.ctx[field] = field == "mode" and MODES[value] or value
        end }
    end
end
require("resty.openssl.internal.params")(_M, "kdf", params)

function _M.new(name)
    local algo = tostring(name):upper():gsub("^ID%-", "")
    if not KINDS[algo] then
        return nil, 'mac.new: invalid mac type "' .. tostring(name) .. '": unsupported'
    end
    local self = wrap(nil)
    self.algo = algo
    self:reset()
    return self, nil
end

function _M:reset()
    self.ctx = clone(KINDS[self.algo].defaults)
    return true
end

function _M:derive(length, values)
    if not _M.istype(self) then
        return _M.derive_legacy(self)
    end
    local ok, err = self:set_params(values or {})
    if not ok then
        return nil, err
    end
    for _, name in ipairs(KINDS[self.algo]) do
        if not self.ctx[name] then
            return nil, "kdf:derive: missing " .. name
        end
    end
    return class.result("kdf:derive", native.derive(self.algo, length or fixed_size(self) and 1 or 0, self.ctx))
end

return _M
