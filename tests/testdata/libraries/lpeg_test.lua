local check = require "check"
local lpeg, re = require "lpeg", require "re"
local P, R, S, V, C, Cc, Cg = lpeg.P, lpeg.R, lpeg.S, lpeg.V, lpeg.C, lpeg.Cc, lpeg.Cg
local json = require("cjson").encode

local word, digits = R("az", "AZ") ^ 1, R "09" ^ 1
check.is("4 nil 6", word:match "abc1", word:match "1", word:match("12 ab", -2))
check.is("pattern nil", lpeg.type(word), lpeg.type "word")
check.is("3 nil 2", (P "a" ^ -2):match "aaa", (P "a" ^ 2):match "a", (1 * lpeg.B "x"):match "x")
check.is("3 nil", lpeg.utfR(0x80, 0x7ff):match "é", lpeg.utfR(0, 0x10ffff):match "\255")
check.is("3", (lpeg.locale().punct ^ 1):match "?~a")

-- Captures.
check.is("k=1 k 1", C(C(word) * "=" * C(digits)):match "k=1")
check.is("1:k (k=1) %", ((C(word) * "=" * C(digits)) / "%2:%1 (%0) %%"):match "k=1")
check.is("nil 2 x 1", (Cc(nil, 2) * lpeg.Carg(1) * lpeg.Cp()):match("", 1, "x"))
check.is('{"key":"k"}', json(lpeg.Ct(Cg(word, "key")):match "k"))
check.is("one-b", lpeg.Cs((word / { a = "one" } + 1) ^ 0):match "a-b")
local number, add = digits / tonumber, function(a, b) return a + b end
check.is("6", lpeg.Cf(number * ("+" * number) ^ 0, add):match "1+2+3")
check.is("6", (number * ("+" * number % add) ^ 0):match "1+2+3")
local same = lpeg.Cmt(C(word) * lpeg.Cb "tag", function(_, _, a, b) return a == b, a end)
check.is("b nil", (Cg(word, "tag") * "/" * same):match "b/b", (Cg(word, "tag") * "/" * same):match "b/i")
-- A match-time capture of an alternative that failed leaves nothing behind.
check.is("a", (lpeg.Cmt(1, function() return true, "lost" end) * "x" + C(1)):match "ab")

-- Grammars, and searches that recurse once for each byte.
check.is("9", P { "(" * (1 - S "()" + V(1)) ^ 0 * ")" }:match "(a(b)(c))" - 1)
check.is("300002", P { "!" + 1 * V(1) }:match(("x"):rep(300000) .. "!"))
check.fails("rule 'a' may be left recursive", P, { "a", a = P "x" ^ -1 * V "b", b = #V "a" })
check.fails("rule 'b' undefined in given grammar", P, { V "b" })
check.fails("empty loop in rule '1'", P, { V "b" ^ 0, b = P "x" ^ 0 })
check.fails("rule 'b' used outside a grammar", lpeg.match, V "b", "")
check.fails("loop body may accept empty string", function() return P "" ^ 1 end)
check.fails("invalid position", lpeg.match, function() return 9 end, "")

-- Limits.
check.fails("backtrack stack overflow", lpeg.match, { "(" * V(1) * ")" }, ("("):rep(200000))
check.fails("subcapture nesting too deep", lpeg.match, { C("(" * V(1) ^ -1) }, ("("):rep(5000))
check.fails("pattern too large", function() return word ^ 1e9 end)
check.fails("pattern too large", function() for _ = 1, 64 do word = word * word end end)
local endless = {}
endless[1] = endless
check.fails("nested too deeply", P, endless)

check.is('["a",["b","c"]]', json(re.match("(a (b c))", [[
    list <- "(" {| (item " "?)* |} ")"  -- a comment
    item <- {%a+} / list
]])))
check.is("3 5", re.find("ab123", "[0-9]^+2"))
check.is("<a>b<e>", re.gsub("abe", "[aeiou]", "<%0>"))
check.is("42 nil", re.compile("%d+ -> number !.", { number = tonumber }):match "42", re.match("ab", "{:x: . :} =x"))
check.fails("pattern error near ')'", re.compile, "'a' )")
check.fails("undefined name: f", re.compile, ". -> f")

-- Random patterns match as a direct reading of their definitions does.
math.randomseed(16)
local function random_pattern(depth)
    local kind = math.random(depth == 0 and 2 or 9)
    if kind == 1 then
        local text = ({ "a", "b", "ab", "ba", "" })[math.random(5)]
        return P(text), function(s, i) return s:sub(i, i + #text - 1) == text and i + #text end
    elseif kind == 2 then
        return S "bc", function(s, i) return s:find("^[bc]", i) and i + 1 end
    end
    local p, f = random_pattern(depth - 1)
    local q, g = random_pattern(depth - 1)
    if kind == 3 then
        return p * q, function(s, i) i = f(s, i) return i and g(s, i) end
    elseif kind == 4 then
        return p + q, function(s, i) return f(s, i) or g(s, i) end
    elseif kind == 5 then
        return p - q, function(s, i) return not g(s, i) and f(s, i) end
    elseif kind == 6 then
        return #p * q, function(s, i) return f(s, i) and g(s, i) end
    elseif kind == 7 then
        return P { V "q" ^ -1 * V "p", p = p, q = q }, function(s, i) return f(s, g(s, i) or i) end
    elseif kind == 8 then
        return C(p) / 0, f
    end
    return (p * 1) ^ 0, function(s, i)
        while (f(s, i) or math.huge) <= #s do
            i = f(s, i) + 1
        end
        return i
    end
end
local function random_text(alphabet, length)
    return (("."):rep(math.random(0, length)):gsub(".", function()
        local at = math.random(#alphabet)
        return alphabet:sub(at, at)
    end))
end
for _ = 1, 500 do
    local pattern, reference = random_pattern(4)
    for _ = 1, 8 do
        local subject = random_text("abc", 7)
        check.is(tostring(reference(subject, 1) or nil), pattern:match(subject))
    end
    local ok, result = pcall(re.match, "aa", random_text([[a<-'[]^{}:~|()%*+?/.!=1 ]], 10))
    assert(ok or not result:find "attempt to" and not result:find "runtime error", result)
end
