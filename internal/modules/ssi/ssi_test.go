package ssi

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// scan feeds input in pieces of that size, and writes commands in brackets.
func scan(input string, size int) string {
	s, out := scanner{valueLength: 8}, ""
	for p := []byte(input); len(p) > 0; {
		piece := p[:min(size, len(p))]
		p = p[len(piece):]
		for len(piece) > 0 {
			text, c, rest := s.next(piece)
			out, piece = out+string(text), rest
			if c != nil && c.problem != "" {
				out += "[" + c.problem + "]"
			} else if c != nil {
				out += "[" + c.String() + "]"
			}
		}
	}
	return out + string(s.release())
}

func TestScanner(t *testing.T) {
	for input, want := range map[string]string{
		`a<b><!-- c --><!--`:            `a<b><!-- c --><!--`,
		`<<!<!--#endif-->>`:             `<<![<!--#endif -->]>`,
		"<!--# set\na = '\"' b=\"\"-->": `[<!--#set a='"' b="" -->]`,
		`<!--#x a="\"-->" -->`:          `[<!--#x a="\"-->" -->]`,
		`<!--#x a-->z`:                  `[unexpected "-" symbol after "a" parameter in "x" SSI command]z`,
		`<!--#x a=b -->z`:               `[unexpected "b" symbol before value of "a" parameter in "x" SSI command]z`,
		`<!--#x a="123456789" -->z`:     `[too long "123456789..." value of "a" parameter in "x" SSI command]z`,
		`a<!--#x never closed`:          `a`,
	} {
		for size := 1; size <= len(input); size++ {
			if got := scan(input, size); got != want {
				t.Errorf("%q in pieces of %d: got %q, want %q", input, size, got, want)
			}
		}
	}
}

func checkPieces(t *testing.T, input string) {
	whole := scan(input, len(input))
	if !strings.Contains(input, opening) && whole != input {
		t.Errorf("%q became %q", input, whole)
	}
	for _, size := range []int{1, 3, 7} {
		if got := scan(input, size); got != whole {
			t.Errorf("%q in pieces of %d: got %q, want %q", input, size, got, whole)
		}
	}
}

func TestScannerIgnoresWherePiecesEnd(t *testing.T) {
	random, words := rand.New(rand.NewPCG(1, 2)), []string{opening, "<", "<!-", "-->", "-", " ", "a", "=", `"`, "'", `\`, ` b="c"`}
	for range 3000 {
		var input strings.Builder
		for range random.IntN(14) {
			input.WriteString(words[random.IntN(len(words))])
		}
		checkPieces(t, input.String())
	}
}

func FuzzScanner(f *testing.F) {
	f.Add(`a<!--#echo var="b" -->c<!-`)
	f.Fuzz(checkPieces)
}

func pageWith(value string) *page { return &page{variables: map[string]string{"v": value}} }

func TestExpressions(t *testing.T) {
	for expression, want := range map[string]bool{
		"$v": true, "$V": true, "$none": false, "$v = a/b": true, "${v}!=a/b": false, "$v = $v": true,
		`$v = /^a\/(.)/`: true, "$v != /z/": true, `$none = \/`: false, "$none =": true,
	} {
		p := pageWith("a/b")
		if got, err := p.evaluate(expression, p.variable); got != want || err != nil {
			t.Errorf("%q: got %v, %v", expression, got, err)
		}
	}
	for _, expression := range []string{"$v > 1", "$v = /a", "$v = /(/", "${v", "$ = a", "$v ! a"} {
		p := pageWith("a")
		if _, err := p.evaluate(expression, p.variable); err == nil {
			t.Errorf("%q was accepted", expression)
		}
	}
}

func FuzzExpression(f *testing.F) {
	f.Add(`${v}x != /(?<n>a)|\$/`)
	f.Fuzz(func(t *testing.T, text string) {
		p := pageWith("abc")
		_, _ = p.evaluate(text, p.variable)
		quoted := strings.NewReplacer(`\`, `\\`, "$", `\$`).Replace(text)
		if got, err := expand(quoted, p.variable); got != text || err != nil {
			t.Errorf("%q became %q, %v", quoted, got, err)
		}
	})
}
