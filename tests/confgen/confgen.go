// Package confgen writes random server blocks and requests, for comparing one
// server with another. It imports nothing of the gateway.
//
// Every block loads on nginx, and still does after any of its directives is removed. A
// reply depends on neither the time nor earlier requests. Requests are passed only to
// {{backend}}, and files are read only below the prefix.
package confgen

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// RequestsPerCase is how many requests a seed gives.
const RequestsPerCase = 20

// Case is a server block and the requests to send to it. In its text, {{n}} stands for a
// number that tells it from the other cases of a configuration.
type Case struct {
	Seed uint64
	// Maps go in the http block.
	Maps     []string
	Server   []Directive
	Requests []Request
}

// Directive is a simple directive without its semicolon, a Lua block, or the opening of a block.
type Directive struct {
	Text  string
	Block bool
	Inner []Directive
}

// New returns the case of a seed.
func New(seed uint64) Case {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	c := Case{Seed: seed}
	for _, name := range []string{"$m{{n}}a", "$m{{n}}b"} {
		c.Maps = append(c.Maps, g.expand("map <mapSource> "+name+" { <mapEntries> }"))
	}
	c.Server = g.server()
	for range RequestsPerCase {
		c.Requests = append(c.Requests, g.request())
	}
	return c
}

// Config returns the case's part of an http block, with the maps that it uses.
func (c Case) Config() string {
	var out strings.Builder
	out.WriteString("server {\n    listen 127.0.0.1:{{port}};\n    server_name s{{n}}.test;\n")
	render(&out, c.Server, "    ")
	out.WriteString("}\n")
	server := out.String()
	for _, text := range c.Maps {
		if strings.Contains(server, mapName.FindString(text)) {
			out.WriteString(text + "\n")
		}
	}
	return out.String()
}

var mapName = regexp.MustCompile(`m\{\{n\}\}[ab]`)

func render(out *strings.Builder, block []Directive, indent string) {
	for _, d := range block {
		out.WriteString(indent + d.Text)
		switch {
		case d.Block:
			out.WriteString(" {\n")
			render(out, d.Inner, indent+"    ")
			out.WriteString(indent + "}\n")
		case strings.Contains(d.Text, "_by_lua_block"):
			out.WriteString("\n")
		default:
			out.WriteString(";\n")
		}
	}
}

// Parts counts what Without can remove: directives at every depth, and then the
// header lines of the first request.
func (c Case) Parts() int { return countDirectives(c.Server) + len(c.Requests[0].Headers) }

// OuterParts lists the parts that stand directly in the server block.
func (c Case) OuterParts() (parts []int) {
	for i := range c.Server {
		parts = append(parts, countDirectives(c.Server[:i]))
	}
	return parts
}

func countDirectives(block []Directive) int {
	count := len(block)
	for _, d := range block {
		count += countDirectives(d.Inner)
	}
	return count
}

// Without returns the case with only its first request, and without the numbered parts.
func (c Case) Without(parts ...int) Case {
	next := -1
	removed := func() bool {
		next++
		return slices.Contains(parts, next)
	}
	var prune func([]Directive) []Directive
	prune = func(block []Directive) (kept []Directive) {
		for _, d := range block {
			gone := removed()
			d.Inner = prune(d.Inner)
			if !gone {
				kept = append(kept, d)
			}
		}
		return kept
	}
	c.Server = prune(c.Server)
	request := c.Requests[0]
	request.Headers = slices.DeleteFunc(slices.Clone(request.Headers), func(string) bool { return removed() })
	c.Requests = []Request{request}
	return c
}

type generator struct {
	*rand.Rand
	// paths are URIs that the case's locations match.
	paths []string
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) pick(options ...string) string { return options[g.IntN(len(options))] }

var symbol = regexp.MustCompile(`<[a-z][a-zA-Z]+>`)

// expand replaces each <symbol> of a form with one of that symbol's forms.
func (g *generator) expand(form string) string {
	return symbol.ReplaceAllStringFunc(form, func(found string) string {
		name := strings.Trim(found, "<>")
		switch {
		case name == "id":
			return strconv.Itoa(g.IntN(100))
		case name == "path" && len(g.paths) > 0 && g.chance(70):
			return g.pick(g.paths...)
		}
		for _, grammar := range []map[string][]string{configForms, luaForms, requestForms} {
			if forms := grammar[name]; forms != nil {
				return g.expand(g.pick(forms...))
			}
		}
		panic("confgen: no forms for " + found)
	})
}
