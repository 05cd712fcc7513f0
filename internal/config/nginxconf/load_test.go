package nginxconf

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// show prints a tree without its places.
func show(nodes []*Node) string {
	var b strings.Builder
	for _, n := range nodes {
		fmt.Fprintf(&b, "%s%q", n.Name, n.Args)
		if n.HasBlock {
			fmt.Fprintf(&b, "{%s%s}", n.Script, show(n.Block))
		}
	}
	return b.String()
}

func TestGrammar(t *testing.T) {
	for text, want := range map[string]string{
		`a b "c d" 'e"f';`:               `a["b" "c d" "e\"f"]`,
		`a "\"\'\\\t\n" \.x\;y;`:         `a["\"'\\\t\n" "\\.x\\;y"]`,
		"a b#c # d;\n e;":                `a["b#c" "e"]`,
		`a ${b}c d}e "";`:                `a["${b}c" "d}e" ""]`,
		`if ($a = "b"){c;}`:              `if["($a" "=" "b" ")"]{c[]}`,
		"\xff\xfea\x00 \x00b\x00;\x00":   `a["b"]`,
		"\ufeffa 'x\r\ny';\r\n":          `a["x\ny"]`,
		"# mac\ra;\r":                    `a[]`,
		"\na 'x\r\ny';":                  `a["x\r\ny"]`,
		`a "“x”" naïve’s;`:               `a["“x”" "naïve’s"]`,
		`x_by_lua_block { t={"}",'{'} }`: `x_by_lua_block[]{ t={"}",'{'} }`,
		"x_by_lua_block {-- }'\n}":       "x_by_lua_block[]{-- }'\n}",
		"x_by_lua_block {[=[]]}]=]#a}b;": "x_by_lua_block[]{[=[]]}]=]#a}b[]",
		"x_by_lua_block {--[[\n}]]}":     "x_by_lua_block[]{--[[\n}]]}",
		"x_by_lua_block {'\\z\n}\\\n}'}": "x_by_lua_block[]{'\\z\n}\\\n}'}",
		"x_by_lua_block {\"}\n":          `x_by_lua_block[]{"}`,
		"upstream my_lua { a; }":         `upstream["my_lua"]{a[]}`,
	} {
		nodes, err := Parse("f", text)
		if got := show(nodes); err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		";":                         `unexpected ";" in f:1`,
		"\n{":                       `unexpected "{" in f:2`,
		"a;\n}":                     `unexpected "}" in f:2`,
		"a {\n b c\n}":              `unexpected "}" in f:3 (is a ";" missing after "c" on line 2?)`,
		"a {\n":                     `unexpected end of file, expecting "}" in f:2 ("a" on line 1 is still open)`,
		"a b":                       `unexpected end of file, expecting ";" or "}" in f:1 (is a ";" missing after "b" on line 1?)`,
		"a 'b;\n":                   `unexpected end of file, expecting ";" or "}" in f:2 (is the quote on line 1 closed?)`,
		`a "b"é;`:                   `unexpected "é" in f:1`,
		"\na “b c”;":                `unexpected curly quote “ in f:2 (use a straight " or ')`,
		"\x1b[32ma;":                `unexpected control character U+001B in f:1 (the file must be plain text in UTF-8)`,
		"a b\u00a0c;":               `unexpected invisible character U+00A0 in f:1 (use a plain space, or quotes if it is meant)`,
		"a\x00;\x00":                `unexpected control character U+0000 in f:1 (the file must be plain text in UTF-8)`,
		"x_by_lua_block {\n[=[ }\n": `Lua code block missing the closing long bracket "]=]", the inlined Lua code may be too long in f:2`,
		"x_by_lua_block {\n{}":      `unexpected end of file, expecting terminating characters for lua code block in f:2 (the block opens on line 1)`,
		"include g;":                `open() "g" failed (2: No such file or directory) in f:1`,
		"include f;":                `include cycle: "f" includes "f" in f:1`,
		"include g\nroot x;":        `invalid number of arguments in "include" directive in f:2 (is a ";" missing after "g" on line 1?)`,
		strings.Repeat("a {", 1e6):  `blocks and includes are nested more than 100 deep in f:1`,
	} {
		if _, err := Parse("f", text); err == nil || err.Error() != want {
			t.Errorf("%.40q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestIncludes(t *testing.T) {
	tree, err := Load(Source{
		Files: MemoryFiles{
			"/c [1]/main":     "a { include d/*.conf; include none/*; }\ninclude /old/x; include d/1.conf;",
			"/c [1]/d/2.conf": "two;",
			"/c [1]/d/1.conf": "\none\n1;",
			"/new/x":          "x;",
		},
		Path: "/c [1]/main", Globals: "g 1;",
		MapPath: func(path string) string { return strings.Replace(path, "/old", "/new", 1) },
	})
	if want := `g["1"]a[]{one["1"]two[]}x[]one["1"]`; err != nil || show(tree.Nodes) != want {
		t.Fatalf("got %s, %v; want %s", show(tree.Nodes), err, want)
	}
	if got := fmt.Sprint(tree.Nodes[0].Pos, " ", tree.Nodes[3].Pos, " ", len(tree.Files)); got != "command line /c [1]/d/1.conf:3 4" {
		t.Errorf("places and files: %s", got)
	}
}

func TestIncludesThatMultiplyAreStopped(t *testing.T) {
	files := MemoryFiles{"50": ""}
	for i := range 50 {
		files[fmt.Sprint(i)] = fmt.Sprintf("include %d; include %[1]d;", i+1)
	}
	if _, err := Load(Source{Files: files, Path: "0"}); err == nil || !strings.Contains(err.Error(), "more than 200000 files") {
		t.Errorf("got %v", err)
	}
}

func TestGlobals(t *testing.T) {
	for text, want := range map[string]string{
		"a":    `unexpected end of parameter, expecting ";" in command line`,
		"a {}": `block directives are not supported in -g option in command line`,
	} {
		if _, err := Load(Source{Files: MemoryFiles{"f": ""}, Path: "f", Globals: text}); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

// randomTree writes a configuration with random layout and quoting, and returns what it means.
func randomTree(r *rand.Rand, b *strings.Builder, depth int) (nodes []*Node) {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	gap := func() { b.WriteString(pick(" ", "\t", "\n", " # ;{'\n", "\n\n  ")) }
	for range r.IntN(4) {
		n := &Node{Name: pick("a", "bc", "d_e"), Args: []string{}}
		gap()
		b.WriteString(n.Name)
		for range r.IntN(3) {
			var arg string
			for range r.IntN(5) {
				arg += pick("x", " ", ";", "{", "}", "#", `"`, "'", `\`, "\n", "$", "é")
			}
			gap()
			quote := pick(`"`, "'")
			b.WriteString(quote + strings.NewReplacer(`\`, `\\`, quote, `\`+quote).Replace(arg) + quote)
			n.Args = append(n.Args, arg)
		}
		n.Pos.Line = 1 + strings.Count(b.String(), "\n")
		n.HasBlock = depth > 0 && r.IntN(2) == 0
		if n.HasBlock {
			b.WriteString("{")
			n.Block = randomTree(r, b, depth-1)
			b.WriteString("}")
		} else {
			b.WriteString(";")
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func TestRandomTreesSurviveLayoutAndLineEnds(t *testing.T) {
	lines := func(nodes []*Node) (all string) {
		Walk(nodes, func(n *Node) { all += fmt.Sprint(n.Pos.Line, " ") })
		return all
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		var b strings.Builder
		want := randomTree(r, &b, 3)
		for _, text := range []string{b.String(), "\ufeff" + strings.ReplaceAll(b.String(), "\n", "\r\n")} {
			got, err := Parse("f", text)
			if err != nil || show(got) != show(want) || lines(got) != lines(want) {
				t.Fatalf("%q:\n got %s %s %v\nwant %s %s", text, show(got), lines(got), err, show(want), lines(want))
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a b { c 'd'; } # e", "x_by_lua_block { --[=[ ]=] '\\z }", `a ${b}\`, "include *;", "x_lua{--"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := Parse("f", text)
		var placed *Error
		lines := 1 + strings.Count(text, "\n") + strings.Count(text, "\r")
		if err != nil && (!errors.As(err, &placed) || placed.Pos.Line < 1 || placed.Pos.Line > lines) {
			t.Errorf("error without a good place: %v", err)
		}
	})
}
