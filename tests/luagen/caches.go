package luagen

import (
	"strconv"
	"strings"
)

// caches returns a loop that runs the same few places again and again, while what
// a compiler might remember about them changes: the keys of the table t, its
// metatable, the built-in functions and the environment.
func (g *generator) caches() string {
	var body strings.Builder
	for range 3 + g.IntN(6) {
		action := g.pick(g.use(), g.use(), g.changeKeys(), g.changeMeta(), g.changeGlobals(), g.builtin())
		if g.chance(40) {
			action = "if i % " + strconv.Itoa(2+g.IntN(4)) + " == " + strconv.Itoa(g.IntN(2)) + " then " + action + " end"
		}
		body.WriteString(action + ";\n")
	}
	// Past a few tens of calls, a function changes from one tier to the other.
	turns := g.pick("4", "7", "7", "26")
	head := "do local tables, classes, sum = samples(" + strconv.Itoa(g.IntN(100)) + ") local function turn(i)\n" +
		"local t, class = tables[i % " + g.pick("1", "2", "#tables") + " + 1], classes[i % " + g.pick("1", "#classes") + " + 1]\n"
	return head + body.String() + "end for i = 1, " + turns + " do " + g.pick("turn(i)", "result(pcall(turn, i))") +
		" end restore() out(sum, unpack(tables)) end"
}

// withNames fills in a field's name for each @, and a value for each ?.
func (g *generator) withNames(forms ...string) string {
	var out strings.Builder
	for _, c := range g.pick(forms...) {
		switch c {
		case '@':
			out.WriteString(g.pick("a", "b", "c", "d", "k7", "k20"))
		case '?':
			out.WriteString(g.pick("i", "i", "nil", "nil", "false", "'v'", "i / 2"))
		default:
			out.WriteRune(c)
		}
	}
	return out.String()
}

func (g *generator) use() string {
	return g.withNames("out(t.@, t.@)", "out(t.@, rawget(t, '@'))", "out(t['k' .. i], t[i], t[1])", "out(t:get())",
		"out(t.get and t:get(), t.@)", "out(@, @)", "out(('Ab'):upper(), ('ab').@)", "out(next(t) == nil)",
		"for k, v in pairs(t) do sum = sum + #tostring(k) + #tostring(v) end",
		"for k, v, none in ipairs(t) do out(k, v, none) end", "out(t == tables[1], t ~= tables[2])")
}

func (g *generator) changeKeys() string {
	return g.withNames("t.@ = ?", "t.@ = ?", "t.@, t.@ = ?, t.@", "t['k' .. i] = ?", "rawset(t, '@', ?)", "t[i] = ?",
		"t[i + 0.5], t[true] = ?, ?", "fill(t, 12, true)", "fill(t, 40, i) fill(t, 39, nil) t.new = ?", "fill(t, 40, nil)",
		"for k in pairs(t) do t[k] = nil end", "for k, v in next, t do t[k] = v ~= i and 1 or nil end",
		"while next(t) ~= nil do t[next(t)] = nil end", "t = {@ = i} t.@ = ? t.@ = ? tables[1] = t",
		"t = {} if i % 2 == 0 then t.@ = i end t.@ = i t.@ = ? tables[2] = t")
}

func (g *generator) changeMeta() string {
	return g.withNames("setmetatable(t, class)", "setmetatable(t, class)", "setmetatable(t, nil)", "class.@ = ?",
		"class.get = function(self) return rawget(self, '@'), i end", "class.get = nil", "class.__index = class",
		"class.__index = nil", "class.__index = function(_, k) return k ~= 'get' and k or nil end", "class.__index = {@ = i}",
		"class.__newindex = function(self, k, v) out(k) rawset(self, k, v) end", "class.__newindex = {}",
		"class.__newindex = nil", "fill(class, 40, i) fill(class, 40, nil) class.new = i",
		"setmetatable(classes[1], class ~= classes[1] and class or nil)", "class.__eq = pass",
		"class.__add, class.__mul = callable, callable out(pcall(function() return t + 1, '2' * t end))",
		"class.__eq = callable")
}

func (g *generator) changeGlobals() string {
	return g.withNames("@ = ?", "setfenv(1, setmetatable({@ = i}, {__index = getfenv(2)}))",
		"setfenv(turn, setmetatable({@ = i, type = id}, {__index = getfenv(turn)}))", "replace(getfenv(1), 'type', id)",
		"replace(getfenv(1), 'ipairs', function() return upto(2) end)", "replace(getfenv(1), 'select', pass)",
		"replace(math, 'floor', math.ceil)", "replace(math, 'max', pass)", "replace(string, 'upper', string.lower)",
		"replace(string, 'byte', string.len)", "replace(string, '@', i)",
		"replace(getmetatable(''), '__index', {upper = id, sub = string.sub})", "restore()")
}

// builtin calls one with arguments that are sometimes unusual.
func (g *generator) builtin() string {
	n := func() string {
		return g.pick("i", "i", "i - 3", "i / 2", "-i", "0", "2", "2", "'2'", "nil", "2^31 + i", "t")
	}
	s := g.pick("'a,bc,d'", "'a,bc,d'", "''", "i", "nil")
	call := g.pick("type("+n()+")", "math.floor("+n()+")", "math.max("+n()+", 1, "+n()+")", "math.min("+n()+")",
		"select("+g.pick("'#'", "i", "-1", "2", "1.5")+", 1, nil, i)", "bit.band("+n()+", "+n()+", 7)",
		"bit.lshift("+n()+", "+n()+")", "string.byte("+s+", "+n()+")", "string.byte("+s+", i, "+n()+")", "string.len("+s+")",
		"string.sub("+s+", "+n()+", "+n()+")", "string.find("+s+", ',', i % 2 + 1, true)", "string.char(i + 64)",
		"tonumber("+n()+")", "tostring("+s+")", "assert(i, "+n()+", 3)", "rawget(t, "+n()+")", "getmetatable(t) == class")
	return g.pick("out("+call+")", "out(("+call+"), 0)", "local x, y = "+call+" out(x, y)")
}
