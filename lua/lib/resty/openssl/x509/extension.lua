-- resty.openssl.x509.extension: an extension of a certificate, a request or a revocation list.

local native = require "resty.openssl.internal.native"
local class = require "resty.openssl.internal.class"
local altname = require "resty.openssl.x509.altname"
local objects = require "resty.openssl.objects"

local _M, wrap, meta = class.new()
class.copyable(_M, wrap, "x509.extension")

local NID_SUBJECT_ALT_NAME = 85

-- The modules are named, not required, because they require this one.
local CONTEXT = {
    issuer = "resty.openssl.x509", subject = "resty.openssl.x509", request = "resty.openssl.x509.csr",
    crl = "resty.openssl.x509.crl", issuer_pkey = "resty.openssl.pkey",
}

local function context_of(data)
    if not data or type(data) == "string" then
        return { db = data or nil }
    elseif type(data) ~= "table" then
        return nil, "expect nil, string a table at #3"
    elseif data.db and type(data.db) ~= "string" then
        return nil, "expect data.db must be a string"
    end
    local context = { db = data.db }
    for key, module in pairs(CONTEXT) do
        if data[key] and not require(module).istype(data[key]) then
            return nil, "expect data." .. key .. " to be a " .. module .. " instance"
        end
        context[key] = data[key] and data[key].ctx
    end
    return context
end

function _M.new(nid, text, data)
    local id, err = objects.identifier(nid)
    if not id then
        return nil, "x509.extension.new: " .. err
    elseif type(text) ~= "string" then
        return nil, "x509.extension.new: expect string at #2"
    end
    local context, ctx
    context, err = context_of(data)
    if context then
        ctx, err = native.extension(id, text, context.request or context.subject, context.issuer, context.issuer_pkey,
            context.db)
    end
    if not ctx then
        return nil, "x509.extension.new: " .. err
    end
    return wrap(ctx), nil
end

function _M.from_der(der, nid, critical)
    local id, err = objects.identifier(nid)
    if not id then
        return nil, "x509.extension.from_der: " .. err
    elseif type(der) ~= "string" then
        return nil, "x509.extension.from_der: expect string at #1"
    end
    return wrap({ id = id, value = der, critical = not not critical }), nil
end

function _M.from_data(list, nid, critical)
    if type(list) ~= "table" or type(list.ctx) ~= "table" or not list.each then
        return nil, "x509.extension.from_data: expect a table with ctx at #1"
    end
    return _M.from_der(native.sequence(list.ctx), nid, critical)
end

function _M:to_data(nid)
    if nid ~= NID_SUBJECT_ALT_NAME then
        return nil, "x509.extension:to_data: don't know how to convert to NID " .. tostring(nid)
    end
    local names, err = native.elements(self.ctx.value)
    return class.result("x509.extension:to_data", names and altname.dup(names), err)
end

function _M:to_der()
    return self.ctx.value
end

function _M:get_object()
    return objects.obj2table(self.ctx.id)
end

function _M:get_critical()
    return self.ctx.critical
end

function _M:set_critical(critical)
    self.ctx.critical = not not critical
    return true
end

function _M:tostring()
    return native.extension_text(self.ctx.id, self.ctx.value)
end

_M.text, meta.__tostring = _M.tostring, _M.tostring

return _M
