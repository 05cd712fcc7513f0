package tests

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"gateway/tests/harness"
)

// askHTTP2 sends a head of exactly those names and values, and returns the status and body.
func askHTTP2(t *testing.T, g *harness.Gateway, pairs ...string) (answer string) {
	t.Helper()
	conn := g.Dial()
	framer := http2.NewFramer(conn, conn)
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for pair := range slices.Chunk(pairs, 2) {
		_ = encoder.WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1]})
	}
	_, _ = io.WriteString(conn, http2.ClientPreface)
	_ = framer.WriteSettings()
	_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true})
	for {
		frame, err := framer.ReadFrame()
		switch frame := frame.(type) {
		case *http2.MetaHeadersFrame:
			answer += frame.PseudoValue("status") + " "
		case *http2.DataFrame:
			answer += string(frame.Data())
		case *http2.RSTStreamFrame:
			return frame.ErrCode.String()
		case nil:
			t.Fatal(err)
		}
		if header := frame.Header(); header.StreamID == 1 && header.Flags.Has(http2.FlagDataEndStream) {
			return answer
		}
	}
}

func TestHTTP2Heads(t *testing.T) {
	t.Parallel()
	backend := harness.StartRawBackend(t, func(head string, _ *bufio.Reader, conn net.Conn) bool {
		_, _ = fmt.Fprintf(conn, "HTTP/1.0 200 OK\r\n\r\n%s", head)
		return false
	})
	g := harness.Start(t, harness.Server(`http2 on; large_client_header_buffers 2 1k;
		location / { proxy_set_header Host $host; proxy_pass http://`+backend+`; }`))
	usual := []string{":method", "GET", ":scheme", "http", ":authority", "a", ":path", "/"}
	with := func(more ...string) []string { return slices.Concat(usual, more) }
	large := strings.Repeat("x", 900)
	for _, c := range []struct {
		want  string
		pairs []string
	}{
		{"z: 1\r\nb: 2\r\nz: 3\r\ncookie: a=1; b=2\r\n", with("z", "1", "cookie", "a=1", "b", "2", "z", "3", "cookie", "b=2")},
		{"Host: a\r\n", with("host", "b")},
		{"Host: b\r\n", []string{":method", "GET", ":scheme", "http", ":path", "/", "host", "b"}},
		{"400 Bad Request", usual[2:]},
		{"400 Bad Request", usual[:6]},
		{"400 Bad Request", append(usual[:6:6], ":path", "/a HTTP/1.1")},
		{"400 Bad Request", with("transfer-encoding", "chunked")},
		{"400 Bad Request", with("content-length", "5")},
		{"414 Request-URI Too Large", append(usual[:6:6], ":path", "/"+large+large)},
		{"Cookie Too Large", with("a", large+large)},
		{"Cookie Too Large", with("a", large, "b", large, "c", large)},
		{"PROTOCOL_ERROR", with("a", "1\r\nb: 2")},
		{"a: 1\x012\r\n", with("a", "1\x012")},
		{"400 Bad Request", append(usual[:6:6], ":path", "/a\x01")},
		{"PROTOCOL_ERROR", with("Upper", "1")},
	} {
		if got := askHTTP2(t, g, c.pairs...); !strings.Contains(got, c.want) {
			t.Errorf("%.40q: got %q, want %q", c.pairs, got, c.want)
		}
	}
}

func TestHTTP2LargeBodiesShareAConnection(t *testing.T) {
	t.Parallel()
	backend := harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	g := harness.Start(t, harness.Server(`http2 on; client_max_body_size 0; keepalive_requests 10;
		location / { proxy_request_buffering off; proxy_pass http://`+backend.Addr+`; }`))
	transport := &http.Transport{Protocols: new(http.Protocols), ExpectContinueTimeout: harness.Patience}
	transport.Protocols.SetUnencryptedHTTP2(true)
	g.Client.Transport = transport
	var users sync.WaitGroup
	for user := range 8 {
		users.Go(func() {
			for round := range 3 {
				body := strings.Repeat(fmt.Sprint(user, round, ","), 200_000)
				if reply, err := g.Try("POST", "/", body, "Expect: 100-continue"); err != nil || reply.Body != body {
					t.Errorf("got %d of %d bytes, %v", len(reply.Body), len(body), err)
				}
			}
		})
	}
	users.Wait()
}
