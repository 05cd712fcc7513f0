-- resty.rsa: the interface of lua-resty-rsa. An object holds either a public or a private key.

local native = require "resty.openssl.internal.native"

local _M = {
    _VERSION = "1.1.0",
    PADDING = { RSA_PKCS1_PADDING = 1, RSA_NO_PADDING = 3, RSA_PKCS1_OAEP_PADDING = 4 },
    KEY_TYPE = { PKCS1 = "PKCS#1", PKCS8 = "PKCS#8", PKIX = "PKIX" },
}
local meta = { __index = _M }

function _M:generate_rsa_keys(bits, pkcs8)
    local key, err = native.generate({ type = "RSA", bits = math.max(bits, 1) }) -- 0 would ask for the default
    if not key then
        return nil, nil, err
    end
    local format = pkcs8 == true and "PEM" or "PKCS1"
    return key:marshal(false, format), key:marshal(true, format)
end

function _M:new(options)
    local text = options.public_key or options.private_key
    if not text then
        return nil, "public_key or private_key not found"
    end
    local is_public = not not options.public_key
    if is_public and options.key_type == _M.KEY_TYPE.PKCS1 and not text:find("BEGIN RSA PUBLIC KEY", 1, true) then
        return nil, "no start line: Expecting: RSA PUBLIC KEY"
    end
    local key, err = native.parse_key(text, "PEM", is_public and "public" or "private", options.password)
    if not key then
        return nil, err
    elseif key:type() ~= "RSA" then
        return nil, "expecting an rsa key"
    elseif options.algorithm and not native.digest(options.algorithm) then
        return nil, "Unknown message digest"
    end
    return setmetatable({
        pkey = key, size = key:size(), is_pub = is_public, md = options.algorithm, padding = options.padding,
    }, meta)
end

function _M:encrypt(text)
    if not self.is_pub then
        return nil, "not inited for encrypt"
    end
    return self.pkey:encrypt(text, { padding = self.padding })
end

function _M:decrypt(text)
    if self.is_pub then
        return nil, "not inited for decrypt"
    end
    return self.pkey:decrypt(text, { padding = self.padding })
end

function _M:sign(text)
    if self.is_pub or not self.md then
        return nil, self.is_pub and "not inited for sign" or "no digest set"
    end
    return self.pkey:sign(text, { digest = self.md })
end

function _M:verify(text, signature)
    if not self.is_pub or not self.md then
        return nil, self.is_pub and "no digest set" or "not inited for verify"
    end
    return self.pkey:verify(text, signature, { digest = self.md })
end

return _M
