local check = require "check"
local is, fails = check.is, check.fails

for _, name in ipairs { "resty.lrucache", "resty.lrucache.pureffi" } do
    local lrucache = require(name)
    is("nil size too small", lrucache.new(0))
    local cache = lrucache.new(2)
    cache:set("a", 1)
    cache:set("b", false, 100, 7)
    is("false nil 7", cache:get("b"))
    is("1 nil 0", cache:get("a"))
    cache:set("c", 3)
    is("nil", cache:get("b"))
    is("c,a c 2 2", table.concat(cache:get_keys(), ","), cache:get_keys(1)[1], cache:count(), cache:capacity())
    cache:set("a", "old", 0.001)
    ngx.sleep(0.005)
    is("nil old 0", cache:get("a"))
    is("true false 1", cache:delete("a"), cache:delete("a"), cache:count())
    cache:flush_all()
    is("0 nil", cache:count(), cache:get("c"))
end

local tablepool = require "tablepool"
local t = setmetatable(tablepool.fetch("tag", 1, 1), {})
t.x = 1
tablepool.release("tag", t)
is("false true nil nil", tablepool.fetch("other", 0, 0) == t, tablepool.fetch("tag", 0, 0) == t, t.x, getmetatable(t))
t.x = 1
tablepool.release("tag", t, true)
is("1 nil", tablepool.fetch("tag", 0, 0).x, tablepool.fetch("tag", 0, 0).x)
fails("object empty", tablepool.release, "tag")

local base = require "resty.core.base"
local refs = base.new_tab(2, 0)
is("1 2 -1", base.ref_in_table(refs, "a"), base.ref_in_table(refs, "b"), base.ref_in_table(refs, nil))
is("true true", base.get_request() ~= nil, require("resty.core.regex") ~= nil)
base.allows_subsystem("stream", "http")
fails("unsupported subsystem: http", base.allows_subsystem, "stream")
is("a-b-c", require("resty.core.utils").str_replace_char("a_b_c", "_", "-"))
local time = require "resty.core.time"
is("true", time.monotonic_time() <= time.monotonic_msec() / 1000)
