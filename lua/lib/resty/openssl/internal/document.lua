-- What certificates, requests and revocation lists share. Their ctx is a table of fields,
-- with the DER that they were read from or signed into, until a field changes.

local native = require "resty.openssl.internal.native"
local class = require "resty.openssl.internal.class"
local altname = require "resty.openssl.x509.altname"
local bn = require "resty.openssl.bn"
local digest = require "resty.openssl.digest"
local extension = require "resty.openssl.x509.extension"
local name = require "resty.openssl.x509.name"
local objects = require "resty.openssl.objects"
local pkey = require "resty.openssl.pkey"
local clone = require "table.clone"

local _M = {}

local function same(value) return value end

-- The types of fields: what a setter takes, and how a value is stored and read back.
_M.NUMBER = { expects = "number", is = function(value) return type(value) == "number" end, store = same, read = same }
_M.SERIAL = {
    expects = "bn instance", is = bn.istype,
    store = function(value) return value:to_hex() end, read = bn.from_hex,
}
_M.NAME = {
    expects = "x509.name instance", is = name.istype,
    store = function(value) return value.ctx.der end, read = function(der) return name.dup({ der = der }) end,
}
_M.KEY = {
    expects = "pkey instance", is = pkey.istype,
    store = function(value) return value:tostring("public", "DER") end,
    read = function(der) return pkey.new(der, { format = "DER", type = "pu" }) end,
}

-- The type of an extension whose value is a sequence.
function _M.list(module, class_name)
    return {
        expects = class_name .. " instance", is = module.istype,
        store = function(value) return native.sequence(value.ctx) end,
        read = function(der)
            local elements, err = native.elements(der)
            if not elements then
                return nil, err
            end
            return module.dup(elements)
        end,
    }
end

_M.ALTNAMES = _M.list(altname, "x509.altname")

local function copy(ctx)
    ctx = clone(ctx)
    ctx.extensions, ctx.revoked = clone(ctx.extensions), clone(ctx.revoked)
    return ctx
end

local function der_of(self)
    if self.ctx.der then
        return self.ctx.der
    end
    return native.marshal(self.ctx)
end

-- Returns the position of the next extension of a type.
local function find(self, id, after)
    local extensions = self.ctx.extensions
    for position = math.max(after or 0, 0) + 1, #extensions do
        if extensions[position].id == id then
            return position
        end
    end
end

local function put(self, position, fields)
    local ctx = self.ctx
    ctx.der, ctx.extensions[position or #ctx.extensions + 1] = nil, clone(fields)
    return true
end

local function add_extensions(module, prefix)
    local function locate(self, method, nid, after)
        local id, err = objects.identifier(nid)
        local position = id and find(self, id, after)
        if not position then
            return nil, prefix .. method .. ": " .. (err or "extension not found")
        end
        return position
    end

    function module:get_extension(nid, after)
        local position, err = locate(self, "get_extension", nid, after)
        if not position then
            return nil, nil, err
        end
        return extension.dup(self.ctx.extensions[position]), position
    end

    for method, replaces in pairs({ add_extension = false, set_extension = true }) do
        module[method] = function(self, value, after)
            if not extension.istype(value) then
                return false, prefix .. method .. ": expect a x509.extension instance at #1"
            end
            return put(self, replaces and find(self, value.ctx.id, after), value.ctx)
        end
    end

    function module:get_extension_critical(nid, after)
        local position, err = locate(self, "get_extension_critical", nid, after)
        if not position then
            return nil, err
        end
        return self.ctx.extensions[position].critical
    end

    function module:set_extension_critical(nid, critical, after)
        local position, err = locate(self, "set_extension_critical", nid, after)
        if not position then
            return nil, err
        end
        local old = self.ctx.extensions[position]
        return put(self, position, { id = old.id, value = old.value, critical = not not critical })
    end
end

local function add_signature(module, prefix)
    function module:sign(key, hash)
        if not pkey.istype(key) then
            return false, prefix .. "sign: expect a pkey instance at #1"
        elseif hash and not digest.istype(hash) then
            return false, prefix .. "sign: expect a digest instance at #2"
        end
        local signed, err = native.sign(self.ctx, key.ctx, hash and hash.algo or nil)
        if not signed then
            return false, prefix .. "sign: " .. err
        end
        self.ctx = signed
        return true
    end

    function module:verify(key)
        if not pkey.istype(key) then
            return false, prefix .. "verify: expect a pkey instance at #1"
        end
        local ok, err = der_of(self)
        if ok then
            ok, err = native.verify(ok, key.ctx)
        end
        if ok == nil then
            return false, prefix .. "verify: " .. err
        end
        return ok
    end

    for method, field in pairs({ get_signature_nid = "nid", get_signature_name = "sn",
                                 get_signature_digest_name = "digest" }) do
        module[method] = function(self)
            local algorithm, err = native.algorithm(self.ctx.algorithm or "")
            return class.result(prefix .. method, algorithm and algorithm[field], err)
        end
    end
end

local function add_accessors(module, prefix, suffix, field_type, load, save)
    module["get_" .. suffix] = function(self, ...)
        local value, err = load(self)
        if value then
            value, err = field_type.read(value, ...)
        end
        if err then
            return nil, prefix .. "get_" .. suffix .. ": " .. err
        end
        return value
    end

    module["set_" .. suffix] = function(self, value)
        if not field_type.is(value) then
            return false, prefix .. "set_" .. suffix .. ": expect a " .. field_type.expects .. " at #1"
        end
        return save(self, field_type.store(value))
    end
end

local function add_field(module, prefix, suffix, key, field_type)
    add_accessors(module, prefix, suffix, field_type, function(self) return self.ctx[key] end, function(self, value)
        self.ctx.der, self.ctx[key] = nil, value
        return true
    end)
end

local function add_extension_field(module, prefix, suffix, id, field_type)
    add_accessors(module, prefix, suffix, field_type, function(self)
        local position = find(self, id)
        if position and find(self, id, position) then
            return nil, "extension of " .. suffix .. " occurs more than one times"
        end
        return position and self.ctx.extensions[position].value
    end, function(self, value)
        return put(self, find(self, id), { id = id, value = value, critical = false })
    end)

    module["get_" .. suffix .. "_critical"] = function(self) return module.get_extension_critical(self, id) end
    module["set_" .. suffix .. "_critical"] = function(self, on) return module.set_extension_critical(self, id, on) end
end

local function add_key_check(module, prefix)
    function module:check_private_key(key)
        if not pkey.istype(key) then
            return false, prefix .. "check_private_key: except a pkey instance at #1"
        elseif not key:is_private() then
            return false, prefix .. "check_private_key: not a private key"
        end
        local own, err = native.parse_key(self.ctx.public_key or "", "DER", "public")
        if not own then
            return false, prefix .. "check_private_key: " .. err
        end
        return class.outcome(prefix .. "check_private_key", own:matches(key.ctx))
    end
end

-- Returns a class. In its description, fields and extensions map the end of a method's name
-- to the key in ctx, or to the extension's name, and to a type.
function _M.class(description)
    local module, wrap, meta = class.new()
    local class_name, kind = description.name, description.kind
    local prefix = class_name .. ":"
    class.copyable(module, wrap, class_name, copy)

    function module.new(text, format)
        if not text then
            local now, empty = os.time(), native.sequence({})
            return wrap({
                kind = kind, version = 1, serial = "0", issuer = empty, subject = empty, extensions = {}, revoked = {},
                not_before = now, not_after = kind == "CERTIFICATE" and now or nil,
            }), nil
        elseif type(text) ~= "string" then
            return nil, class_name .. ".new: expect nil or a string at #1"
        end
        local ctx, err = native.parse(kind, text, format or nil)
        if not ctx then
            return nil, class_name .. ".new: " .. err
        end
        return wrap(ctx), nil
    end

    function module:tostring(format)
        if format and format ~= "PEM" and format ~= "DER" then
            return nil, prefix .. "tostring: can only write PEM or DER format, not " .. format
        end
        local der, err = der_of(self)
        if not der then
            return nil, prefix .. "tostring: " .. err
        end
        return format == "DER" and der or native.pem(kind, der)
    end

    function module:to_PEM()
        return module.tostring(self)
    end

    meta.__tostring = module.to_PEM
    add_extensions(module, prefix)
    add_signature(module, prefix)
    if description.fields.pubkey then
        add_key_check(module, prefix)
    end
    for suffix, field in pairs(description.fields) do
        add_field(module, prefix, suffix, field[1], field[2])
    end
    for suffix, field in pairs(description.extensions or {}) do
        add_extension_field(module, prefix, suffix, objects.identifier(field[1]), field[2])
    end
    return module, meta
end

return _M
