local check = require "check"
local lfs = require "lfs"

local home = arg[1]
assert(lfs.chdir(home))
check.is("true", lfs.mkdir "d")
check.is("nil File exists 17", lfs.mkdir "d")
local file = assert(io.open("d/f", "w"))
assert(file:write "four" and file:flush() and lfs.touch("d/f", 10, 20) and lfs.link("f", "d/l", true))

local about = lfs.attributes "d/l"
check.is("file 4 10 20 rw", about.mode, about.size, about.access, about.modification, about.permissions:sub(1, 2))
check.is("link f", lfs.symlinkattributes("d/l", "mode"), lfs.symlinkattributes("d/l").target)
check.is("nil cannot obtain information from file 'none': No such file or directory 2", lfs.attributes "none")
check.fails("invalid attribute name 'age'", lfs.attributes, "d", "age")

local names = {}
for name in lfs.dir(lfs.currentdir() .. "/d") do
    names[#names + 1] = name
end
table.sort(names)
check.is(". .. f l", unpack(names))
check.fails("cannot open d/f: Not a directory", lfs.dir, "d/f")

-- Another worker's handle is kept out as another process would be.
local other = assert(io.open("d/f", "a"))
check.is("true nil", lfs.lock(file, "w"), (lfs.lock(other, "w")))
check.is("true true", lfs.unlock(file), lfs.lock(other, "w"))
local lock = assert(lfs.lock_dir "d")
check.is("nil File exists", lfs.lock_dir "d")
lock:free()
assert(os.remove "d/f" and os.remove "d/l" and lfs.rmdir "d")
