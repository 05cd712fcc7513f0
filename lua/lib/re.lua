-- LPeg's re module: patterns written as text. A recursive descent parser builds them.
local lpeg = require "lpeg"

local P = lpeg.P
local NAME = "[%a_][%w_]*"

local classes = lpeg.locale { nl = P "\n" }
for letter, name in pairs {
    a = "alpha", c = "cntrl", d = "digit", g = "graph", l = "lower",
    p = "punct", s = "space", u = "upper", w = "alnum", x = "xdigit",
} do
    classes[letter], classes[letter:upper()] = classes[name], 1 - classes[name]
end

local Parser = {}
Parser.__index = Parser

function Parser:fail()
    local rest = self.text:sub(self.at)
    error(("pattern error near '%s'"):format(#rest > 21 and rest:sub(1, 21) .. "..." or rest), 0)
end

-- Consumes what a Lua pattern matches here, and returns its capture, or true.
function Parser:raw(pattern)
    local _, last, capture = self.text:find("^" .. pattern, self.at)
    if last then
        self.at = last + 1
        return capture or true
    end
end

function Parser:blank()
    repeat self:raw "%s*" until not self:raw "%-%-[^\n]*"
end

function Parser:take(pattern)
    self:blank()
    return self:raw(pattern)
end

function Parser:expect(pattern)
    return self:take(pattern) or self:fail()
end

function Parser:name()
    return self:expect("(" .. NAME .. ")")
end

function Parser:quoted()
    return self:take "'([^']*)'" or self:take '"([^"]*)"'
end

function Parser:definition()
    local name = self:name()
    return self.definitions[name] or error("undefined name: " .. name, 0)
end

function Parser:class_name()
    local name = self:raw("%%(" .. NAME .. ")")
    return name and (self.definitions[name] or classes[name] or error("name '" .. name .. "' undefined", 0))
end

function Parser:at_rule()
    local from = self.at
    local found = self:take(NAME) and self:take "<%-"
    self.at = from
    return found
end

function Parser:class()
    local negated, set = self:raw "%^", P(false)
    repeat
        local item = self:class_name()
        if not item then
            local range = self:raw "(.%-[^%]])"
            item = range and lpeg.R(range:sub(1, 1) .. range:sub(3)) or self:raw "(.)" or self:fail()
        end
        set = set + item
    until self:raw "%]"
    return negated and 1 - set or set
end

function Parser:enclosed(closer)
    local inner = self:expression()
    self:expect(closer)
    return inner
end

local function repeats_capture(subject, at, text)
    return type(text) == "string" and subject:sub(at, at + #text - 1) == text and at + #text
end

-- What follows each opening token. A longer token comes before its prefix.
local openers = {
    { "%(", function(self) return self:enclosed "%)" end },
    { "%[", Parser.class },
    { "%.", function() return P(1) end },
    { "=", function(self) return lpeg.Cmt(lpeg.Cb(self:name()), repeats_capture) end },
    { "{}", function() return lpeg.Cp() end },
    { "{~", function(self) return lpeg.Cs(self:enclosed "~}") end },
    { "{|", function(self) return lpeg.Ct(self:enclosed "|}") end },
    { "{:", function(self)
        local name = self:raw("(" .. NAME .. "):")
        return lpeg.Cg(self:enclosed ":}", name)
    end },
    { "{", function(self) return lpeg.C(self:enclosed "}") end },
}

function Parser:primary()
    local literal = self:quoted() or self:class_name()
    if literal then
        return P(literal)
    end
    for _, opener in ipairs(openers) do
        if self:raw(opener[1]) then
            return opener[2](self)
        end
    end
    local name = not self:at_rule() and (self:raw("(" .. NAME .. ")") or self:raw("<(" .. NAME .. ")>"))
    if name and not self.in_grammar then
        error("rule '" .. name .. "' used outside a grammar", 0)
    end
    return name and lpeg.V(name)
end

local function times(pattern, count)
    if count == 0 then
        return P(true)
    end
    local half = times(pattern, math.floor(count / 2))
    return half * half * (count % 2 == 0 or pattern)
end

local suffixes = {
    { "%+", function(_, p) return p ^ 1 end },
    { "%*", function(_, p) return p ^ 0 end },
    { "%?", function(_, p) return p ^ -1 end },
    { "%^", function(self, p)
        local exactly = self:raw "(%d%d?%d?%d?%d?%d?%d?%d?)"
        return exactly and times(p, tonumber(exactly)) or p ^ tonumber(self:expect "([+-]%d+)")
    end },
    { "%->", function(self, p)
        if self:take "{}" then
            return lpeg.Ct(p)
        end
        return p / (self:quoted() or tonumber(self:take "(%d+)" or "") or self:definition())
    end },
    { "=>", function(self, p) return lpeg.Cmt(p, self:definition()) end },
    { "~>", function(self, p) return lpeg.Cf(p, self:definition()) end },
    { ">>", function(self, p) return p % self:definition() end },
}

function Parser:with_suffixes(pattern)
    self:blank()
    for _, suffix in ipairs(suffixes) do
        if self:raw(suffix[1]) then
            return self:with_suffixes(suffix[2](self, pattern))
        end
    end
    return pattern
end

function Parser:term()
    local prefix = self:take "([&!])"
    if prefix then
        local operand = self:term() or self:fail()
        return prefix == "&" and #operand or -operand
    end
    local primary = self:primary()
    return primary and self:with_suffixes(primary) or nil
end

function Parser:choice()
    local choice
    repeat
        local sequence = self:term() or P(true)
        for term in self.term, self do
            sequence = sequence * term
        end
        choice = choice and choice + sequence or sequence
    until not self:take "/"
    return choice
end

function Parser:expression()
    if not self:at_rule() then
        return self:choice()
    end
    local rules, outer = {}, self.in_grammar
    self.in_grammar = true
    while self:at_rule() do
        local name = self:name()
        self:expect "<%-"
        if rules[name] then
            error("'" .. name .. "' already defined as a rule", 0)
        end
        rules[1], rules[name] = rules[1] or name, self:choice()
    end
    self.in_grammar = outer
    return P(rules)
end

local re = {}

function re.compile(text, definitions)
    if lpeg.type(text) then
        return text
    end
    return setmetatable({ text = text, at = 1, definitions = definitions or {} }, Parser):enclosed "$"
end

-- Returns a function that remembers its last few hundred results.
local function cached(build)
    local results, count = {}, 0
    return function(key)
        if not results[key] then
            if count == 500 then
                results, count = {}, 0
            end
            results[key], count = build(key), count + 1
        end
        return results[key]
    end
end

local compiled = cached(re.compile)
local search = cached(function(text)
    return P { lpeg.Cp() * (compiled(text) / 0) * lpeg.Cp() + 1 * lpeg.V(1) }
end)

function re.match(subject, text, init)
    return compiled(text):match(subject, init or 1)
end

function re.find(subject, text, init)
    local first, after = search(text):match(subject, init or 1)
    if not first then
        return nil
    end
    return first, after - 1
end

function re.gsub(subject, text, replacement)
    return lpeg.Cs((compiled(text) / replacement + 1) ^ 0):match(subject)
end

-- The classes are always those of the C locale.
function re.updatelocale() end

return re
