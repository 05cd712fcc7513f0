-- The assertions about values. Each takes the assertion's state and its arguments, and returns whether
-- it holds, a list of results or nil, and a function that words a failure. That is given "" or "not ".
local host = require "gateway.test.host"
local values = require "gateway.test.values"

local show, pack = values.show, values.pack

local checks = {}

local function note(state, message)
    if message ~= nil then
        state.failure_message = message
    end
end

local function need(args, count, name)
    if args.n < count then
        error(("assert.%s needs %d arguments, but got %d"):format(name, count, args.n), 0)
    end
end

local function expecting(what, got)
    return function(negation) return "expected " .. negation .. what() .. ", got " .. show(got) end
end

local function text(words)
    return function() return words end
end

local function comparing(expected, got)
    return function(negation)
        local want, have = show(expected), show(got)
        if negation ~= "" then
            return "expected something other than " .. want
        elseif want == have then
            return "expected " .. tostring(expected) .. ", got " .. tostring(got) .. ", which only looks the same"
        elseif type(expected) == "string" and type(got) == "string" and (expected .. got):find("\n.") then
            return "the strings differ\n" .. host.diff(expected, got)
        elseif type(expected) == "table" and type(got) == "table" then
            return "the tables differ\n" .. host.diff(want, have)
        end
        return "the values differ\n- expected " .. want .. "\n+ got      " .. have
    end
end

function checks.equal(state, args)
    need(args, 2, "equal")
    note(state, args[3])
    return args[1] == args[2], nil, comparing(args[1], args[2])
end

function checks.same(state, args)
    need(args, 2, "same")
    note(state, args[3])
    return values.same(args[1], args[2]), nil, comparing(args[1], args[2])
end

function checks.near(state, args)
    local expected, got, tolerance = tonumber(args[1]), tonumber(args[2]), tonumber(args[3])
    if not (expected and got and tolerance) then
        error("assert.near needs three numbers, but got " .. values.show_list(args), 0)
    end
    note(state, args[4])
    return math.abs(got - expected) <= tolerance or got == expected, nil,
        expecting(text(show(expected) .. " +/- " .. show(tolerance)), got)
end

-- Takes a pattern and a subject, then any of a message, a start and `plain`.
local function find(state, pattern, subject, args)
    local options = {}
    for i = 3, args.n do
        if type(args[i]) == "boolean" then
            options.plain = args[i]
        elseif tonumber(args[i]) then
            options.init = tonumber(args[i])
        else
            note(state, args[i])
        end
    end
    if options.plain then
        return subject:find(pattern, options.init, true) and pack(pattern)
    end
    local captures = pack(subject:match(pattern, options.init))
    return captures[1] and captures
end

local function as_text(value)
    if type(value) == "string" or type(value) == "number" or values.metamethod(value, "__tostring") then
        return tostring(value)
    end
end

function checks.matches(state, args)
    local subject = as_text(args[2])
    if type(args[1]) ~= "string" or not subject then
        error("assert.matches needs a pattern and a string, but got " .. values.show_list(args), 0)
    end
    local captures = find(state, args[1], subject, args)
    return captures, captures, expecting(function() return "a match for " .. show(args[1]) end, subject)
end

-- Returns whether fn raised an error, and that error without its position.
local function provoke(fn)
    if not values.callable(fn) then
        error("expected a function to call, got " .. show(fn), 0)
    end
    local ok, err = pcall(fn)
    if type(err) == "string" then
        err = err:gsub("^.-:%d+: ", "", 1)
    end
    return not ok, err
end

local function about_error(what, raised, err)
    return function(negation)
        return "expected " .. (negation == "" and "an" or "no") .. " error" .. what
            .. ", got " .. (raised and show(err) or "none")
    end
end

function checks.error(state, args)
    local expected, raised, err = args[2], provoke(args[1])
    note(state, args[3])
    local holds = raised
    if raised and type(expected) == "string" then
        holds = as_text(err) == expected
    elseif raised and type(expected) == "number" then
        holds = tonumber(err) == expected
    elseif raised and expected ~= nil then
        holds = values.same(expected, err)
    end
    return holds, pack(err), about_error(expected == nil and "" or " " .. show(expected), raised, err)
end

function checks.error_matches(state, args)
    need(args, 2, "error_matches")
    local raised, err = provoke(args[1])
    local captures = raised and as_text(err) and find(state, args[2] or "", as_text(err), args)
    return captures, captures or pack(err), about_error(" that matches " .. show(args[2]), raised, err)
end

function checks.unique(state, args)
    local list, deep, seen = args[1], args[2] == true, {}
    note(state, type(args[2]) == "string" and args[2] or args[3])
    local holds = true
    for _, item in pairs(list) do
        for _, other in ipairs(seen) do
            holds = holds and not (item == other[1] or deep and values.same(item, other[1]))
        end
        seen[#seen + 1] = { item }
    end
    return holds, nil, expecting(text("unique items"), list)
end

function checks.returned_arguments(_, args)
    return args[1] == args.n - 1, nil, expecting(text(show(args[1]) .. " values"), args.n - 1)
end

local function predicate(name, what, test)
    checks[name] = function(state, args)
        note(state, args[2])
        return test(args[1]), nil, expecting(text(what), args[1])
    end
end

predicate("true", "true", function(value) return value == true end)
predicate("false", "false", function(value) return value == false end)
predicate("truthy", "a true value", function(value) return value end)
predicate("falsy", "nil or false", function(value) return not value end)
for name in ("nil boolean number string table function userdata thread"):gmatch("%a+") do
    predicate(name, name == "nil" and name or "a " .. name, function(value) return type(value) == name end)
end

checks.equals, checks.match, checks.errors = checks.equal, checks.matches, checks.error
checks.error_match, checks.matches_error = checks.error_matches, checks.error_matches
checks.match_error = checks.error_matches

return checks
