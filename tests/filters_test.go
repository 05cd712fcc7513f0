package tests

import (
	"bufio"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestAddedHeaders(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		add_header X-Outer 1; add_header X-Always $status always; add_header X-Empty $arg_none;
		location /inherit { return 200; }
		location /error { return 404; }
		location /own { add_header X-Own 1; add_header X-Own 2; return 200; }
		location /expires { expires $arg_e; return 200; }
		location /trailer { add_trailer X-Done $uri; return 200 body; }
		location /charset { charset utf-8; return 200; }
		location /binary { charset utf-8; default_type image/png; return 200; }`))
	checkVisits(t, g, []visit{
		{"/inherit", 200, "", "X-Outer: 1\nX-Always: 200\nX-Empty:"},
		{"/error", 404, anyBody, "X-Outer:\nX-Always: 404"},
		{"/own", 200, "", "X-Outer:\nX-Own: 1|2"},
		{"/expires?e=1h30m", 200, "", "Cache-Control: max-age=5400"},
		{"/expires?e=-1", 200, "", "Cache-Control: no-cache"},
		{"/expires?e=epoch", 200, "", "Expires: Thu, 01 Jan 1970 00:00:01 GMT\nCache-Control: no-cache"},
		{"/expires?e=max", 200, "", "Expires: Thu, 31 Dec 2037 23:55:55 GMT\nCache-Control: max-age=315360000"},
		{"/expires?e=junk", 200, "", "Expires:"},
		{"/charset", 200, "", "Content-Type: text/plain; charset=utf-8"},
		{"/binary", 200, "", "Content-Type: image/png"},
	})
	if got := g.Get("/trailer"); got.Body != "body" || got.Trailer.Get("X-Done") != "/trailer" {
		t.Errorf("got %q with trailers %v", got.Body, got.Trailer)
	}
	checkRefusals(t, inServer,
		`add_header A b sometimes;`, `invalid parameter "sometimes"`,
		`expires @25h;`, "daily time value must be less than 24 hours",
		`charset utf-8; source_charset koi8-r;`, `no "charset_map" between the charsets`)
}

func TestHeadersMore(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		more_set_headers "Server: mine" "X-A: $arg_a" "X-B-1: 1" "X-B-2: 2";
		more_set_headers -s "404 500" "X-Error: yes";
		more_set_headers -t text/html "X-Page: yes";
		location /clear { more_clear_headers Date "X-B-*"; more_set_headers "Content-Type: a/b"; return 200; }
		location /missing { return 404; }
		location /input {
			more_set_input_headers "X-In: new" "Host: other.test"; more_set_input_headers -r "X-Maybe: 1";
			more_clear_input_headers "X-Secret-*";
			echo $http_x_in,$host,$http_x_maybe,$http_x_secret_a;
		}`))
	checkVisits(t, g, []visit{
		{"/clear?a=1", 200, "", "Server: mine\nX-A: 1\n" + harness.ByEngine("Date:\n", "") + "X-B-1:\nX-B-2:\nX-Error:\nX-Page:\nContent-Type: a/b"},
		{"/missing", 404, anyBody, "X-A:\nX-B-2: 2\nX-Error: yes\nX-Page: yes"},
		{"/input\nX-In: old\nX-Secret-A: 1", 200, "new,other.test,,\n", ""},
		{"/input\nX-Maybe: 0", 200, "new,other.test,1,\n", ""},
	})
}

func gunzip(t *testing.T, data string) string {
	t.Helper()
	reader, err := gzip.NewReader(strings.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	plain, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(plain)
}

func TestGzip(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		gzip on; gzip_vary on; gzip_types text/plain; gzip_min_length 5; gzip_disable ^old; gzip_proxied auth no_etag;
		location /long { echo_duplicate 100000 abc; }
		location /short { return 200 abc; }
		location /tagged { add_header ETag '"t"'; return 200 abcdef; }
		location /image { default_type image/png; return 200 abcdef; }
		location /created { return 201 abcdef; }
		location /stream { echo first; echo_flush; echo_sleep 600; }`))
	const accept, zipped, plain = "\nAccept-Encoding: br, gzip", "Content-Encoding: gzip\nVary: Accept-Encoding", "Content-Encoding:"
	checkVisits(t, g, []visit{
		{"/tagged" + accept, 200, anyBody, zipped + "\nETag: W/\"t\""},
		{"HEAD /tagged" + accept, 200, "", zipped},
		{"/tagged", 200, "abcdef", "Vary: Accept-Encoding\nETag: \"t\""},
		{"/tagged\nAccept-Encoding: gzip;q=0", 200, "abcdef", plain},
		{"/tagged\nUser-Agent: OLD/1" + accept, 200, "abcdef", plain},
		{"/tagged\nVia: 1.1 p" + accept, 200, "abcdef", plain},
		{"/tagged\nVia: 1.1 p\nAuthorization: x" + accept, 200, anyBody, zipped},
		{"/short" + accept, 200, "abc", "Vary:"},
		{"/image" + accept, 200, "abcdef", plain},
		{"/created" + accept, 201, "abcdef", plain},
	})
	for range 2 { // the second takes a used compressor
		if body := g.Get("/long", accept[1:]).Body; len(body) > 10000 || gunzip(t, body) != strings.Repeat("abc", 100000) {
			t.Errorf("wrong body of %d bytes", len(body))
		}
	}
	conn := g.Dial()
	_, _ = io.WriteString(conn, "GET /stream HTTP/1.1\r\nHost: a\r\nAccept-Encoding: gzip\r\n\r\n")
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // closing would wait for its end
	if err != nil {
		t.Fatal(err)
	}
	reader, err := gzip.NewReader(reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(reader).ReadString('\n'); line != "first\n" {
		t.Errorf("a flush gave %q, %v", line, err)
	}
}

func TestSubFilter(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		sub_filter_types text/plain; sub_filter abab X; sub_filter $arg_m [$arg_m];
		location /once { echo "ABAB abab k k"; }
		location /all { sub_filter_once off; echo -n aab; echo_flush; echo -n a; echo_flush; echo -n "babab ab"; }
		location /other { default_type a/b; echo abab; }`))
	checkVisits(t, g, []visit{
		{"/once?m=k", 200, "X abab [k] k\n", ""},
		{"/all", 200, "aXX ab", ""},
		{"/other", 200, "abab\n", ""},
	})
}
