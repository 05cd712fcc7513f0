-- Reads a chain of names such as is_not.same as words.
local words = {}

local FILLERS = { is = true, are = true, was = true, has = true, does = true }
local NEGATIONS = { ["not"] = true, no = true }

-- Returns the names of `known` that the chain spells, and whether it negates them. A name may
-- have underscores itself, and the longest wins.
function words.parse(chain, known)
    local list, names, negated = {}, {}, false
    for word in chain:lower():gmatch("[^_]+") do
        list[#list + 1] = word
    end
    local first = 1
    while list[first] do
        local last = #list
        while last >= first and not known(table.concat(list, "_", first, last)) do
            last = last - 1
        end
        if last >= first then
            names[#names + 1] = table.concat(list, "_", first, last)
        elseif NEGATIONS[list[first]] then
            negated = not negated
        elseif not FILLERS[list[first]] then
            error('unknown assertion or modifier "' .. list[first] .. '"', 0)
        end
        first = math.max(first, last) + 1
    end
    return names, negated
end

return words
