-- tablepool: hands released tables out again, by tag.
local new_table = require "table.new"
local clear_table = require "table.clear"

local MOST_KEPT = 200
-- A pooled table keeps the room that it once needed, so each pool starts over now and then.
local RELEASES_PER_POOL = 20000

local pools = {}

local tablepool = {}

function tablepool.fetch(tag, narr, nrec)
    local pool = pools[tag]
    return pool and table.remove(pool) or new_table(narr, nrec)
end

function tablepool.release(tag, tab, no_clear)
    if not tab then
        error("object empty", 2)
    end
    local pool = pools[tag]
    if not pool or pool.releases == RELEASES_PER_POOL then
        pool = { releases = 0 }
        pools[tag] = pool
    end
    pool.releases = pool.releases + 1
    if #pool < MOST_KEPT then
        if not no_clear then
            clear_table(setmetatable(tab, nil))
        end
        pool[#pool + 1] = tab
    end
end

return tablepool
