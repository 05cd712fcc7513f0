std = "ngx_lua"
max_line_length = 120
self = false
exclude_files = { "bin", "dist" }

-- What OpenResty's LuaJIT adds to the standard library.
read_globals = {
    "rawlen",
    table = { fields = { "pack", "unpack", "move", "new", "clear", "clone", "nkeys", "isempty", "isarray" } },
}

files["**/*_spec.lua"] = { std = "+busted", read_globals = { "match" } }
