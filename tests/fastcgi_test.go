package tests

import (
	"bufio"
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// startPHP runs php-fpm on {{port_php}}, with the scripts in html/.
func startPHP(t *testing.T, g *harness.Gateway, scripts map[string]string) {
	programs, _ := filepath.Glob("/usr/sbin/php-fpm*")
	if len(programs) == 0 {
		harness.Missing(t, "php-fpm is not installed")
	}
	for name, code := range scripts {
		g.Write("html/"+name, "<?php "+code)
	}
	g.Write("fpm.conf", "[global]\nerror_log = {{prefix}}/fpm.log\n[www]\nlisten = 127.0.0.1:{{port_php}}\npm = static\npm.max_children = 3\n")
	harness.Spawn(t, exec.Command(programs[0], "--nodaemonize", "--allow-to-run-as-root", "-n", "-d", "log_errors=1", "-y", g.Path("fpm.conf")))
	harness.Eventually(t, "php-fpm", func() bool { return harness.Listening(harness.Addr(g.Port("port_php"))) })
}

func TestFastCGIWithPHP(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	startPHP(t, g, map[string]string{
		"index.php": `echo $_SERVER["SCRIPT_NAME"], "|", $_SERVER["PATH_INFO"], "|", $_GET["q"], "|", implode(",", $_COOKIE), "|", $_SERVER["HTTP_X_USER"];`,
		"sum.php":   `echo md5(file_get_contents("php://input"));`,
		"big.php":   `for ($i = 0; $i < 3000; $i++) echo str_repeat("x", 1000); error_log("late words");`,
		"move.php":  `header("Location: /there", true, 303);`,
		"warn.php":  `error_log("Fatal trouble."); echo "page";`,
		"pid.php":   `echo getmypid();`,
		"fresh.php": `echo $_SERVER["QUERY_STRING"], hrtime(true);`,
		"dies.php":  `echo "half"; flush(); exec("kill -9 " . getmypid());`,
	})
	g.Start(harness.Server(`client_max_body_size 0; large_client_header_buffers 4 64k;
		fastcgi_index index.php; fastcgi_split_path_info ^(.+\.php)(/.*)$; fastcgi_keep_conn on;
		fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name; fastcgi_param SCRIPT_NAME $fastcgi_script_name;
		fastcgi_param PATH_INFO $fastcgi_path_info; fastcgi_param QUERY_STRING $args; fastcgi_param HTTP_X_USER fixed;
		fastcgi_param REQUEST_METHOD $request_method; fastcgi_param CONTENT_LENGTH $content_length;
		fastcgi_cache_valid 1h; add_header X-Cache $upstream_cache_status;
		location / { fastcgi_pass php; }
		location /sum.php/streamed { fastcgi_request_buffering off; fastcgi_pass php; }
		location /warn.php/caught { fastcgi_catch_stderr Fatal; fastcgi_pass php; }
		location /fresh.php { fastcgi_cache pages; fastcgi_pass php; }
		location /dies.php { fastcgi_cache pages; fastcgi_keep_conn off; fastcgi_pass 127.0.0.1:{{port_php}}; }`,
		`upstream php { server 127.0.0.1:{{port_php}}; keepalive 1; } fastcgi_cache_path cache keys_zone=pages:1m;`))

	g.Get("/index.php/a/b?q=1", "Cookie: a=1", "Cookie: b=2", "X-User: forged").Expect(200, "/index.php|/a/b|1|1,2|fixed")
	g.Get("/?q=2").Expect(200, "/index.php||2||fixed")
	g.Get("/missing.php").Expect(404, "File not found.\n")
	g.Get("/pid.php").Expect(200, g.Get("/pid.php").Body)
	for _, size := range []int{0, 5, 32 << 10, 1<<20 + 3} {
		body := strings.Repeat("b", size)
		for _, path := range []string{"/sum.php", "/sum.php/streamed"} {
			g.Do("POST", path, body).Expect(200, fmt.Sprintf("%x", md5.Sum([]byte(body))))
		}
	}
	g.Get("/big.php").Expect(200, strings.Repeat("x", 3_000_000))
	g.WaitLog(`FastCGI sent in stderr: "PHP message: late words"`)
	if r := g.Get("/move.php"); r.Status != 303 || r.Header.Get("Location") != "/there" || r.Header.Get("Status") != "" {
		t.Errorf("got %d %v", r.Status, r.Header)
	}
	g.Get("/warn.php").Expect(200, "page")
	if caught, large := g.Get("/warn.php/caught"), g.Get("/", "A: "+strings.Repeat("a", 40_000), "B: "+strings.Repeat("b", 40_000)); caught.Status != 502 || large.Status != 500 {
		t.Errorf("got %d and %d", caught.Status, large.Status)
	}

	g.Do("HEAD", "/fresh.php?a", "").Expect(200, "")
	a, b := g.Get("/fresh.php?a").Body, g.Get("/fresh.php?b").Body
	if !strings.HasPrefix(a, "a") || !strings.HasPrefix(b, "b") {
		t.Errorf("got %q and %q", a, b)
	}
	g.Get("/fresh.php?a").Expect(200, a)
	for range 2 {
		// The connection may be reset, which cuts the response short.
		if r, err := g.Try("GET", "/dies.php", ""); err == nil && r.Header.Get("X-Cache") != "MISS" {
			t.Errorf("the page of a killed process: %d %v", r.Status, r.Header)
		}
	}
}

// startCGI answers each request with its variables, which read takes apart, and 4 bytes of body.
func startCGI(t *testing.T, head string, read func(*bufio.Reader) []byte) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			in := bufio.NewReader(conn)
			_, _ = fmt.Fprintf(conn, "%s\r\n\r\n%s %s", head, read(in), nextBytes(in, 4))
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func nextBytes(in io.Reader, n int) []byte {
	data, _ := io.ReadAll(io.LimitReader(in, int64(n))) // a failure shows in the reply
	return data
}

func TestUWSGIAndSCGIFraming(t *testing.T) {
	t.Parallel()
	uwsgi := startCGI(t, "HTTP/1.1 201 Made", func(in *bufio.Reader) []byte {
		head := nextBytes(in, 4)
		return append(head, nextBytes(in, int(binary.LittleEndian.Uint16(head[1:])))...)
	})
	scgi := startCGI(t, "Status: 202 Taken", func(in *bufio.Reader) []byte {
		var size int
		_, _ = fmt.Fscanf(in, "%d:", &size)
		return nextBytes(in, size+1)
	})
	g := harness.Start(t, harness.Server(`
		location /u { uwsgi_pass_request_headers off; uwsgi_modifier1 5; uwsgi_param A $arg_a; uwsgi_pass `+uwsgi+`; }
		location /s { scgi_pass_request_headers off; scgi_param A $arg_a; scgi_param B $arg_b if_not_empty; scgi_pass `+scgi+`; }`))
	g.Do("POST", "/u?a=xy", "body").Expect(201, "\x05\x07\x00\x00\x01\x00A\x02\x00xy body")
	g.Do("POST", "/s?a=xy", "body").Expect(202, "CONTENT_LENGTH\x004\x00A\x00xy\x00, body")
}

func TestMemcachedPass(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	addr := harness.Addr(g.Port("port_memcached"))
	harness.Spawn(t, exec.Command(harness.Need(t, "memcached"), "-u", "nobody", "-l", "127.0.0.1", "-p", g.Expand("{{port_memcached}}")))
	harness.Eventually(t, "memcached", func() bool { return harness.Listening(addr) })
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	large := strings.Repeat("\r\nEND\r\n", 50_000)
	_, _ = fmt.Fprintf(conn, "set /a%%20b 0 0 5\r\nhello\r\nset /large 0 0 %d\r\n%s\r\n", len(large), large)
	if got := string(nextBytes(conn, 16)); got != "STORED\r\nSTORED\r\n" {
		t.Fatal(got)
	}
	g.Start(harness.Server(`location / { set $memcached_key $uri; memcached_pass values; error_page 404 = @miss; }
		location @miss { return 200 computed; }`, `upstream values { server `+addr+`; keepalive 1; }`))
	g.Get("/large").Expect(200, large)
	g.Get("/a%20b").Expect(200, "hello")
	g.Get("/x%0D%0Aflush_all").Expect(200, "computed")
	g.Get("/a%20b", "Range: bytes=1-2").Expect(206, "el")
}

func TestBackendMistakesAreRefused(t *testing.T) {
	t.Parallel()
	for inside, want := range map[string]string{
		`fastcgi_pass 127.0.0.1;`:                 `no port in upstream "127.0.0.1"`,
		`fastcgi_split_path_info (a);`:            "must have 2 captures",
		`fastcgi_pass 127.0.0.1:1; health_check;`: "needs proxy_pass or grpc_pass",
		`proxy_store on; proxy_cache a;`:          `is incompatible with "proxy_store"`,
		`proxy_cache_valid 99 1m;`:                `invalid status "99"`,
		`scgi_cache none; scgi_pass 127.0.0.1:1;`: `"scgi_cache" zone "none" is unknown`,
	} {
		harness.Refused(t, harness.Server("location / { "+inside+" }"), want)
	}
}
