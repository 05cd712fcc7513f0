package http1

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestParseRequestLine(t *testing.T) {
	for line, want := range map[string]RequestLine{
		"GET /a?b HTTP/1.1":                {"GET", "", "/a?b", "HTTP/1.1", 1},
		"M-X  /  HTTP/1.0 ":                {"M-X", "", "/", "HTTP/1.0 ", 0},
		"GET http://B.test:81?x HTTP/1.12": {"GET", "B.test", "?x", "HTTP/1.12", 12},
		"GET ftp://[::1]/x HTTP/1.1":       {"GET", "[::1]", "/x", "HTTP/1.1", 1},
		"GET /old":                         {"GET", "", "/old", "", 0},
	} {
		if got, err := ParseRequestLine(line); got != want || err != nil {
			t.Errorf("%q: got %+v, %v", line, got, err)
		}
	}
	for line, want := range map[string]error{
		"get / HTTP/1.1": ErrBadMethod, "GET * HTTP/1.1": ErrBadRequest, "GET /a b HTTP/1.1": ErrBadRequest,
		"GET http://u@b/ HTTP/1.1": ErrBadRequest, "GET / HTTP/2.0": ErrBadVersion, "POST /": ErrBadSimple,
	} {
		if _, err := ParseRequestLine(line); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", line, err, want)
		}
	}
}

// checkRequestLine holds that an accepted target can be sent on without changing a request's shape.
func checkRequestLine(t *testing.T, line string) {
	got, err := ParseRequestLine(line)
	if err != nil {
		return
	}
	again, err := ParseRequestLine(got.Method + " http://a" + got.Target + " HTTP/1.1")
	if err != nil || again.Target != got.Target || strings.ContainsAny(got.Target, " \t\r\n\x00") || !MayStartRequest([]byte(line)) {
		t.Fatalf("%q gave %+v", line, got)
	}
}

func TestRandomRequestLines(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"GET ", " ", "/", "a", "?", "http://", "[", "]", ":8", " HTTP/1.1", "\r", "\x00", "\t", "."}
	for range 20000 {
		line := "GET "
		for range random.IntN(7) {
			line += pieces[random.IntN(len(pieces))]
		}
		checkRequestLine(t, line)
	}
}

func FuzzRequestLine(f *testing.F) {
	f.Add("GET http://a:1/b?c HTTP/1.1")
	f.Fuzz(checkRequestLine)
}
