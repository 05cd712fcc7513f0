-- resty.openssl.x509.name: a distinguished name.

local native = require "resty.openssl.internal.native"
local class = require "resty.openssl.internal.class"
local objects = require "resty.openssl.objects"

local _M, wrap, meta = class.new()
class.copyable(_M, wrap, "x509.name")

local function attributes(self)
    return assert(native.attributes(self.ctx.der))
end

function _M.new()
    return wrap({ der = native.sequence({}) }), nil
end

function _M:add(nid, text)
    local id = objects.identifier(nid)
    if not id then
        return nil, "x509.name:add: invalid NID text " .. tostring(nid)
    end
    local der, err = native.add_attribute(self.ctx.der, id, text)
    if not der then
        return nil, "x509.name:add: " .. err
    end
    self.ctx.der = der
    return self
end

function _M:find(nid, after)
    local id = objects.identifier(nid)
    if not id then
        return nil, nil, "x509.name:find: invalid NID text " .. tostring(nid)
    end
    for position, attribute in ipairs(attributes(self)) do
        if position > (after or 0) and attribute.id == id then
            return attribute, position
        end
    end
    return nil
end

function _M:each()
    local list, position = attributes(self), 0
    return function()
        position = position + 1
        local attribute = list[position]
        return attribute and attribute.sn, attribute
    end
end

function _M:all()
    local by_name = {}
    for short_name, attribute in self:each() do
        by_name[short_name] = attribute
    end
    return by_name
end

function _M:tostring()
    local parts = attributes(self)
    for position, attribute in ipairs(parts) do
        parts[position] = attribute.sn .. "=" .. attribute.blob
    end
    table.sort(parts)
    return table.concat(parts, "/")
end

meta.__pairs, meta.__tostring = _M.each, _M.tostring

function meta:__len()
    return #attributes(self)
end

return _M
