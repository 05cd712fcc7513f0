-- OpenSSL 3's named parameters. A class lists those that it has, each with its type and a get or set function.

local bn = require "resty.openssl.bn"

return function(module, name, known)
    local function list(access)
        return function()
            local rows = {}
            for key, param in pairs(known) do
                if param[access] then
                    rows[#rows + 1] = { key, param.type }
                end
            end
            table.sort(rows, function(a, b) return a[1] < b[1] end)
            return rows
        end
    end

    module.gettable_params, module.settable_params = list("get"), list("set")

    function module.get_provider_name()
        return "default"
    end

    function module:get_param(key, size, as)
        local get = known[key] and known[key].get
        if not get then
            return nil, name .. ':get_param: unknown key "' .. tostring(key) .. '"'
        end
        local value, err = get(self, size)
        if value == nil and err then
            return nil, name .. ":get_param: " .. err
        elseif as == "bn" and type(value) == "number" then
            return bn.new(value)
        end
        return value
    end

    function module:set_params(values)
        for key, value in pairs(values) do
            local set = known[key] and known[key].set
            if not set then
                return false, name .. ':set_params: unknown key "' .. tostring(key) .. '"'
            end
            local _, err = set(self, value)
            if err then
                return false, name .. ":set_params: " .. err
            end
        end
        return true
    end
end
