-- openssl.kdf: luaossl's key derivation. As there, a failure raises an error.

local native = require "resty.openssl.internal.native"

local _M = {}

-- For each type, the options with its secret and its context, then any others that it requires.
local TYPES = {
    PBKDF2 = { secret = "pass", "salt", "iter" },
    SCRYPT = { secret = "pass", "salt", "N", "r", "p" },
    HKDF = { secret = "key", info = "info", "md" },
    ["TLS1-PRF"] = { secret = "secret", info = "seed", "md", "seed" },
}
local MODES = { extract_and_expand = 0, extract_only = 1, expand_only = 2 }

function _M.derive(options)
    local name = tostring(options.type):upper():gsub("^ID%-", "")
    local kind = assert(TYPES[name], "kdf.derive: unknown 'type'")
    for _, required in ipairs({ "outlen", kind.secret, unpack(kind) }) do
        assert(options[required], "kdf.derive: missing '" .. required .. "' field")
    end
    return (assert(native.derive(name, options.outlen, {
        digest = options.md or "sha1", secret = options[kind.secret], salt = options.salt, info = options[kind.info],
        mode = assert(MODES[options.hkdf_mode or "extract_and_expand"], "kdf.derive: invalid 'hkdf_mode'"),
        iter = options.iter, n = options.N, r = options.r, p = options.p, maxmem_bytes = options.maxmem_bytes,
    })))
end

return _M
