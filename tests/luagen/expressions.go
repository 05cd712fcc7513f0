package luagen

import (
	"strconv"
	"strings"
)

const maxExpressionDepth = 3

// expression returns exactly one value of a kind, safe as an operand of "or".
func (g *generator) expression(k kind) string {
	g.depth++
	defer func() { g.depth-- }()
	if len(g.scope) < int(kinds) || g.depth > maxExpressionDepth || g.chance(25+10*g.depth) {
		if name := g.variable(k, false); name != "" && g.chance(70) {
			return name
		}
		return g.literal(k)
	}
	switch k {
	case number:
		return g.oneOf("$x +$_$x", "$x$_- $x", "$x * $x", "$x / $x", "$x % $x", "- $x", "$x ^ 2", "2 ^ $x", "$x ^ -3",
			"$x + $x * $x", "$x - $x - $x", "#$L", "#$y", "$L[1]", "$L[#$L] or 0", "$R$_.n", "$R:m($n)", "#$P",
			"select('#', $m)", "($c) and $x or $x", "id($n)", "$O + $x", "$x * $O", "-$O", "$O % $O", "$O.field",
			"$O($m)", "tonumber($a or 0) or 1", "'10' + $x", "$x * '0x10'", "' 010 ' - $x", "'1e1' / $x", "-'2'")
	case text:
		return g.oneOf("cut($y .. $y)", "cut($y ..$_$x$_.. $y)", "cut($x .. $x)", "tostring($a)", "type($a)", "$R.s",
			"($s):sub(2)", "$S$_:upper()", "($c) and $y or $y", "$O .. $y", "cut($y .. $y .. $O)", "cut($x .. $O .. $y)")
	case anything:
		return g.oneOf("$n", "$s", "$c", "$c", "($a) and ($a)", "$a or $a", "$A and $A or $A", "not $A and $A",
			"($a or $a) and ($a)", "$A and ($A or $A) and $A", "not ($a)", "$R[$k]", "$R.x", "$L[$n]", "($F($m))",
			"(pass($m))", "G1", "G2", "$R.y and $A", "(select(2, $a, $a, $m))", g.varargsOr("(...)", "nil"))
	case list:
		return g.oneOf("{$n}", "{$n, $n;$_$n,}", "{$n, x = $a, $n}", "{$n, k = pass($m)}", "{$n, numbers(3)}",
			"{numbers(2), numbers(2)}", "{(numbers(3))}", "{$n, unpack($l)}", "($c) and $L or $L",
			"{"+strings.Repeat("1, ", 28+g.IntN(75))+"$n, numbers(2)}")
	case record:
		return g.oneOf("{n = $n, s = $s,$_m = method}", "{x = $a, n = $n, m = method, s = $s, y = $a}",
			"{[$k] = $a, n = $n, s = $s, m = method}", "{m = method, $a, s = $s, n = $n, $m}",
			"setmetatable({n = $n}, {__index = $r})", "($c) and $R or $R")
	case object:
		return g.oneOf("object($n)", "($c) and $O or $O")
	}
	return g.function()
}

func (g *generator) literal(k kind) string {
	switch k {
	case number:
		if g.chance(75) {
			return strconv.Itoa(g.IntN(8))
		}
		return g.pick("0.5", "0.1", "1e15", "0xff", "0x.8p1", "1700000000.123", "2^53", "1e100", "(-3)", "(-0)", "3.25", "1000")
	case text:
		return g.pick(`"a"`, `'b'`, `""`, `"10"`, `"x\65\x42"`, `[[long]]`, `"\u{e9}"`, `"key"`, `"a\z  b"`)
	case anything:
		return g.pick("nil", "false", "true", "nil", "false", "1", `"v"`)
	case list:
		return g.pick("{1}", "{3, 2, 1}", "{4, 5}")
	case record:
		return `{n = 1, s = "s", m = method}`
	case object:
		return "object(" + strconv.Itoa(g.IntN(3)) + ")"
	}
	return g.pick("pass", "numbers", "id")
}

// prefix returns something of a kind that can be indexed or called.
func (g *generator) prefix(k kind) string {
	if k < 0 {
		return "proxy" // a userdata with __len
	}
	if name := g.variable(k, false); name != "" {
		return name
	}
	return "(" + g.literal(k) + ")"
}

// operand binds tighter than any operator.
func (g *generator) operand(k kind) string {
	if g.IntN(50) == 0 {
		return g.oneOf("$A", "$R.missing", "missing", "$L", "$R.x.y", "$A()", "$R:missing()", "$R[1]", "$F", "(nil)")
	}
	e := g.expression(k)
	if strings.ContainsAny(e, " \n-#^") {
		return "(" + e + g.expand("$_)")
	}
	return e
}

func (g *generator) condition() string {
	g.depth++
	defer func() { g.depth-- }()
	if g.depth > maxExpressionDepth {
		return g.oneOf("$A", "not $A", "$N < $N", "$N == $N")
	}
	order := g.pick(" <", " <=", " >", " >=", " ==", " ~=") + "$_"
	return g.oneOf("$x"+order+"$x", "$x"+order+"$x", "$y"+order+"$y", "$O"+order+"$O", "($a) == ($a)", "$A ~= nil",
		"$R == $R", "not ($c)", "$c and$_$c", "$c or $c", "($c or $c) and $c", "$A", "not $A", "not not $A")
}

func (g *generator) key() string {
	return g.oneOf("1", "2", "3", "0", "-1", "1.5", "1e6", "true", "'x'", "'y'", "'k' .. $x", "$n", "$L")
}

func (g *generator) varargsOr(form, fallback string) string {
	if g.varargs {
		return form
	}
	return fallback
}

// values returns a list whose last expression may give any number of values.
func (g *generator) values() string {
	g.depth++
	defer func() { g.depth-- }()
	if g.depth > maxExpressionDepth {
		return g.oneOf("$A", "$N", g.varargsOr("...", "nil"))
	}
	dots := g.varargsOr("...", "pass()")
	return g.oneOf("$a", "$a,$_$a", "$n, $s, $a", dots, "$a, "+dots, dots+", $a", "$F($m)", "$a, pass($m)",
		"pass($m), $a", "numbers(2)", "pass()", "nil, nil")
}

// function returns a function expression.
func (g *generator) function() string { return "function" + g.body(false) }

// body returns a function's parameters and block.
func (g *generator) body(inCoroutine bool) string {
	outer, scope, depth := g.frame, len(g.scope), g.depth
	g.frame, g.depth = frame{varargs: g.chance(50), inCoroutine: inCoroutine, mayReturn: true}, 0
	var params []string
	for range g.IntN(3) {
		params = append(params, g.name("p"))
		g.bind(params[len(params)-1], anything, false)
	}
	if g.varargs {
		params = append(params, "...")
	}
	code := "(" + strings.Join(params, ", ") + ")\n" + g.statements(1+g.IntN(3))
	g.budget -= 2
	if g.budget > 0 {
		code += g.oneOf("return $m", "return $a", "return $F($m)", "return", "")
	}
	g.frame, g.scope, g.depth = outer, g.scope[:scope], depth
	return code + "\nend"
}
