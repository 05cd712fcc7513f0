-- resty.openssl.cipher: symmetric encryption. The ctx is the message in progress, from init on.

local native = require "resty.openssl.internal.native"
local class = require "resty.openssl.internal.class"

local _M, wrap = class.new()

local TAG_SIZE = 16

-- Calls a method of the message in progress.
local function call(self, where, method, ...)
    if not self.ctx then
        return nil, where .. ": cipher not initalized, call cipher:init first"
    end
    return class.result(where, self.ctx[method](self.ctx, ...))
end

function _M.new(algorithm)
    if not algorithm then
        return nil, "cipher.new: expect type to be defined"
    end
    local key_size, iv_size, block_size = native.cipher_sizes(algorithm)
    if not key_size then
        return nil, "cipher.new: " .. iv_size
    end
    local self = wrap(nil)
    self.algo, self.key_size, self.iv_size, self.block_size = algorithm, key_size, iv_size, block_size
    self.initialized = false
    return self, nil
end

-- There is no buffer to size.
function _M.set_buffer_size()
    return true
end

function _M:init(key, iv, options)
    options, self.ctx, self.initialized = options or {}, nil, false
    if not key or #key ~= self.key_size then
        return false, "cipher:init: incorrect key size, expect " .. self.key_size
    elseif self.iv_size > 0 and (not iv or #iv ~= self.iv_size) then
        return false, "cipher:init: incorrect iv size, expect " .. self.iv_size
    end
    self.ctx = assert(native.cipher(self.algo, key, iv or "", not not options.is_encrypt))
    self.initialized = true
    return self.ctx:set_padding(not options.no_padding)
end

function _M:update(...)
    return call(self, "cipher:update", "update", table.concat({ ... }))
end

function _M:final(last)
    local head, tail, err = "", nil, nil
    if last or not self.ctx then
        head, err = self:update(last)
    end
    if head then
        tail, err = call(self, "cipher:final: EVP_CipherFinal_ex", "final")
    end
    if not tail then
        return nil, err
    end
    return head .. tail
end

function _M:update_aead_aad(data)
    return call(self, "cipher:update_aead_aad", "add_data", data)
end

function _M:get_aead_tag(size)
    return call(self, "cipher:get_aead_tag", "tag", size or self.key_size / 2)
end

function _M:set_aead_tag(tag)
    if type(tag) ~= "string" then
        return false, "cipher:set_aead_tag expect a string at #1"
    end
    return call(self, "cipher:set_aead_tag", "set_tag", tag)
end

local function whole(self, is_encrypt, key, iv, text, no_padding, data, tag)
    local ok, err = self:init(key, iv, { is_encrypt = is_encrypt, no_padding = no_padding })
    if ok and data then
        ok, err = self:update_aead_aad(data)
    end
    if ok and tag then
        ok, err = self:set_aead_tag(tag)
    end
    if not ok then
        return nil, err
    end
    return self:final(text)
end

function _M:encrypt(key, iv, text, no_padding, data)
    return whole(self, true, key, iv, text, no_padding, data)
end

function _M:decrypt(key, iv, text, no_padding, data, tag)
    return whole(self, false, key, iv, text, no_padding, data, tag)
end

function _M:derive(password, salt, rounds, digest)
    if type(password) ~= "string" then
        return nil, nil, "cipher:derive: expect a string at #1"
    end
    local key, iv = native.cipher_key(self.algo, digest or "sha1", password, salt or nil, rounds or 1)
    if not key then
        return nil, nil, "cipher:derive: " .. iv
    end
    return key, iv
end

require("resty.openssl.internal.params")(_M, "cipher", {
    keylen = { type = "unsigned integer", get = function(self) return self.key_size end },
    ivlen = { type = "unsigned integer", get = function(self) return self.iv_size end },
    padding = {
        type = "unsigned integer",
        set = function(self, on) return call(self, "padding", "set_padding", on ~= 0 and on ~= false) end,
    },
    tag = {
        type = "octet string", set = _M.set_aead_tag,
        get = function(self, size) return self:get_aead_tag(size or TAG_SIZE) end,
    },
})

return _M
