package luagen

import (
	"strings"
)

func (g *generator) statements(count int) string {
	var out strings.Builder
	for ; count > 0 && g.budget > 0; count-- {
		g.budget--
		out.WriteString(g.statement() + ";\n")
	}
	return out.String()
}

func (g *generator) block() string {
	scope := len(g.scope)
	code := "\n" + g.statements(1+g.IntN(3))
	g.scope = g.scope[:scope]
	return code
}

func (g *generator) statement() string {
	switch n := g.IntN(100); {
	case g.inCoroutine && g.chance(30):
		return g.oneOf("out(coroutine.yield($m))", "out(pcall(coroutine.yield, $m))", "out(yielding[$n])")
	case n < 12:
		return g.declare(kind(g.IntN(int(kinds))))
	case n < 16:
		return g.declareMany()
	case n < 40:
		return g.assignment()
	case n < 54:
		return g.oneOf("out($m)", "out($n, $s)", "out($l, $r)", "out($F($m))", "$F($m)", "out(saved($m))")
	case n < 63:
		return g.oneOf("if $c then $b end", "if $c then $b else $b end", "if $c then $b elseif $c then $b else $b end", "do $b end")
	case n < 75:
		return g.loop()
	case n < 81:
		return g.leave()
	case n < 84:
		return g.labelled()
	case n < 88:
		return "save(" + g.function() + ")"
	case n < 95:
		return g.protected()
	}
	return g.coroutine()
}

func (g *generator) declare(k kind) string {
	name := g.name("v")
	if k == function && len(g.scope) >= int(kinds) {
		code := g.pick("local function "+name, "local "+name+" = function") + g.body(false)
		g.bind(name, k, true)
		return code
	}
	if shadowed := g.variable(k, true); shadowed != "" && g.chance(20) {
		name = shadowed
	}
	code := "local " + name + " = " + g.expression(k)
	g.bind(name, k, k == function)
	return code
}

func (g *generator) declareMany() string {
	names := []string{g.name("v"), g.name("v"), g.name("v")}[:1+g.IntN(3)]
	code := "local " + strings.Join(names, ", ") + g.oneOf(" = $m", " = $m", " = $a, $m", "")
	for _, name := range names {
		g.bind(name, anything, false)
	}
	return code
}

func (g *generator) target(k kind) string {
	if g.chance(35) {
		switch k {
		case number:
			return g.oneOf("$R.n", "$L[1]", "$O.field")
		case text:
			return g.expand("$R.s")
		case anything:
			return g.oneOf("$R[$k]", "$R.x", "$R.y", "G1", "G2", "$O[$k]")
		}
	}
	return g.variable(k, true)
}

func (g *generator) assignment() string {
	k := kind(g.IntN(int(function)))
	if g.chance(50) {
		k = anything
	}
	switch a, b := g.target(k), g.target(k); g.IntN(10) {
	case 0:
		return a + ", " + b + " = " + b + ", " + a
	case 1:
		return a + ", " + g.target(number) + ", " + b + " = " + g.expression(k) + g.expand(", $n,$_") + g.expression(k)
	case 2:
		return g.target(anything) + ", " + g.target(anything) + g.expand(" = $m")
	case 3:
		i, t := g.variable(number, true), g.variable(record, true)
		return g.oneOf(t+"["+i+"], "+i+" = $a, $n", i+", "+t+"["+i+"] = $n, $a", t+".x, "+t+" = $a, $r", t+", "+t+".y = $r, $a")
	case 4:
		l := g.prefix(list)
		return g.oneOf(l+"[#"+l+" + 1] = 7", "if #"+l+" > 1 then "+l+"[#"+l+"] = nil end")
	default:
		return a + " = " + g.expression(k)
	}
}

func (g *generator) loop() string {
	outer, scope := g.frame, len(g.scope)
	defer func() { g.frame, g.scope = outer, g.scope[:scope] }()
	i, v := g.name("i"), g.name("v")
	var head, tail string
	switch g.IntN(6) {
	case 0, 1:
		head, tail = "for "+i+" = "+g.oneOf("1, 3", "0, 1", "3, 1, -1", "1, 0", "0.1, 0.35, 0.1", "'1', '2'", "1, 6, 2",
			"1, small($n)", "small($n), 2", "small($n), 0, -1.5", "1, $c and 2 or 1")+" do", "end"
	case 2:
		head, tail = "for "+i+", "+v+" in "+g.oneOf("ipairs({$n, $a, $a})", "upto(2), $a", "next, {$n, $s}",
			"pairs({$a})", "coroutine.wrap(yields), $n", "pass(upto(3))")+" do", "end"
		g.bind(v, anything, false)
	case 3:
		head, tail = "do local "+i+" = 0 while "+i+" < 3 and ("+g.oneOf("$c", "true")+") do "+i+" = "+i+" + 1;", "end end"
	case 4:
		head = "do local " + i + " = 0 repeat " + i + " = " + i + " + 1 local " + v + " = " + g.expand("$a;")
		g.bind(v, anything, false)
		tail = "until " + i + " > 2 or " + g.condition() + " end"
	default:
		head = "do local " + i + " = 0 ::again" + i + ":: " + i + " = " + i + " + 1 local " + v + " = " + g.expand("$a;")
		tail = "if " + i + " < 3 then goto again" + i + " end end"
		g.bind(v, anything, false)
		g.bind(i, number, true)
		return head + g.block() + tail
	}
	g.inLoop = true
	g.bind(i, number, true)
	if strings.HasPrefix(tail, "end") && g.chance(30) {
		g.labels = append(g.labels, "continue"+i)
		tail = "::continue" + i + ":: " + tail
	}
	// The tail was written without the block's locals, which must not hide any.
	if !strings.HasPrefix(tail, "until") {
		return head + g.block() + tail
	}
	return head + " do" + g.block() + "end " + tail
}

func (g *generator) labelled() string {
	label := g.name("skip")
	g.labels = append(g.labels, label)
	defer func() { g.labels = g.labels[:len(g.labels)-1] }()
	return "do do" + g.block() + "end ::" + label + ":: out(0) end"
}

// leave returns a conditional break, goto, return or error.
func (g *generator) leave() string {
	ways := []string{"out(1)"}
	if g.inLoop {
		ways = append(ways, "break", "break")
	}
	for _, label := range g.labels {
		ways = append(ways, "goto "+label)
	}
	if g.mayReturn {
		ways = append(ways, "return $m", g.pick("error('failed')", "error({})", "error('up', 2)", "error()", "error('bare', 0)"))
	}
	return g.expand("if $c then " + g.pick(ways...) + " end")
}

func (g *generator) protected() string {
	if g.chance(50) {
		return "result(pcall(function" + g.body(g.inCoroutine) + g.expand(", $m))")
	}
	return "result(xpcall(function" + g.body(g.inCoroutine) + g.expand(", handler, $m))")
}

func (g *generator) coroutine() string {
	co := g.name("co")
	code := "do local " + co + " = coroutine.create(function" + g.body(true) + ")\n"
	for range 1 + g.IntN(3) {
		code += "result(coroutine.resume(" + co + g.expand(", $m)) ") + "out(coroutine.status(" + co + "))\n"
	}
	return code + "end"
}
