-- The part of the say library that custom assertions use for their messages.
local messages = {}

local say = {}

function say:set(key, message)
    messages[key] = message
end

function say:set_namespace() end

return setmetatable(say, {
    __call = function(_, key, arguments)
        local i = 0
        return messages[key] and messages[key]:gsub("%%s", function()
            i = i + 1
            return tostring((arguments or {})[i])
        end) or nil
    end,
})
