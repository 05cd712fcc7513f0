package stdlib

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

var (
	cases = flag.Int("cases", 1500, "how many calls of each kind to compare with LuaJIT")
	seed  = flag.Uint64("seed", 1, "the seed of those calls")
)

// report prints a call's results or its error on one line.
const report = `
local function show(...)
  for i = 1, select("#", ...) do
    local v = select(i, ...)
    io.write(type(v), ":", (string.format("%q", tostring(v)):gsub("\n", "n")), " ")
  end
  io.write("\n")
end
function T(...) show(pcall(...)) end
function gmatch(s, p)
  local all, step = {}, string.gmatch(s, p)
  while true do
    local ok, a, b = pcall(step)
    if not a then return table.concat(all, "|") end
    all[#all + 1] = tostring(a) .. "," .. tostring(b)
    if not ok then return table.concat(all, "|") end
  end
end
function swap(a, b) if a ~= "a" then return tostring(b) .. a end end
function sorted(t)
  table.sort(t, function(a, b) return a % 5 < b % 5 end)
  return table.concat(t, " ")
end
function drawn(seed, ...) math.randomseed(seed) return math.random(), math.random(...) end
`

// TestAgainstLuaJIT runs random calls here and on the luajit program.
func TestAgainstLuaJIT(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("luajit"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip("luajit is not installed")
	}
	for name, call := range map[string]func(calls) string{
		"patterns": calls.patternCall, "formats": calls.formatCall, "others": calls.otherCall,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := calls{rand.New(rand.NewPCG(*seed, 0))}
			for left := *cases; left > 0 && !t.Failed(); left -= 1500 {
				lines := make([]string, min(left, 1500))
				for i := range lines {
					lines[i] = "T(" + call(g) + ");"
				}
				compare(t, lines)
			}
		})
	}
}

func compare(t *testing.T, lines []string) {
	source := report + strings.Join(lines, "\n")
	cmd := exec.Command("luajit", "-joff", "-")
	cmd.Stdin = strings.NewReader(source)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("luajit: %v: %s", err, out[max(len(out)-500, 0):])
	}
	want, got := strings.Split(string(out), "\n"), strings.Split(newVM().run(t, "stdin", source), "\n")
	if len(want) != len(lines)+1 || len(got) != len(want) {
		t.Fatalf("%d calls gave %d lines here and %d on LuaJIT", len(lines), len(got)-1, len(want)-1)
	}
	for i, line := range lines {
		if got[i] != want[i] {
			t.Errorf("%s\n  here:   %s\n  LuaJIT: %s", line, got[i], want[i])
		}
	}
}

// calls generates the argument lists of pcall, as Lua source.
type calls struct{ *rand.Rand }

func (g calls) one(options ...string) string { return options[g.IntN(len(options))] }

func (g calls) word(words string) string { return g.one(strings.Fields(words)...) }

func (g calls) several(most int, part func() string) string {
	var b strings.Builder
	for range g.IntN(most + 1) {
		b.WriteString(part())
	}
	return b.String()
}

func (g calls) maybe(oneIn int, s string) string {
	if g.IntN(oneIn) == 0 {
		return s
	}
	return ""
}

func quote(s string) string {
	out := `"`
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			out += fmt.Sprintf(`\%03d`, c)
		} else {
			out += string(c)
		}
	}
	return out + `"`
}

func (g calls) char() string {
	if g.IntN(20) == 0 {
		return string([]byte{byte(g.IntN(256))})
	}
	return g.one("a", "a", "a", "b", "b", "c", "A", "1", "2", " ", "(", ")", "-", "]", "%", ".", "^", "\n")
}

func (g calls) class() string {
	return "%" + g.word("a a d l s u w w x p c g z A D L S U W X P C G Z . % - ] ( q")
}

func (g calls) set() string {
	return "[" + g.maybe(3, "^") + g.several(3, func() string {
		return g.one(g.char(), g.class(), g.char()+"-"+g.char(), "a-c")
	}) + "]"
}

func (g calls) pattern(depth int) string {
	return g.several(4-depth, func() string {
		switch n := g.IntN(30); {
		case n < 5 && depth < 3:
			return "(" + g.pattern(depth+1) + ")"
		case n == 5:
			return g.one("%b()", "%bab", "%baa", "%f"+g.set(), "%f[%w]", "%1", "%2")
		case n == 6:
			return g.word("( ) [ % %b %ba %f %0 $ ^ * ? ()")
		}
		return g.one("a", "b", ".", ".", g.char(), g.class(), g.set()) + g.one("", "", "*", "*", "+", "-", "?")
	})
}

func (g calls) patternCall() string {
	subject := g.several(14, g.char)
	args := quote(subject) + "," + quote(g.maybe(5, "^")+g.pattern(0)+g.maybe(5, "$"))
	if g.IntN(200) == 0 { // near the limits on depth and captures
		args = `("a"):rep(210),` + quote(strings.Repeat(g.word("a- a* (a) () a"), []int{30, 197}[g.IntN(2)]+g.IntN(5)))
	}
	// Past the end, LuaJIT's result depends on whether it has the 5.2 extras.
	start := g.maybe(3, ","+strconv.Itoa(len(subject)+1-g.IntN(2*len(subject)+4)))
	switch g.IntN(4) {
	case 0:
		return "string.find," + args + start
	case 1:
		return "string.match," + args + start
	case 2:
		return "gmatch," + args
	}
	template := quote(g.several(3, func() string { return g.word("x - %0 %1 %1 %2 %% % %a") }))
	return "string.gsub," + args + "," + g.one(template, template, "swap", "{a=1,b=false,c={}}", "7") +
		g.maybe(4, ","+strconv.Itoa(g.IntN(4)-1))
}

func (g calls) number() string {
	var x float64
	switch g.IntN(7) {
	case 0:
		return g.word("0 (0/0) (1/0) (-1/0) 0.5 2^31 2^53 2^63 2^64 -2^63 1e15 1e100 5e-324 999999.5 0.000099999995")
	case 1:
		x = float64(g.IntN(2000) - 500)
	case 2: // ties
		x = math.Ldexp(float64(g.IntN(20000)-5000), -g.IntN(12))
	case 3:
		x = float64(g.IntN(1000)*10+5) * math.Pow10(g.IntN(16))
	case 4:
		x = math.Ldexp(g.NormFloat64(), g.IntN(2040)-1020)
	default:
		x = g.NormFloat64() * math.Pow10(g.IntN(24)-8)
	}
	return strconv.FormatFloat(x, 'g', -1, 64)
}

func (g calls) formatCall() string {
	var args string
	format := g.several(2, func() string {
		verb := g.word("d d i u o x X c e E f f F g g g G a A s s q")
		if strings.Contains("sq", verb) || g.IntN(30) == 0 {
			args += "," + g.one(quote(g.several(6, g.char)), g.number(), "nil", "true", `"12"`)
		} else if g.IntN(50) > 0 {
			args += "," + g.number()
		}
		digits := func() string { return strconv.Itoa(g.IntN([]int{4, 18, 18, 101}[g.IntN(4)])) }
		return g.one("", "x", "%%") + "%" + g.several(2, func() string { return g.one("-", "+", " ", "#", "0") }) +
			g.maybe(2, digits()) + g.maybe(2, "."+g.one(digits(), digits(), "")) + cmp.Or(g.maybe(50, g.word("y l * . n")), verb)
	})
	return "string.format," + quote(format) + args
}

func (g calls) otherCall() string {
	index := func() string { return g.one(strconv.Itoa(g.IntN(20)-10), strconv.Itoa(g.IntN(6)), g.number()) }
	switch g.IntN(7) {
	case 0:
		return "string." + g.word("sub byte upper lower reverse") + "," + quote(g.several(8, g.char)) + "," + index() + g.maybe(2, ","+index())
	case 1:
		return "bit." + g.word("tobit bnot band bor bxor lshift rshift arshift rol ror bswap") + "," + g.number() + "," + index()
	case 2:
		return "bit.tohex," + g.number() + g.maybe(2, ","+strconv.Itoa(g.IntN(24)-12))
	case 3:
		return "math." + g.word("floor ceil abs sqrt fmod modf frexp min max log deg rad") + "," + g.number() + g.maybe(2, ","+g.number())
	case 4:
		return "sorted,{" + g.several(40, func() string { return strconv.Itoa(g.IntN(100)) + "," }) + "}"
	case 5:
		return "drawn," + strconv.Itoa(g.IntN(1e9)) + ",5" + g.maybe(2, ",1e6")
	}
	format := "!" + g.several(3, func() string {
		return g.one("", " ") + "%" + g.maybe(4, g.word("_ - 0 ^ # 5 _7")) +
			g.word("a A b B c C d D e F g G h H I j k l m M n p P r R S t T u U V w W x X y Y Z %")
	})
	return "os.date," + quote(format+g.maybe(5, "%z")) + "," + strconv.FormatInt(g.Int64N(8e9)-2e9, 10)
}
