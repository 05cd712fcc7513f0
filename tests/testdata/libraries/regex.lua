local check = require "check"
local is, fails = check.is, check.fails
local re, split = ngx.re, require("ngx.re").split

local m = re.match("id=42", [[(?<key>\w+)=(x)?(\d+)]], "jo")
is("id=42 id id false 42", m[0], m[1], m.key, m[2], m[3])
is("a,b", table.concat(re.match("ab", "(?<n>a)(?<n>x)?(?<n>b)", "D").n, ","))
is("nil", re.match("a", "b"))
is("ab nil", re.match("ab", "(a)|ab", "d")[0], re.match("ab", "(a)|ab", "d")[1])
is('nil pcre_compile() failed: missing ) in "(a"', re.match("a", "(a"))
is("nil pcre_exec() failed: -10", re.match("\255", ".", "u"))
fails('unknown flag "Z" (flags "iZ")', re.match, "a", "a", "iZ")

local ctx = { pos = 2 }
is("3 4", re.find("1 22 333", [[\d+]], "", ctx))
is("333 9", re.match("1 22 333", [[\d+]], "", ctx)[0], ctx.pos)
is("2 2", re.find("ab", "a(b)", "", nil, 1))
is("nil nil nth out of bound", re.find("ab", "a(b)", "", nil, 2))

local words = {}
for word in re.gmatch("é b", [[\S*]], "u") do
    words[#words + 1] = word[0]
end
is("é,,b,", table.concat(words, ","))

is("[b$a]1ab 1", re.sub("abab", "(a)(b)", "[$2$$${1}$9]1"))
is("-a-b- 3", re.gsub("ab", "x*", "-"))
is("<A.><B.> 2", re.gsub("ab", ".", function(letter)
    return "<" .. re.gsub(letter[0]:upper(), ".", "$0.") .. ">"
end))
is("nil nil failed to compile the replacement template", re.sub("a", "a", "$name"))

local function fields(...) return table.concat(split(...), "|") end
is("a|b||c", fields("a,b,,c,,", ","))
is("|a|b,c", fields(",a,b,c", ",", nil, nil, 3))
is("a|,|b", fields("a,b", "(,)"))
is("a|b|c", fields("abc", ""))
is("c|d", fields("a,b,c,d", ",", nil, { pos = 5 }))
is("nil", split("a", ",", nil, nil, nil, { 1, 2 })[2])

-- More patterns than the cache holds.
for i = 1, 1500 do
    is(tostring(i), re.match("n" .. i, "^n(" .. i .. ")$", "o")[1])
end
is("-é- 2", re.gsub("é", "", "-", "u"))
