package cgi

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gateway/internal/modules/upstream"
)

func record(kind byte, content string) []byte {
	return append(append(appendRecordHeader(nil, kind, len(content)), content...), make([]byte, padding(len(content)))...)
}

// decoded is all that a stream of records comes to.
type decoded struct {
	stdout, stderr string
	ended, failed  bool
}

func decodeIn(stream []byte, piece int) (got decoded) {
	var d recordReader
	for part := range slices.Chunk(slices.Clone(stream), piece) {
		n := d.decode(part, func(text []byte) error {
			got.stderr += string(text)
			return nil
		})
		got.stdout += string(part[:n])
	}
	got.ended, got.failed = d.ended, d.err != nil
	return got
}

func TestRecordsDecodeInPiecesOfAnySize(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		var stream []byte
		want := decoded{ended: true}
		for i := range rng.IntN(6) {
			text := strings.Repeat(string(rune('a'+i)), 1+rng.IntN(20))
			if rng.IntN(3) == 0 {
				stream, want.stderr = append(stream, record(typeStderr, text)...), want.stderr+text
			} else {
				stream, want.stdout = append(stream, record(typeStdout, text)...), want.stdout+text
			}
		}
		stream = slices.Concat(stream, record(typeStdout, ""), record(typeEnd, "12345678"), record(typeStdout, "late"))
		if got := decodeIn(stream, 1+rng.IntN(50)); got != want {
			t.Fatalf("%q gave %+v", stream, got)
		}
	}
}

func FuzzRecords(f *testing.F) {
	f.Add(slices.Concat(record(typeStdout, "a"), record(typeStderr, "b"), record(typeEnd, "")), uint8(3))
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n"), uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		if whole, split := decodeIn(stream, len(stream)+1), decodeIn(stream, int(piece)+1); whole != split {
			t.Errorf("%+v at once, %+v in pieces", whole, split)
		}
	})
}

func TestHeadGivesTheStatus(t *testing.T) {
	for head, want := range map[string]string{
		"\r\n":                                     "200 OK",
		"Location: /a\n\n":                         "302 Moved Temporarily",
		"Location: /a\nStatus: 201 Made\n\n":       "201 Made",
		"HTTP/1.1 404 None\nStatus: 200\n\n":       "404 None",
		"Status: fine\n\n":                         `upstream sent invalid status "fine"`,
		"A b: c\n\n":                               `upstream sent invalid header: "A\x20..."`,
		"Content-Length: 1\nContent-Length: 2\n\n": `upstream sent duplicate header line: "Content-Length: 2"`,
	} {
		reply := upstream.Reply{ContentLength: -1}
		if err := parseHead(&reply, head, true); err != nil {
			reply.StatusLine = err.Error()
		}
		if reply.StatusLine != want {
			t.Errorf("%q gave %q", head, reply.StatusLine)
		}
	}
}

func FuzzHead(f *testing.F) {
	f.Add("Status: 404 None\r\nContent-Length: 3\r\n\r\n", false)
	f.Fuzz(func(t *testing.T, head string, mayBeHTTP bool) {
		reply := upstream.Reply{ContentLength: -1}
		if parseHead(&reply, head, mayBeHTTP) == nil && (reply.Status > 999 || strings.Contains(reply.StatusLine, "\n")) {
			t.Errorf("%q gave %+v", head, reply)
		}
	})
}

func TestSCGIValueCannotStartAVariable(t *testing.T) {
	if got := string(appendSCGIParam(nil, []byte("A"), []byte("b\x00USER\x00root"))); got != "A\x00b%00USER%00root\x00" {
		t.Errorf("%q", got)
	}
}
