-- resty.limit.traffic: applies several limiters as one.
local traffic = { _VERSION = "0.09" }

-- Returns the longest delay, or nil and the first error. A request that one limiter
-- rejects is counted by none.
function traffic.combine(limiters, keys, states)
    local last = #limiters
    for i = 1, last - 1 do
        local delay, err = limiters[i]:incoming(keys[i], false)
        if not delay then
            return nil, err
        end
    end

    -- The last limiter had no trial, so it commits first. The others can still
    -- refuse, if another worker got in between.
    local committed, longest = {}, 0
    for turn = 1, last do
        local i = turn == 1 and last or turn - 1
        local delay, state = limiters[i]:incoming(keys[i], true)
        if not delay then
            for _, j in ipairs(committed) do
                limiters[j]:uncommit(keys[j])
            end
            return nil, state
        end
        committed[turn], longest = i, math.max(longest, delay)
        if states then
            states[i] = state
        end
    end
    return longest
end

return traffic
