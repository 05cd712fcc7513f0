package regex

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func mustCompile(t testing.TB, pattern string, flags Flags) *Regexp {
	t.Helper()
	re, err := Compile(pattern, flags)
	if err != nil {
		t.Fatal(err)
	}
	return re
}

// describe lists a match and its groups, with "-" for what is unset.
func describe(s string, offsets []int) string {
	if offsets == nil {
		return "no match"
	}
	var parts []string
	for i := 0; i < len(offsets); i += 2 {
		if offsets[i] < 0 {
			parts = append(parts, "-")
		} else {
			parts = append(parts, s[offsets[i]:offsets[i+1]])
		}
	}
	return strings.Join(parts, "|")
}

func TestFind(t *testing.T) {
	for _, c := range []struct {
		pattern       string
		flags         Flags
		subject, want string
	}{
		{`^/(\w+)/(\d+)?$`, 0, "/user/", "/user/|user|-"},
		{`\.(gif|jpe?g)$`, Caseless, "/a.JPG\n", ".JPG|JPG"},
		{`a\z`, 0, "a\n", "no match"},
		{`^b$`, Multiline, "a\nb\nc", "b"},
		{`\n^`, Multiline, "a\n", "no match"},
		{`a.b`, 0, "a\nb", "no match"},
		{`a.b`, DotAll, "a\nb", "a\nb"},
		{"a b # comment\n [ ]c", Extended, "ab c", "ab c"},
		{`b`, Anchored, "ab", "no match"},
		{`.`, 0, "é", "\xc3"},
		{`.{2}`, UTF8, "é世界", "é世"},
		{`\w+`, UTF8, "éa", "a"},
		{`É`, UTF8 | Caseless, "é", "é"},
		{`\xc9`, Caseless, "\xe9", "no match"},
		{`\p{Han}+\P{L}`, UTF8, "a世界!", "世界!"},
		{`(.*)界`, UTF8, "世界界x", "世界界|世界"},
		{`he|hell`, Longest, "hello", "hell"},
		{`<.*?>`, Longest, "<a><b>c", "<a><b>"},
		{`(a)|(ab)`, Longest, "ab", "ab|-|-"},
		{`\u0041[^]\1(x)?`, JavaScript, "A\n", "A\n|-"},
		{`(?U)a+(b+?)`, 0, "aabb", "aabb|bb"},
		{`a++a`, 0, "aaa", "no match"},
		{`(?>a|ab)c`, 0, "abc", "no match"},
		{`(a|b*)*c`, 0, "abc", "abc|"},
		{`(?:(a)|b)+`, 0, "ab", "ab|a"},
		{`(?<=a|bc)d(?!e)`, 0, "ade bcd", "d"},
		{`(?=(a+))a\1`, 0, "aaa", "no match"},
		{`(?<q>['"]).*?\k<q>`, 0, `"a'b"`, `"a'b"|"`},
		{`(a)(?i)\g{-1}`, 0, "aA", "aA|a"},
		{`(a(?i)b|c)d`, 0, "CD Cd", "Cd|C"},
		{`(?<n>a)|(?<n>b)\k{n}`, DupNames, "bb", "bb|-|b"},
		{`(?|(a)|(b))(c)`, 0, "bc", "bc|b|c"},
		{`(<)?a(?(1)>|!)`, 0, "<a a!", "a!|-"},
		{`\((?:[^()]++|(?R))*\)`, 0, "x(a(b)c)(", "(a(b)c)"},
		{`(?(DEFINE)(?<n>\d+))(?&n)-(?1)`, 0, "1-22", "1-22|-"},
		{`foo\Kbar`, 0, "foobar", "bar"},
		{`\Qa.b\E+[\Q]\E]`, 0, "a.bb]", "a.bb]"},
		{`[[:^alpha:]\d-z]+`, 0, "a1-z", "1-z"},
		{`[]a-]+\_\h\R`, 0, "]a-_\t\r\n", "]a-_\t\r\n"},
		{`a{,2}\101\o{102}\cA`, 0, "a{,2}AB\x01", "a{,2}AB\x01"},
		{`\bb\B`, 0, "ab b bc", "b"},
	} {
		offsets, err := mustCompile(t, c.pattern, c.flags).Find(c.subject, 0, nil)
		if got := describe(c.subject, offsets); err != nil || got != c.want {
			t.Errorf("%s on %q: got %q, %v; want %q", c.pattern, c.subject, got, err, c.want)
		}
	}
}

func TestStartOffsetKeepsContext(t *testing.T) {
	for pattern, want := range map[string]string{`^b`: "no match", `\Gb`: "b", `(?<=a)b`: "b", `\bb`: "no match"} {
		offsets, _ := mustCompile(t, pattern, 0).Find("ab", 1, nil)
		if got := describe("ab", offsets); got != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}

func TestNames(t *testing.T) {
	re := mustCompile(t, `(a)(?P<b>b)(?:c)(?'d'd)`, 0)
	if want := []string{"", "", "b", "d"}; re.Groups() != 3 || !slices.Equal(re.Names(), want) {
		t.Errorf("got %d groups named %q", re.Groups(), re.Names())
	}
}

func TestSyntaxErrors(t *testing.T) {
	for pattern, want := range map[string]string{
		`(abc`:           `missing ) in "(abc"`,
		`a)b`:            `unmatched parentheses in "a)b" at ")b"`,
		`*a`:             `nothing to repeat in "*a" at "*a"`,
		`[a`:             `missing terminating ] for character class in "[a"`,
		`[z-a]`:          `range out of order in character class in "[z-a]" at "a]"`,
		`a{2,1}`:         `numbers out of order in {} quantifier in "a{2,1}" at "}"`,
		`(?<=a+)b`:       `lookbehind assertion is not fixed length in "(?<=a+)b" at ")b"`,
		`(?<a>)(?<a>)`:   `two named subpatterns have the same name in "(?<a>)(?<a>)" at ">)"`,
		`\2`:             `reference to non-existent subpattern in "\2"`,
		`a\`:             `\ at end of pattern in "a\"`,
		`(*SKIP)`:        `(*VERB) other than (*FAIL) is not supported in "(*SKIP)" at "*SKIP)"`,
		`((a){999}){99}`: `regular expression is too large in "((a){999}){99}"`,
	} {
		if _, err := Compile(pattern, 0); err == nil || err.Error() != "pcre_compile() failed: "+want {
			t.Errorf("%s: got %v, want %s", pattern, err, want)
		}
	}
	if _, err := Compile(strings.Repeat("(", 1e6), 0); err == nil || !strings.Contains(err.Error()[:60], "too deeply nested") {
		t.Error("runaway nesting was not refused")
	}
}

func TestMatchErrors(t *testing.T) {
	for _, c := range []struct {
		pattern, subject string
		flags            Flags
		opts             Options
		want             error
	}{
		{`^(a+)+$`, strings.Repeat("a", 50) + "!", 0, Options{}, ErrMatchLimit},
		{`(a|ab)*c`, "ababab", 0, Options{MatchLimit: 2}, ErrMatchLimit},
		{`(?R)`, "a", 0, Options{}, ErrRecursionLimit},
		{`a`, "a\xff", UTF8, Options{}, ErrBadUTF8},
		{`a`, "a\xff", UTF8, Options{NoUTF8Check: true}, nil},
		{`[a-z]+\d`, strings.Repeat("a", 1<<20), 0, Options{}, nil},
	} {
		if _, err := mustCompile(t, c.pattern, c.flags).FindWith(c.subject, 0, nil, c.opts); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.pattern, err, c.want)
		}
	}
}

// randomPattern keeps to what Go's regexp and PCRE agree on, so no repeated
// group may match the empty string.
func randomPattern(rng *rand.Rand, depth int) string {
	pick := func(options ...string) string { return options[rng.IntN(len(options))] }
	var b strings.Builder
	for range 1 + rng.IntN(3) {
		atom := pick("a", "b", "é", ".", "[ab]", "[^a]", `\w`, `\W`)
		if depth > 0 && rng.IntN(3) == 0 {
			atom = fmt.Sprintf("(%s%s%s|%sb)", pick("", "?:", "?i:"), atom, randomPattern(rng, depth-1), randomPattern(rng, depth-1))
		}
		b.WriteString(pick("", "", "", "", "", `\b`, "^"))
		b.WriteString(atom + pick("", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{0,2}?", "{2,}"))
	}
	return b.String()
}

func TestAgreesWithStandardLibrary(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("aabbAé \n")
	for range 2000 {
		pattern := randomPattern(rng, 2)
		ours, theirs := mustCompile(t, pattern, UTF8), regexp.MustCompile(pattern)
		for range 10 {
			chars := make([]rune, rng.IntN(10))
			for i := range chars {
				chars[i] = alphabet[rng.IntN(len(alphabet))]
			}
			subject := string(chars)
			got, err := ours.Find(subject, 0, nil)
			if want := theirs.FindStringSubmatchIndex(subject); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%s on %q: got %v, %v; want %v", pattern, subject, got, err, want)
			}
		}
	}
}

// checkSane holds for any input: a refusal names a place in the pattern, and
// every offset of a match lies in the subject.
func checkSane(t *testing.T, pattern, subject string, flags Flags) {
	re, err := Compile(pattern, flags)
	if err != nil {
		var syntax *SyntaxError
		if !errors.As(err, &syntax) || syntax.Offset < 0 || syntax.Offset > len(pattern) {
			t.Fatalf("%q: bad error %#v", pattern, err)
		}
		return
	}
	offsets, _ := re.FindWith(subject, 0, nil, Options{MatchLimit: 10000, NoUTF8Check: true})
	for i := 0; i < len(offsets); i += 2 {
		from, to := offsets[i], offsets[i+1]
		if from > to || to > len(subject) || (from < 0) != (to < 0) {
			t.Fatalf("%q (%d) on %q: offsets %v", pattern, flags, subject, offsets)
		}
	}
}

func TestAnyPatternIsSane(t *testing.T) {
	pieces := strings.Fields(`a b é . ( ( ) ) ) (?: (?> (?= (?<= (?! (?<n> (?( (?| (?1) (?R) (?i) | * + ? {2} {1,} [ ] [^ - ^ $ \ \1 \b \K \Q \E \d \pL \x \k<n> \g [:word:] 1`)
	rng := rand.New(rand.NewPCG(3, 4))
	for range 30000 {
		var pattern strings.Builder
		for range 1 + rng.IntN(7) {
			pattern.WriteString(pieces[rng.IntN(len(pieces))])
		}
		checkSane(t, pattern.String(), "abé\xa9a1\n\xc3", Flags(rng.IntN(1024)))
	}
}

func FuzzFind(f *testing.F) {
	f.Add(`^(?<a>\w+)(?:,(?&a))*+(?<!x)[[:space:]]?\1$`, "a,b a", uint16(0))
	f.Add(`(é|\x{4e16})+?(?(1)\K.|b)`, "é世b", uint16(UTF8|Caseless))
	f.Fuzz(func(t *testing.T, pattern, subject string, flags uint16) {
		checkSane(t, pattern, subject, Flags(flags))
	})
}

func BenchmarkFind(b *testing.B) {
	for _, c := range []struct{ name, pattern, subject string }{
		{"route", `^/sandbox/([^/]+)/(\d+)(/.*)?$`, "/sandbox/7f3a9c2e41d84b6f/49983/files/report.txt"},
		{"miss", `\.(?:gif|jpe?g|png)$`, "/sandbox/7f3a9c2e41d84b6f/49983/files/report.txt"},
		{"long", `(\w+)@(\w+)`, strings.Repeat("lorem ipsum ", 1000) + "a@b"},
	} {
		b.Run(c.name, func(b *testing.B) {
			re, dst := mustCompile(b, c.pattern, 0), make([]int, 8)
			b.ReportAllocs()
			for b.Loop() {
				_, _ = re.Find(c.subject, 0, dst)
			}
		})
	}
}
