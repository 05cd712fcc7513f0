-- openssl.rand: luaossl's random numbers. The system's generator needs no seed.

local native = require "resty.openssl.internal.native"

local _M = {}

local RANGE = 2 ^ 53 -- the integers that a Lua number holds

function _M.bytes(count)
    return (assert(native.random(count)))
end

function _M.ready()
    return true
end

_M.stir, _M.add = _M.ready, _M.ready

local function draw()
    local n = 0
    for position, byte in ipairs({ _M.bytes(7):byte(1, 7) }) do
        n = n * 256 + (position == 1 and byte % 32 or byte)
    end
    return n
end

-- Returns an integer from 0 to below the limit.
function _M.uniform(limit)
    limit = math.floor(limit or RANGE)
    assert(limit > 1 and limit <= RANGE, "bad argument #1 to 'uniform' (interval is out of range)")
    local n
    repeat -- the last, partial run of the range would favour small results
        n = draw()
    until n < RANGE - math.fmod(RANGE, limit)
    return math.fmod(n, limit)
end

return _M
