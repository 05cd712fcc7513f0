package http1

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gateway/internal/http/httphead"
)

func TestNextField(t *testing.T) {
	for _, test := range []struct {
		line, name, value string
		kind              Line
	}{
		{"X-a9:  1 2  \r\n", "X-a9", "1 2", Plain},
		{"A:\t1\t\n", "A", "\t1\t", Plain},
		{"A\r\n", "A", "", Plain},
		{"A: 1\r\r\n", "A", "1", Plain},
		{"A: \x01:\xff\r\n", "A", "\x01:\xff", Plain},
		{"X_A: 1\r\n", "X_A", "1", Underscored},
		{"X.A_: 1\r\n", "X.A_", "1", Odd},
		{"\xff@[: 1\r\n", "\xff@[", "1", Odd},
		{"\r\n", "", "", End}, {"\n", "", "", End},
		{"", "", "", Incomplete}, {"\r", "", "", Incomplete}, {"A: 1\r", "", "", Incomplete},
		{"A : 1\r\n", "", "", Invalid}, {" 2\r\n", "", "", Invalid}, {": 1\r\n", "", "", Invalid},
		{"A: 1\r2\r\n", "", "", Invalid}, {"A: \x00", "", "", Invalid}, {"\r\r\n", "", "", Invalid},
	} {
		field, _, kind := NextField(test.line)
		if kind != test.kind || field.Name != test.name || field.Value != test.value {
			t.Errorf("%q gave %q, kind %d", test.line, field, kind)
		}
	}
	if got := QuoteInvalid("X A: 1\r\n"); got != `X\x20...` {
		t.Errorf("quoted as %s", got)
	}
}

func TestParseStatusLine(t *testing.T) {
	for line, want := range map[string]StatusLine{
		"HTTP/1.1 200 OK\r\n":    {1001, 200, "200 OK"},
		"HTTP/1.0  404\n":        {1000, 404, "404"},
		"HTTP/1.1 403.1 No \r\n": {1001, 403, "403.1 No "},
		"HTTP/1.1 20 OK\r\n":     {}, "HTTP/1.1 2000\r\n": {}, "HTTP/1.1200 OK\r\n": {}, "HTTP/0.9 200\r\n": {},
		"HTTP/1.1 200 a\rb\r\n": {}, "http/1.1 200 OK\r\n": {}, "SSH-2.0": {}, "\r\n": {},
	} {
		got, _, kind := ParseStatusLine(line)
		if got != want || (kind == Invalid) != (want == StatusLine{}) {
			t.Errorf("%q gave %+v, kind %d", line, got, kind)
		}
	}
	if _, _, kind := ParseStatusLine("HTT"); kind != Incomplete {
		t.Errorf("a start of a line is kind %d", kind)
	}
}

// checkHead holds that HeadLength, fed a byte at a time, ends a head where the field
// parser does, and that parsed fields survive being written and parsed again.
func checkHead(t *testing.T, lines string) {
	var fields, again httphead.Fields
	rest, kind := ParseFields(&fields, lines)
	if kind == Invalid {
		_ = QuoteInvalid(rest)
		return
	}
	head, length, want := []byte("start\n"+lines), -1, -1
	for i := 0; i < len(head) && length < 0; i++ {
		length = HeadLength(head[:i+1], i)
	}
	if kind == End {
		want = len(head) - len(rest)
	}
	if length != want {
		t.Fatalf("%q: length %d, want %d", head, length, want)
	}
	_, kind = ParseFields(&again, string(AppendLastChunk(nil, fields)[len("0\r\n"):]))
	if kind != End || !slices.Equal(fields, again) {
		t.Fatalf("%q became %q", fields, again)
	}
}

func randomText(random *rand.Rand, pieces ...string) string {
	var text strings.Builder
	for range random.IntN(16) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestRandomHeads(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 20000 {
		checkHead(t, randomText(random, "a", "b: c", "d_:", "\r\n", "\r\n", "\n", "\r", " ", "\x00"))
	}
}

func FuzzHead(f *testing.F) {
	f.Add("A: 1\r\nb\n\r\nbody")
	f.Add("HTTP/1.1 200 OK\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		checkHead(t, text)
		if status, _, kind := ParseStatusLine(text); kind == Plain && strings.ContainsAny(status.Text, CRLF) {
			t.Fatalf("line break in %q", status.Text)
		}
	})
}

type decoded struct {
	body, rest string
	done       bool
	err        error
}

func decodeInPieces(d *ChunkDecoder, wire string, size int) (out decoded) {
	for piece := range slices.Chunk([]byte(wire), size) {
		n, rest, err := d.Decode(piece)
		out.body += string(piece[:n])
		out.rest += string(rest)
		out.done, out.err = d.Done(), err
	}
	return out
}

func checkChunks(t *testing.T, wire string) decoded {
	whole := decodeInPieces(new(ChunkDecoder), wire, len(wire)+1)
	if split := decodeInPieces(new(ChunkDecoder), wire, 1); split != whole {
		t.Fatalf("%q: %+v whole, %+v by the byte", wire, whole, split)
	}
	return whole
}

func TestChunkRules(t *testing.T) {
	for _, wire := range []string{
		"3;a=b\r\nabc\r\n0;c\r\n\r\n", "0003 \r\nabc\r\n0\r\nX: 1\r\n\r\n", "1\na\n2\nbc\n0\n\n",
	} {
		if got := checkChunks(t, wire+"next"); got != (decoded{"abc", "next", true, nil}) {
			t.Errorf("%q gave %+v", wire, got)
		}
	}
	for _, wire := range []string{
		" 3\r\n", "g", "0x3", "-3", "\r\n", ";\r\n", "@", "8000000000000000\r\n", "1\r\nab", "1\r\r", "0\r\n\ra",
	} {
		if got := checkChunks(t, wire); !errors.Is(got.err, ErrBadChunk) {
			t.Errorf("%q gave %+v", wire, got)
		}
	}
	if got := decodeInPieces(&ChunkDecoder{TrailerLimit: 4}, "0\r\nX: 1\r\n\r\n", 3); got.err != ErrTrailerTooLong {
		t.Errorf("long trailers gave %+v", got)
	}
}

func TestRandomChunks(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	trailers := httphead.Fields{{Name: "X-Sum", Value: "1"}}
	for range 3000 {
		checkChunks(t, randomText(random, "0", "1", "2", "a", ";", "\r\n", "\r\n", "\n"))
		var body, wire []byte
		for range random.IntN(5) {
			data := bytes.Repeat([]byte(randomText(random, "0", "\r\n", "x")), random.IntN(20))
			body, wire = append(body, data...), appendChunk(wire, data)
		}
		d := ChunkDecoder{TrailerLimit: 100}
		got := decodeInPieces(&d, string(AppendLastChunk(wire, trailers)), 1+random.IntN(50))
		var kept httphead.Fields
		if err := d.Trailers(&kept); err != nil || !slices.Equal(kept, trailers) || got != (decoded{body: string(body), done: true}) {
			t.Fatalf("%q gave %+v, %q, %v", wire, got, kept, err)
		}
	}
}

func FuzzChunks(f *testing.F) {
	f.Add("3;a\r\nabc\r\n0\r\nX: 1\r\n\r\nnext")
	f.Fuzz(func(t *testing.T, wire string) { checkChunks(t, wire) })
}

// appendChunk appends data as one chunk, or nothing if it is empty.
func appendChunk(dst, data []byte) []byte {
	if len(data) == 0 {
		return dst
	}
	return append(append(AppendChunkSize(dst, len(data)), data...), CRLF...)
}
