-- Runs one spec file, with busted's describe, it and hooks. The work is a stack of steps, and not
-- nested calls, so that when a step is aborted for hanging another task can go on with the rest.
local host = require "gateway.test.host"
local values = require "gateway.test.values"

local getinfo, traceback, find, loaded = debug.getinfo, debug.traceback, string.find, package.loaded

local PENDING = {}

local globals = {
    assert = require "luassert", spy = require "luassert.spy", stub = require "luassert.stub",
    mock = require "luassert.mock", match = require "luassert.match",
}

-- before_test has the functions with which gateway.test prepares each test.
local runner = { globals = globals, before_test = {} }

local steps = {}
local block -- the describe whose body is running
local case -- the test, hook or body that is running

-- Has the steps of a list taken in order, before any that are waiting.
local function schedule(list)
    for i = #list, 1, -1 do
        steps[#steps + 1] = list[i]
    end
end

-- Fails the running case. It is a handler for xpcall.
function runner.record(err)
    if not case then
        return
    end
    case.stopped = true
    if err == PENDING then
        case.pending = true
    elseif type(err) == "string" or values.metamethod(err, "__tostring") then
        host.fail(tostring(err), traceback())
    else
        host.fail("error " .. values.show(err), traceback())
    end
end

local function attempt(fn)
    if not case.stopped then
        xpcall(fn, runner.record)
    end
end

local function open(name, line, is_test)
    case = { finally = {}, is_test = is_test }
    host.begin(name, line, is_test)
end

local function close()
    host.close(case.pending)
    case = nil
end

local function run_finally()
    local finally = case.finally
    if finally[1] then
        local last = finally[#finally]
        finally[#finally] = nil
        schedule { run_finally }
        xpcall(last, runner.record)
    end
end

-- Adds the steps for a hook or a body outside any test. If it fails, the rest of its describe is skipped.
local function add_between_tests(list, owner, name, entry, regardless)
    list[#list + 1] = function()
        if regardless or not owner.broken then
            open(name, entry.line, false)
            schedule { run_finally, function()
                owner.broken = owner.broken or case.stopped
                close()
            end }
            attempt(entry.fn)
        end
    end
end

local function snapshot(t)
    local copy = {}
    for key, value in next, t do
        copy[key] = value
    end
    return copy
end

local function restore(t, copy)
    for key in next, t do
        rawset(t, key, copy[key])
    end
    for key, value in next, copy do
        rawset(t, key, value)
    end
end

-- These modules are loaded once for a file.
local function is_own(name)
    return find(tostring(name), "^gateway%.test")
end

local function matches_any(name, filters)
    for _, filter in ipairs(filters) do
        local valid, matches = pcall(find, name, filter)
        if find(name, filter, 1, true) or valid and matches then
            return true
        end
    end
end

local function is_chosen(name)
    return (#host.filters == 0 or matches_any(name, host.filters)) and not matches_any(name, host.exclusions)
end

local function lineage(innermost)
    local list = innermost.parent and lineage(innermost.parent) or {}
    list[#list + 1] = innermost
    return list
end

local function test_steps(test, blocks)
    local modules
    local list = { function()
        open(test.name, test.line, true)
        modules = snapshot(loaded)
        attempt(host.reset)
        for _, prepare in ipairs(runner.before_test) do
            attempt(prepare)
        end
    end }
    for _, outer in ipairs(blocks) do
        for _, hook in ipairs(outer.before_each) do
            list[#list + 1] = function() attempt(hook.fn) end
        end
    end
    list[#list + 1] = function() attempt(test.fn) end
    list[#list + 1] = run_finally
    for i = #blocks, 1, -1 do
        for _, hook in ipairs(blocks[i].after_each) do
            list[#list + 1] = function() xpcall(hook.fn, runner.record) end
        end
    end
    list[#list + 1] = function()
        for name in next, loaded do
            if modules[name] == nil and not is_own(name) then
                loaded[name] = nil
            end
        end
        host.tidy()
        close()
    end
    return list
end

local function run_test(test, parent)
    if not is_chosen(test.name) then
        return
    elseif not test.fn then
        open(test.name, test.line, true)
        case.pending = true
        return close()
    end
    local list, blocks = {}, lineage(parent)
    for _, outer in ipairs(blocks) do
        for _, hook in ipairs(outer.used and {} or outer.lazy_setup) do
            add_between_tests(list, outer, outer.label .. " (setup)", hook)
        end
        outer.used = true
    end
    list[#list + 1] = function()
        for _, outer in ipairs(blocks) do
            if outer.broken then
                return
            end
        end
        schedule(test_steps(test, blocks))
    end
    schedule(list)
end

local run_block

local function run_children(self)
    local list = {}
    for _, hook in ipairs(self.setup) do
        add_between_tests(list, self, self.label .. " (setup)", hook)
    end
    for _, child in ipairs(self.children) do
        list[#list + 1] = function()
            if not self.broken then
                (child.children and run_block or run_test)(child, self)
            end
        end
    end
    list[#list + 1] = function()
        local closing = {}
        for _, hooks in ipairs { self.used and self.lazy_teardown or {}, self.teardown } do
            for _, hook in ipairs(hooks) do
                add_between_tests(closing, self, self.label .. " (teardown)", hook, true)
            end
        end
        schedule(closing)
    end
    schedule(list)
end

function run_block(self)
    local saved = self.insulated and { snapshot(_G), snapshot(loaded) }
    local list = { function() block = self end }
    add_between_tests(list, self, self.label, self)
    list[#list + 1] = function()
        block = nil
        if not self.broken then
            run_children(self)
        end
    end
    list[#list + 1] = saved and function()
        restore(_G, saved[1])
        for name, module in next, loaded do
            saved[2][name] = is_own(name) and module or saved[2][name]
        end
        restore(loaded, saved[2])
    end or nil
    schedule(list)
end

local HOOKS = {
    before_each = "before_each", after_each = "after_each",
    setup = "setup", strict_setup = "setup", before_all = "setup", lazy_setup = "lazy_setup",
    teardown = "teardown", strict_teardown = "teardown", after_all = "teardown", lazy_teardown = "lazy_teardown",
}

local function as_block(entry)
    entry.children, entry.parent, entry.label = {}, block, entry.label or entry.name
    for _, kind in next, HOOKS do
        entry[kind] = {}
    end
    return entry
end

-- Describes what the caller of `what` has declared.
local function declared(what, name, fn)
    if not block then
        error(what .. " belongs in a describe or at the top of the file", 3)
    elseif type(name) == "function" then
        name, fn = nil, name
    end
    local line, level = block.line, 3
    while getinfo(level, "S") and getinfo(level, "S").source ~= host.chunk_name do
        level = level + 1
    end
    line = (getinfo(level, "l") or {}).currentline or line
    name = name == nil and "(line " .. line .. ")" or tostring(name)
    return { name = block.name and block.name .. " " .. name or name, fn = fn, line = line }
end

local function add_child(child)
    block.children[#block.children + 1] = child
end

for what, kind in next, HOOKS do
    globals[what] = function(name, fn)
        local hook = declared(what, name, fn)
        block[kind][#block[kind] + 1] = hook
    end
end

for what, insulated in next, { describe = false, context = false, expose = false, insulate = true } do
    globals[what] = function(name, fn)
        local child = as_block(declared(what, name, fn))
        child.insulated = insulated
        if what == "expose" and not block.parent then
            host.expose()
        end
        add_child(child)
    end
end

for _, what in ipairs { "it", "spec", "test" } do
    globals[what] = function(name, fn)
        add_child(declared(what, name, fn))
    end
end

function globals.pending(name)
    if case.is_test then
        error(PENDING)
    end
    local test = declared("pending", name)
    test.fn = nil
    add_child(test)
end

function globals.finally(fn)
    case.finally[#case.finally + 1] = fn
end

-- Tests always run in the order in which they are written.
function globals.randomize() end

-- Each file has a VM of its own, so what an earlier one has exposed is run again.
local function repeat_exposed(path)
    local environment = snapshot(globals)
    for name, value in next, globals do
        environment[name] = type(value) == "function" and function() end or value
    end
    function environment.expose(name, fn)
        (fn or name)()
    end
    setfenv(assert(loadfile(path)), setmetatable(environment, { __index = _G }))()
end

local function load_file()
    local environment = setmetatable(snapshot(globals), { __index = _G })
    local prefix = ngx.config.prefix()
    for template in ("?.lua ?/init.lua lua/?.lua lib/?.lua src/?.lua src/?/init.lua"):gmatch("%S+") do
        package.path = package.path .. ";" .. prefix .. template
    end
    for _, path in ipairs(host.helpers) do
        setfenv(assert(loadfile(path)), environment)()
    end
    for _, path in ipairs(host.exposed) do
        repeat_exposed(path)
    end
    local source = host.source():gsub("^#!", "--")
    local spec, err = load(source, host.chunk_name, "t", environment)
    if not spec then
        error(err, 0)
    end
    spec()
end

run_block(as_block { label = host.chunk_name:sub(2), fn = load_file, line = 1 })

-- Takes the remaining steps. cut tells that the last one was aborted.
function runner.resume(cut)
    if cut and case then
        case.stopped = true
    end
    while steps[1] do
        local step = steps[#steps]
        steps[#steps] = nil
        step()
    end
    host.finish()
end

return runner
