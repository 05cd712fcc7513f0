package dev

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestSplitWords(t *testing.T) {
	for line, want := range map[string][]string{
		"  SET a  b\r\n":         {"SET", "a", "b"},
		`SET a {"b":1}`:          {"SET", "a", `{"b":1}`},
		`"a\n\"\x41\xZ" '' it's`: {"a\n\"AxZ", "", "it's"},
		`'a\n\'b'`:               {`a\n'b`},
		`"open`:                  nil,
		`"a"b`:                   nil,
		`"a\`:                    nil,
	} {
		if got, err := splitWords(line); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
}

func TestWordsSurviveQuotingAndEncoding(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		words, line := make([]string, 1+random.IntN(4)), ""
		for i := range words {
			line += ` "`
			for range random.IntN(6) {
				c := byte(random.Uint32())
				words[i], line = words[i]+string([]byte{c}), line+fmt.Sprintf(`\x%02x`, c)
			}
			line += `"`
		}
		for _, sent := range []string{line + "\r\n", string(encodeCommand(words))} {
			if got, err := readCommand(bufio.NewReader(strings.NewReader(sent))); !slices.Equal(got, words) {
				t.Fatalf("%q: got %q, %v", sent, got, err)
			}
		}
	}
}

func FuzzInputs(f *testing.F) {
	for _, seed := range []string{"*1\r\n$4\r\nPING\r\n", "*9999999999\r\n$-1\r\n", "A=\"b\\x4\" # c\n", "'\\"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		if name, _, err := parseAssignment(string(input)); err == nil && name == "" {
			t.Error("a variable has no name")
		}
		words, err := readCommand(bufio.NewReader(bytes.NewReader(input)))
		if err != nil {
			return
		}
		if again, err := readCommand(bufio.NewReader(bytes.NewReader(encodeCommand(words)))); !slices.Equal(again, words) {
			t.Errorf("%q became %q, %v", words, again, err)
		}
	})
}
