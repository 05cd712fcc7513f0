package tests

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	brotli "github.com/molecule-man/go-brrr"

	"gateway/tests/harness"
)

func TestBrotliAndZstd(t *testing.T) {
	t.Parallel()
	g, text := harness.New(t), strings.Repeat("some words ", 50000)
	g.Write("html/page.html", text)
	g.Write("html/ready.html", "plain")
	g.Write("html/ready.html.br", "as br")
	g.Write("html/ready.html.zst", "as zstd")
	g.Start(harness.Server(`gzip on; gzip_vary on; brotli on; zstd on; brotli_static on; zstd_static on; default_type text/html;
		location /stream { brotli_comp_level 0; brotli_window 1k; zstd_comp_level 22;
			content_by_lua_block { ngx.print("one") ngx.flush(true) ngx.print("two") } }
		location /empty { content_by_lua_block { ngx.flush(true) } }`))
	decoders := map[string]func(io.Reader) io.Reader{
		"br":   func(r io.Reader) io.Reader { return brotli.NewReader(r) },
		"zstd": func(r io.Reader) io.Reader { return harness.Must(zstd.NewReader(r, zstd.WithDecoderConcurrency(1))) },
	}
	for coding, decode := range decoders {
		for range 2 { // the second time on a used compressor
			for path, want := range map[string]string{"/page.html": text, "/stream": "onetwo", "/empty": ""} {
				got := g.Get(path, "Accept-Encoding: gzip, "+coding)
				body, err := io.ReadAll(decode(strings.NewReader(got.Body)))
				if err != nil || string(body) != want || len(got.Body) > 5000 || got.Header.Get("Content-Encoding") != coding {
					t.Errorf("%s as %s: %d bytes gave %d, %v", path, coding, len(got.Body), len(body), err)
				}
			}
		}
	}
	checkVisits(t, g, []visit{
		{"/page.html\nAccept-Encoding: gzip, br, zstd", 200, anyBody, "Content-Encoding: zstd\nVary: Accept-Encoding"},
		{"/page.html\nAccept-Encoding: br;q=0, gzip", 200, anyBody, "Content-Encoding: gzip"},
		{"/ready.html\nAccept-Encoding: br", 200, "as br", "Content-Encoding: br\nContent-Type: text/html"},
		{"/ready.html\nAccept-Encoding: zstd", 200, "as zstd", "Content-Encoding: zstd"},
		{"/ready.html", 200, "plain", "Content-Encoding:\nVary: Accept-Encoding"},
	})
	checkRefusals(t, inServer, `brotli_comp_level 12;`, "between 0 and 11", `brotli_window 3k;`, "power of two")
}

func TestGunzip(t *testing.T) {
	t.Parallel()
	var zipped bytes.Buffer
	text := strings.Repeat("line\n", 100000)
	for range 2 {
		w := gzip.NewWriter(&zipped)
		harness.Must(io.WriteString(w, text))
		_ = w.Close()
	}
	g := harness.New(t)
	g.Vars["origin"] = harness.StartBackend(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("ETag", `"e"`)
		body := map[string]string{"/": zipped.String(), "/cut": zipped.String()[:zipped.Len()-3], "/junk": "this is not gzip"}[r.URL.Path]
		for ; body != ""; body = body[min(len(body), 97):] {
			_, _ = io.WriteString(w, body[:min(len(body), 97)])
			_ = http.NewResponseController(w).Flush()
		}
	}).Addr
	g.Start(harness.Server(`location / { gunzip on; proxy_buffering off; proxy_pass http://{{origin}}; }`))
	checkVisits(t, g, []visit{
		{"/", 200, text + text, "Content-Encoding:\nETag: W/\"e\""},
		{"/\nAccept-Encoding: gzip", 200, zipped.String(), "Content-Encoding: gzip"},
	})
	for _, path := range []string{"/cut", "/junk"} {
		if _, err := g.Try("GET", path, ""); err == nil {
			t.Errorf("%s passed for a whole response", path)
		}
	}
}

func TestCharsetMap(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Write("html/old.html", "5\x80")
	g.Write("html/new/page.html", `€<!--#include virtual="/old.html" -->`)
	g.Start(harness.Server(`charset utf-8; source_charset euro;
		location /new/ { source_charset utf-8; ssi on; }
		location /back/ { charset euro; override_charset on; proxy_pass http://127.0.0.1:{{port}}/; }
		location /kept/ { charset euro; proxy_pass http://127.0.0.1:{{port}}/; }
		location /asked/ { charset off; proxy_pass http://127.0.0.1:{{port}}/asks; }
		location /asks { source_charset utf-8; add_header X-Accel-Charset euro; return 200 €; }`,
		`charset_map euro utf-8 { 80 E282AC; }`))
	checkVisits(t, g, []visit{
		{"/old.html", 200, "5€", "Content-Type: text/html; charset=utf-8"},
		{"/new/page.html", 200, "€5€", ""},
		{"/back/old.html", 200, "5\x80", "Content-Type: text/html; charset=euro"},
		{"/kept/old.html", 200, "5€", "Content-Type: text/html; charset=utf-8"},
		{"/asked/", 200, "\x80", "Content-Type: text/plain; charset=euro"},
	})
	checkRefusals(t, harness.HTTP, `charset_map a b { 100 1; }`, `invalid value "100"`, `charset_map a b {} charset_map B A {}`, "duplicate")
}
