package syntax

import (
	"strings"
	"testing"
)

func TestRefusals(t *testing.T) {
	for source, want := range map[string]string{
		"x = = 1":                           "1: unexpected symbol near '='",
		"x = \x01":                          "1: unexpected symbol near 'char(1)'",
		"x y":                               "1: '=' expected near 'y'",
		"if x != 1 then end":                "1: 'then' expected near '!'",
		"f(), x = 1":                        "1: unexpected symbol near ','",
		"(x) = 1":                           "1: syntax error near '='",
		"if x then\r\n\r\n":                 "3: 'end' expected (to close 'if' at line 1) near '<eof>'",
		"#!/bin/sh\nreturn 1 2":             "2: '<eof>' expected near '2'",
		"\xef\xbb\xbffor x do end":          "1: '=' or 'in' expected near 'do'",
		"function f(1) end":                 "1: <name> or '...' expected near '1'",
		"function f() return ... end":       "1: cannot use '...' outside a vararg function near '...'",
		"x:y.z()":                           "1: function arguments expected near '.'",
		"x = 'ab\n'":                        "1: unfinished string near ''ab'",
		"x = 'a\\q'":                        "1: invalid escape sequence near ''a'",
		"x = '\\256'":                       "1: invalid escape sequence near '''",
		"x = '\\u{110000}'":                 "1: invalid escape sequence near '''",
		"x = [==[\n]=]":                     "2: unfinished long string near '<eof>'",
		"--[[":                              "1: unfinished long comment near '<eof>'",
		"x = [=x":                           "1: invalid long string delimiter near '[='",
		"x = 1..2":                          "1: malformed number near '1..2'",
		"x = 1_000":                         "1: malformed number near '1_000'",
		"\nbreak\n":                         "2: no loop to break",
		"goto a\ndo ::a:: end":              "1: undefined label 'a'",
		"::a:: ::a::":                       "1: duplicate label 'a'",
		"goto a; local x; ::a:: f()":        "1: <goto a> jumps into the scope of local 'x'",
		strings.Repeat("local x ", 201):     "1: main function has more than 200 local variables",
		"x = 5i":                            "1: complex numbers are not supported",
		"print(“hi”)":                       "1: curly quote where a straight quote is needed near '“hi”'",
		"\xff\xfef\x00o\x00r\x00":           "1: '<name>' expected near '<eof>'",
		"x\x00=\x001\x00":                   "1: '=' expected near 'char(0)' (the source has NUL bytes: is it saved as UTF-8?)",
		"repeat goto a local x ::a:: until": "1: <goto a> jumps into the scope of local 'x'",
	} {
		if _, err := Parse(source, "@f.lua"); err == nil || !strings.HasPrefix(err.Error(), "f.lua:"+want) {
			t.Errorf("%q: got %v, want %s", source, err, want)
		}
	}
}

func TestStringLiterals(t *testing.T) {
	for literal, want := range map[string]string{
		`"\65\x42\u{43}\u{20ac}\0011"`: "ABC€\x011",
		"'a\\z \r\n b\\\r\nc'":         "ab\nc",
		"[==[\r\na]]\r\n]==]":          "a]]\n",
		"'\x00\xff'":                   "\x00\xff",
	} {
		chunk, err := Parse("return "+literal, "=t")
		if err != nil {
			t.Fatal(err)
		}
		if got := chunk.Body[0].(*Return).Values[0].(*String).Value; got != want {
			t.Errorf("%q is %q, want %q", literal, got, want)
		}
	}
}
