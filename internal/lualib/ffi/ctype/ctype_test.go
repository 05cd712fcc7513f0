package ctype

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestDeclarators(t *testing.T) {
	for text, want := range map[string]string{
		"long unsigned int":               "uint64_t 8",
		"char *const *":                   "char *const * 8",
		"int (*[3])(void)":                "int (*[3])() 24",
		"short[1 + 2 * 3][(char)258]":     "short [7][2] 28",
		"char['a' > 1 ? 010 : 0x10]":      "char [8] 8",
		"struct { char a; int b[]; }":     "struct <anonymous> 4",
		"union { char a[9]; int b; }":     "union <anonymous> 12",
		"struct { char a; } ALIGN(32)":    "struct <anonymous> 32",
		"struct { char a, b ALIGN(8); }":  "struct <anonymous> 16",
		"int[1 / 0]":                      "invalid value",
		"int[1 << 29]":                    "size of C type is unknown or too large",
		"char[1 << 30][1 << 30][1 << 30]": "size of C type is unknown or too large",
		"struct self { struct self a; }":  "size of C type is unknown or too large",
		"int[\n\n2":                       "']' expected near '<eof>' at line 3",
		"long double":                     "the type long double is not supported",
		"int" + strings.Repeat("*", 100):  "chunk has too many syntax levels",
		"int" + strings.Repeat("(", 1e6):  "chunk has too many syntax levels",
		"int[" + strings.Repeat("-", 1e6): "chunk has too many syntax levels",
	} {
		spelled := strings.NewReplacer("ALIGN(32)", "__attribute__((aligned(32)))", "ALIGN(8)", "__attribute__((aligned(8)))").Replace(text)
		parsed, err := NewScope().Parse(spelled)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(parsed, " ", parsed.Size())
		}
		if got != want {
			t.Errorf("%.40s: got %q, want %q", text, got, want)
		}
	}
}

func TestEachWorkerMayGiveAStructTheSameBody(t *testing.T) {
	template := NewScope()
	if _, err := template.Declare("struct late;"); err != nil {
		t.Fatal(err)
	}
	for i, body := range []string{"int a;", "int a;", "char a;"} {
		_, err := template.Clone().Declare("struct late {" + body + "};")
		if (err != nil) != (i == 2) {
			t.Errorf("worker %d: %v", i, err)
		}
	}
}

// checkAnyText holds that text gives an error or a type whose fields lie inside it.
func checkAnyText(t *testing.T, text string) {
	scope := NewScope()
	_, _ = scope.Declare(text)
	parsed, err := NewScope().Parse(text)
	if err != nil {
		return
	}
	size := parsed.Size()
	if size < Unknown || size > MaxSize || size > 0 && size%parsed.Align() != 0 || parsed.String() == "" {
		t.Errorf("%q: size %d, alignment %d", text, size, parsed.Align())
	}
	for _, f := range parsed.Fields() {
		if size != Unknown && f.Offset+f.Type.Size() > size {
			t.Errorf("%q: %s lies outside", text, f.Name)
		}
	}
}

var samples = []string{
	"struct a { char b [ 3 ] ; union { int c ; double * d ; } ; const long e [ ? ] ; }",
	"union __attribute__ ( ( packed , aligned ( 4 ) ) ) { short a , b [ sizeof ( int ) << 2 ] ; }",
	"typedef int ( * f ) ( void * , ... ) ; enum e { A = 'a' , B } ; static const int N = B % 3 ; f g ( ) asm ( \"h\" ) ; /* $ */",
}

func TestMutatedDeclarations(t *testing.T) {
	random, words := rand.New(rand.NewPCG(1, 2)), strings.Fields(strings.Join(samples, " "))
	for range 20000 {
		text := strings.Fields(samples[random.IntN(len(samples))])
		for range random.IntN(4) {
			text[random.IntN(len(text))] = strings.Repeat(words[random.IntN(len(words))]+" ", random.IntN(3))
		}
		checkAnyText(t, strings.Join(text, " "))
	}
}

func FuzzDeclarations(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample)
	}
	f.Fuzz(checkAnyText)
}
