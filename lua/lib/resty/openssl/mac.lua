-- resty.openssl.mac: HMAC, CMAC and Poly1305.

local native = require "resty.openssl.internal.native"
local class = require "resty.openssl.internal.class"
local clone = require "table.clone"

local _M, wrap = class.new()
class.summing(_M)

local function start(settings)
    return native.mac(settings.kind, settings.key, settings.cipher, settings.digest)
end

-- Any new setting begins the message again.
local function setting(name, param_type)
    return { type = param_type, set = function(self, value)
        local settings = clone(self.settings)
        settings[name] = value
        local sum, err = start(settings)
        if sum then
            self.ctx, self.settings = sum, settings
        end
        return sum, err
    end }
end

require("resty.openssl.internal.params")(_M, "mac", {
    size = { type = "unsigned integer", get = function(self) return #self.ctx:final() end },
    key = setting("key", "octet string"),
    cipher = setting("cipher", "UTF8 encoded string"),
    digest = setting("digest", "UTF8 encoded string"),
})

function _M.new(key, kind, cipher, digest)
    local settings = { kind = kind, key = key, cipher = cipher, digest = digest }
    local sum, err = start(settings)
    if not sum then
        return nil, "mac.new: " .. err
    end
    local self = wrap(sum)
    self.settings = settings
    return self, nil
end

return _M
