package confgen

import (
	"slices"
	"strings"
)

// place is a location's opening, a URI that it matches, and the locations that may be inside it.
type place struct {
	opening, path string
	nested        []place
}

var places = []place{
	{"/", "/f.txt", []place{{`~ \.html$`, "/index.html", nil}, {"/d/e/", "/d/e/f.txt", nil}}},
	{"/a/", "/a/f.txt", []place{{"/a/b/", "/a/b/f.txt", nil}, {`~ ^/a/(.+)\.php$`, "/a/x.php", nil}, {"= /a/x", "/a/x", nil}}},
	{"/a", "/a", nil},
	{"/b/", "/b/", []place{{`~* \.(txt|json)$`, "/b/f.txt", nil}, {"^~ /b/c", "/b/c", nil}}},
	{"^~ /c/", "/c/f.txt", []place{{`~ /c/(?P<n>\w+)$`, "/c/x", nil}}},
	{"/d/", "/d/", nil},
	{"= /", "/", nil},
	{"= /x", "/x", nil},
	{"= /a/", "/a/", nil},
	{"= /index.html", "/index.html", nil},
	{`~ \.php$`, "/b/x.php", nil},
	{`~ ^/r/(.*)$`, "/r/f.txt", []place{{`~ \.json$`, "/r/f.json", nil}}},
	{`~* ^/(A|e)/(?P<n>[^/]+)$`, "/e/f.txt", nil},
	{`~ ^/(\w)/(\w+)\.json$`, "/a/f.json", nil},
	{"= /auth", "/auth", nil},
	{"/err", "/err", nil},
	{"@one", "", nil},
	{"@two", "", nil},
}

// repeatable lists the directives that a block may have more than once.
var repeatable = strings.Fields(`set rewrite return break allow deny error_page add_header add_trailer index
	more_set_headers more_clear_headers more_set_input_headers more_clear_input_headers proxy_set_header
	proxy_hide_header proxy_pass_header auth_request_set set_by_lua_block echo if`)

// block gathers directives, and drops those that nginx would refuse as duplicates.
type block []Directive

func (b *block) add(texts string) {
	for text := range strings.SplitSeq(texts, " && ") {
		name := directiveName(text)
		if slices.Contains(repeatable, name) || !slices.ContainsFunc(*b, func(d Directive) bool { return directiveName(d.Text) == name }) {
			*b = append(*b, Directive{Text: text})
		}
	}
}

func directiveName(text string) string {
	name, _, _ := strings.Cut(text, " ")
	if name == "alias" {
		return "root"
	}
	return name
}

// some adds up to most directives of a form.
func (g *generator) some(b *block, most int, form string) {
	for range g.IntN(most + 1) {
		b.add(g.expand(form))
	}
}

func (g *generator) server() []Directive {
	var chosen []place
	for _, p := range places {
		if g.chance(25) || strings.Contains("/ = /auth /err @one", p.opening) && g.chance(55) {
			chosen = append(chosen, p)
			if p.path != "" {
				g.paths = append(g.paths, p.path)
			}
		}
	}
	g.Shuffle(len(chosen), func(i, j int) { chosen[i], chosen[j] = chosen[j], chosen[i] })
	var b block
	g.some(&b, 3, "<inherited>")
	if g.chance(30) {
		g.some(&b, 2, "<serverScript>")
	}
	if g.chance(15) {
		b = append(b, g.condition("<script>"))
	}
	if g.chance(10) {
		b.add(g.expand("<serverOnly>"))
	}
	for _, p := range chosen {
		b = append(b, g.location(p))
	}
	return b
}

func (g *generator) location(p place) Directive {
	var b block
	named, regex := p.opening[0] == '@', p.opening[0] == '~'
	switch {
	case p.opening == "= /auth" && g.chance(70):
		b.add(g.expand("<judge>"))
	case g.chance(30) && !named && !regex:
		b.add(g.expand("<proxyWithURI>"))
	case g.chance(15) && regex:
		b.add(g.expand("alias <regexAlias>"))
	case g.chance(15) && !named && !regex:
		b.add(g.expand("alias <alias>"))
	case g.chance(85):
		b.add(g.expand("<content>"))
	}
	if slices.ContainsFunc(b, func(d Directive) bool { return directiveName(d.Text) == "proxy_pass" }) {
		g.some(&b, 2, "<proxyOption>")
	}
	g.some(&b, 3, "<inherited>")
	if g.chance(45) {
		g.some(&b, 3, "<locationScript>")
	}
	for g.chance(20) {
		b = append(b, g.condition("<inIf>"))
	}
	if g.chance(15) {
		b.add(g.expand("<tryFiles>"))
	}
	if g.chance(6) {
		b.add("internal")
	}
	if g.chance(12) {
		var inner block
		g.some(&inner, 3, "<inLimitExcept>")
		b = append(b, Directive{Text: g.expand("limit_except <methods>"), Block: true, Inner: inner})
	}
	g.Shuffle(len(b), func(i, j int) { b[i], b[j] = b[j], b[i] })
	for _, inner := range p.nested {
		if g.chance(30) {
			g.paths = append(g.paths, inner.path)
			b = append(b, g.location(inner))
		}
	}
	return Directive{Text: "location " + p.opening, Block: true, Inner: b}
}

func (g *generator) condition(form string) Directive {
	var b block
	b.add(g.expand(form))
	g.some(&b, 1, form)
	return Directive{Text: g.expand("if (<condition>)"), Block: true, Inner: b}
}
