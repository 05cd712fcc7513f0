package proxyheader

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
)

const addresses = "\x0a\x00\x00\x01\x0a\x00\x00\x02\x00\x05\x00\x06"

// good maps headers to the client that they name.
var good = map[string]string{
	"PROXY TCP4 10.0.0.1 10.0.0.2 5 6\r\n":                     "10.0.0.1:5",
	"PROXY TCP6 10.0.0.1 ::1 05 0\r\n":                         "10.0.0.1:5",
	"PROXY TCP4 ::2 10.0.0.2 65535 6\r\n":                      "[::2]:65535",
	"PROXY UNKNOWN whatever\r\n":                               "",
	binarySignature + "\x21\x11\x00\x0c" + addresses:           "10.0.0.1:5",
	binarySignature + "\x21\x11\x00\x0e" + addresses + "\x01?": "10.0.0.1:5",
	binarySignature + "\x20\x11\x00\x0c" + addresses:           "", // LOCAL
	binarySignature + "\x21\x12\x00\x0c" + addresses:           "", // UDP
	binarySignature + "\x21\x00\x00\x00":                       "",

	binarySignature + "\x21\x21\x00\x24" + strings.Repeat("\x00", 15) + "\x07" + strings.Repeat("\x00", 17) + "\x05\x00\x06": "[::7]:5",
}

func TestHeadersParseHoweverTheyArrive(t *testing.T) {
	for header, want := range good {
		for end := range len(header) {
			if _, err := Parse([]byte(header[:end])); !errors.Is(err, ErrIncomplete) {
				t.Errorf("%q: got %v", header[:end], err)
			}
		}
		h, err := Parse([]byte(header + "GET / HTTP/1.0\r\n"))
		if err != nil || h.Length != len(header) || h.Source.IsValid() != (want != "") || want != "" && h.Source.String() != want {
			t.Errorf("%q: got %v, %v", header, h, err)
		}
	}
}

func TestBrokenHeaders(t *testing.T) {
	for _, header := range []string{
		"GET /", "PROXY \r\n", "PROXY TCP4 10.0.0.1 10.0.0.2 5 6\n", "PROXY TCP4 10.0.0.1 10.0.0.2 5 65536\r\n",
		"PROXY TCP4 10.0.0.1 10.0.0.2 +5 6\r\n", "PROXY TCP6 fe80::1%x ::1 5 6\r\n", "PROXY UDP4 10.0.0.1 10.0.0.2 5 6\r\n",
		"PROXY UNKNOWN" + strings.Repeat(" ", maxLine), binarySignature + "\x31\x11\x00\x00", binarySignature + "\x21\x21\x00\x0c" + addresses,
	} {
		if h, err := Parse([]byte(header)); err == nil || errors.Is(err, ErrIncomplete) {
			t.Errorf("%q: got %v, %v", header, h, err)
		}
	}
}

func TestDamagedHeadersStayWithinTheirBytes(t *testing.T) {
	for header := range good {
		random := rand.New(rand.NewPCG(1, 2))
		for range 2000 {
			data := []byte(header)
			data[random.IntN(len(data))] = byte(random.Uint32())
			if h, err := Parse(data); err == nil && (h.Length > len(data) || h.Source.IsValid() != h.Destination.IsValid()) {
				t.Fatalf("%q: got %v", data, h)
			}
		}
	}
}
