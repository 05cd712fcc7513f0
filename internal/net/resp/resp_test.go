package resp

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestParse(t *testing.T) {
	t.Parallel()
	for input, want := range map[string]string{
		"+OK\r\nx":                  `+ false 0 "OK" 5 <nil>`,
		"-ERR no\r\n":               `- false 0 "ERR no" 9 <nil>`,
		":-12\r\n":                  `: false -12 "" 6 <nil>`,
		"$4\r\na\r\nb\r\n":          `$ false 4 "a\r\nb" 10 <nil>`,
		"$4\r\na":                   `$ false 4 "" 10 <nil>`,
		"$-1\r\n":                   `$ true -1 "" 5 <nil>`,
		"*-1\r\n":                   `* true -1 "" 5 <nil>`,
		"*2\r\n":                    `* false 2 "" 4 <nil>`,
		"$x\r\n":                    `$ false 0 "" 4 bad number in reply`,
		"$9223372036854775807\r\n":  `$ false 9223372036854775807 "" 22 bad number in reply`,
		"HTTP/1.1 400 Bad Reqt\r\n": `H false 0 "" 23 unknown prefix: "72"`,
	} {
		item, size, err := Parse([]byte(input))
		if got := fmt.Sprintf("%c %t %d %q %d %v", item.Kind, item.Null, item.Int, item.Text, size, err); got != want {
			t.Errorf("%q: got %s, want %s", input, got, want)
		}
	}
}

// check holds for any input: a complete item has no complete prefix, and any
// bytes come back whole from being sent as a word.
func check(t *testing.T, input []byte) {
	_, size, _ := Parse(input)
	if size <= 0 {
		t.Fatalf("%q: size %d", input, size)
	}
	for cut := range min(size, len(input)) {
		if _, short, err := Parse(input[:cut]); short <= cut || short > size || err != nil {
			t.Fatalf("%q cut at %d: size %d, %v", input, cut, short, err)
		}
	}
	wire := AppendWord(AppendCommand(nil, len(input)), input)
	header, n, _ := Parse(wire)
	word, m, err := Parse(wire[n:])
	if header.Int != int64(len(input)) || !bytes.Equal(word.Text, input) || n+m != len(wire) || err != nil {
		t.Fatalf("%q came back as %q, %v", input, word.Text, err)
	}
}

func TestRandomInput(t *testing.T) {
	t.Parallel()
	const alphabet = "+-:$*\r\n\n0129x"
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		input := make([]byte, random.IntN(14))
		for i := range input {
			input[i] = alphabet[random.IntN(len(alphabet))]
		}
		check(t, input)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"+OK\r\n", "*2\r\n$1\r\na\r\n:1\r\n", "$-1\r\n", "-ERR\r\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(check)
}
