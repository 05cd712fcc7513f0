local check = require "check"
local yaml = require "yaml"

local function describe(text)
    local events = {}
    for e in yaml.parser(text) do
        events[#events + 1] = e.type:gsub("(%u)%u*_?", "%1") .. (e.anchor and "&" .. e.anchor or "")
            .. (e.tag and "<" .. e.tag .. ">" or "") .. (e.value and ":" .. e.style .. ":" .. e.value or "")
    end
    return table.concat(events, " ")
end

local function rewrite(text)
    local emitter = yaml.emitter()
    for event in yaml.parser(text) do
        local ok, result = emitter.emit(event)
        if result then
            return ok, result
        end
    end
end

check.is("SS SE", describe "# nothing\n")
check.is("SS DS MS S:PLAIN:a SS&x S:SINGLE_QUOTED:1 S<tag:yaml.org,2002:str>:PLAIN:no SE S:PLAIN:b A&x ME DE SE",
    describe "\239\187\191a: &x ['1', !!str no]\r\nb: *x\r\n")
check.is("SS DS S:LITERAL:x\n DE DS S:PLAIN: DE SE", describe "|\n x\n---\n")
check.is("true ---\na: &x\n- '1'\n- {k: ~}\nb: *x\n...\n", rewrite "a: &x\n  - '1'\n  - {k: ~}\nb: *x")
check.is("true --- a\n...\n--- []\n...\n--- &x\n- 1\n...\n", rewrite "a\n--- []\n--- &x\n- 1")
check.is("SS DS S:PLAIN:a DE DS S:LITERAL:%YAML 1.2\n DE SE",
    describe "\239\187\191%YAML 1.2\r\n# c\r\n--- a\n...\n%YAML 1.2 # c\n--- |\n %YAML 1.2\n")

check.fails("not valid UTF-8", yaml.emitter().emit, { type = "SCALAR", value = "\255" })
check.fails("at document: 2, line: 4, column: 1", describe, "a\n---\nb: 1\n- c\n")
check.fails("depth", describe, ("["):rep(5000))
check.fails("larger than 16 MiB", describe, ("#"):rep(2 ^ 24 + 1))
check.is("false unexpected event 'SCALAR'", yaml.emitter().emit { type = "SCALAR", value = "x" })

math.randomseed(16)
local pieces = { "a", ": ", "- ", "\n", " ", "[", "]", "{", "}", ",", "&x ", "*x", "!t ", "'", '"', "|", "? ", "\255" }
for _ = 1, 1000 do
    local text = ("."):rep(math.random(8)):gsub(".", function() return pieces[math.random(#pieces)] end)
    local ok, result = pcall(rewrite, text)
    assert(ok or result:find " at document: ", result)
end
