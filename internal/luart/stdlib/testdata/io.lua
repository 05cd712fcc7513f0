-- luacheck: read globals is fails dir
local name = dir .. "/file"
local f = assert(io.open(name, "w+"))
is("true", f:write("one\n", 2, " ", 0.1 + 0.2, " -0x1p4 1e2x\nlast") == f)
is("0", f:seek("set"))
is("one 2 0.3 -16 100 nil", f:read("*l", "*n", "n", "n", "n", "n", "l"))
is("x\n  last  nil", f:read("L", 0, "*a", "*a", 0))

-- A write goes where the reading stopped.
f:seek("set")
is("on 2", f:read(2), f:seek())
f:seek("set")
f:read(1)
f:write("N")
is("e", f:read())
is("file true closed file nil", io.type(f), f:close(), io.type(f), io.type(1))
is("file (closed)", f)
fails("attempt to use a closed file", f.read, f)

-- Nothing is lost by a script that forgets to close.
local long = ("x"):rep(10000)
io.open(name, "a"):write("\n", long)
local lines = {}
for line in io.lines(name) do lines[#lines + 1] = line end
is("4 oNe true", #lines, lines[1], lines[4] == long)
is("o Ne", io.lines(name, 1, "l")())

is("nil " .. name .. ": Invalid argument 22", io.open(name, "q"))
is("nil Is a directory 21", io.open(dir):read(1))
is("nil Bad file descriptor 9", io.open(name):write("x"))
is("nil cannot close standard file", io.stdout:close())
fails("No such file or directory", io.lines, dir .. "/none")
fails("invalid format", f.read, io.tmpfile(), "x")

io.output(name)
io.write("redirected")
io.close()
fails("standard file is closed", io.write, "x")
io.input(name)
is("redirected", io.read("a"))

local pipe = io.popen("echo $VISIBLE; exit 2")
is("yes\n nil exit 2", pipe:read("a"), pipe:close())
pipe = io.popen("cat > '" .. name .. "'", "w")
is("true exit 0", pipe:write("piped"):close())
is("piped", io.open(name):read("a"))
