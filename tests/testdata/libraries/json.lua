local check = require "check"
local is, fails = check.is, check.fails
local cjson, safe = require "cjson", require "cjson.safe"

-- Encoding.
is('[1,-0.5,1e+15,1700000000.123,true,null,"a\\/\\n\\u0000\\u007f\255"]',
    cjson.encode { 1, -0.5, 1e15, 1700000000.123, true, ngx.null, "a/\n\0\127\255" })
is('{} [] null {"2.5":1} [1,null,3]', cjson.encode {}, cjson.encode(cjson.empty_array), cjson.encode(nil),
    cjson.encode { [2.5] = 1 }, cjson.encode { [1] = 1, [3] = 3 })
is("[] [7]", cjson.encode(setmetatable({}, cjson.empty_array_mt)),
    cjson.encode(setmetatable({ 7, ignored = 1 }, safe.array_mt)))
is("[2,4]", cjson.encode(setmetatable({}, {
    __len = function() return 2 end,
    __index = function(_, i) return i * 2 end,
})))
fails("Cannot serialise function: type not supported", cjson.encode, { print })
fails("Cannot serialise number: must not be NaN or Infinity", cjson.encode, 1 / 0)
fails("Cannot serialise boolean: table key must be a number or string", cjson.encode, { [true] = 1 })
fails("Cannot serialise table: excessively sparse array", cjson.encode, { [1000] = 1 })
fails("expected 1 argument", cjson.encode, 1, 2)
local cycle = {}
cycle[1] = cycle
is("nil Cannot serialise, excessive nesting (1001)", safe.encode(cycle))

-- Decoding.
local doc = cjson.decode ' {"a": [1, 2.5e1, null], "b": "\\u00e9\\ud83d\\ude00\\t", "c": {}} '
is("25 true é😀\t nil", doc.a[2], doc.a[3] == cjson.null, doc.b, next(doc.c))
is("16 10 1 inf -inf nan 1e+30",
    unpack(cjson.decode "[0x10, 010, +1, Infinity, -inf, NaN, 1000000000000000000000000000000]"))
for text, want in pairs {
    [""] = "Expected value but found T_END at character 1",
    ["[1,]"] = "Expected value but found T_ARR_END at character 4",
    ["[1 2]"] = "Expected comma or array end but found T_NUMBER at character 4",
    ["{1:2}"] = "Expected object key string but found T_NUMBER at character 2",
    ['{"a" 1}'] = "Expected colon but found T_NUMBER at character 6",
    ['{"a":1 "b"}'] = "Expected comma or object end but found T_STRING at character 8",
    ["1e"] = "Expected the end but found invalid token at character 2",
    ["-"] = "Expected value but found invalid number at character 1",
    ["nul"] = "Expected value but found invalid token at character 1",
    ['"abc'] = "Expected value but found unexpected end of string at character 5",
    ['"a\\q"'] = "Expected value but found invalid escape code at character 3",
    ['"\\ud83dx"'] = "Expected value but found invalid unicode escape code at character 2",
    ["[\0]\0"] = "JSON parser does not support UTF-16 or UTF-32",
    [("["):rep(1e6)] = "Found too many nested data structures (1001) at character 1001",
} do
    is("nil " .. want, safe.decode(text))
end

-- Options belong to their instance.
local json = safe.new()
is("false 2 10", json.encode_sparse_array())
is('true 2 10', json.encode_sparse_array(true))
is('{"1000":1}', json.encode { [1000] = 1 })
is("false false 16", json.encode_empty_table_as_object(false), json.encode_escape_forward_slash("off"),
    json.encode_number_precision(16))
is('[[],"/",1234567890123456]', json.encode { {}, "/", 1234567890123456 })
is('[{},"\\/",1.2345678901235e+15]', cjson.encode { {}, "/", 1234567890123456 })
is("null null", json.encode_invalid_numbers("null"), json.encode(0 / 0))
is("true [NaN,-Infinity]", json.encode_invalid_numbers(true), json.encode { 0 / 0, -1 / 0 })
is("true [1]", json.encode_skip_unsupported_value_types(true), json.encode { print, print, 1, print })
is("false nil Expected value but found invalid number at character 1",
    json.decode_invalid_numbers(false), json.decode "0x1")
is("true true", json.decode_array_with_array_mt(true), getmetatable(json.decode "[]") == cjson.array_mt)
is("true 1", json.decode_allow_comment(true), json.decode "/* a */ 1 // b")
is('- {\n-"a": [\n--1\n-]\n}', json.encode_indent("-"), json.encode { a = { 1 } })
is("1 nil Cannot serialise, excessive nesting (2)", json.encode_max_depth(1), json.encode { {} })
json.decode_max_depth(1e9)
is("nil Found too many nested data structures (8001) at character 8001", json.decode(("["):rep(1e6)))
fails("expected integer between 1 and 16", json.encode_number_precision, 17)
fails("found too many arguments", json.encode_keep_buffer, true, true)
