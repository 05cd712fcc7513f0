package tests

import (
	"fmt"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestLocationMatching(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		location / { return 200 root; }
		location = /a { return 200 exact; }
		location /a { return 200 prefix; }
		location /a/b { return 200 longer; }
		location ^~ /static/ { return 200 static; }
		location ~ \.png$ { return 200 png; }
		location ~* ^/user/(?<who>\w+)/(\d+)\.JPG$ { return 200 "$who $2"; }
		location /n/ {
			location /n/deep { return 200 deep; }
			location ~ \.png$ { return 200 nested-png; }
			return 200 outer;
		}
		location /hidden { internal; return 200 hidden; }
		location /peek { error_page 418 = /hidden; return 418; }`))
	for path, want := range map[string]string{
		"/": "root", "/a": "exact", "/ab": "prefix", "/a/b/c": "longer", "/a/b.png": "png", "/static/x.png": "static",
		"/user/ann/7.jpg": "ann 7", "/n/x": "outer", "/n/deeper": "deep", "/n/x.png": "nested-png", "/peek": "hidden",
	} {
		g.Get(path).Expect(200, want)
	}
	for _, path := range []string{"/hidden", "/x/../hidden", "//hidden", "/%68idden"} {
		if reply := g.Raw("GET " + path + " HTTP/1.0\r\n\r\n"); !strings.HasPrefix(reply, "HTTP/1.1 404") {
			t.Errorf("%s reached an internal location: %q", path, reply)
		}
	}
}

func TestServerNames(t *testing.T) {
	t.Parallel()
	var servers string
	for _, name := range []string{"a.test", "*.a.test", "*.b.a.test", ".c.test", "www.*", `~^(?<n>\d+)\.test$`} {
		servers += fmt.Sprintf("server { listen 127.0.0.1:{{port}}; server_name %s; return 200 $server_name; }\n", name)
	}
	g := harness.Start(t, harness.HTTP(servers+`server { listen 127.0.0.1:{{port}} default_server; return 200 "default $host"; }`))
	for host, want := range map[string]string{
		"A.test.:80": "a.test", "x.a.test": "*.a.test", "x.b.a.test": "*.b.a.test", "www.a.test": "*.a.test", "c.test": "c.test",
		"x.y.c.test": "c.test", "www.other": "www.*", "42.test": `~^(?<n>\d+)\.test$`, "Other": "default other",
	} {
		g.Get("/", "Host: "+host).Expect(200, want)
	}
}

func TestErrorPage(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		server_tokens off;
		location /page { return 200 "$request_method $uri $args"; }
		location /keep { error_page 404 /page?from=keep; return 404; }
		location /change { error_page 404 =202 /page; return 404; }
		location /named { error_page 403 = @named; return 403; }
		location @named { return 201 "$request_method $uri"; }
		location /away { error_page 404 =301 http://other.test/; return 404; }
		location /once { error_page 404 /once; return 404; }
		location /loop { recursive_error_pages on; error_page 404 /loop; return 404; }`))
	g.Do("POST", "/keep", "body").Expect(404, "GET /page from=keep")
	g.Get("/change").Expect(202, "GET /page ")
	g.Do("POST", "/named", "body").Expect(201, "POST /named")
	if reply := g.Get("/away"); reply.Status != 301 || reply.Header.Get("Location") != "http://other.test/" {
		t.Errorf("got %d to %q", reply.Status, reply.Header.Get("Location"))
	}
	g.Get("/once").Expect(404, "<html>\r\n<head><title>404 Not Found</title></head>\r\n<body>\r\n"+
		"<center><h1>404 Not Found</h1></center>\r\n<hr><center>nginx</center>\r\n</body>\r\n</html>\r\n")
	if status := g.Get("/loop").Status; status != 500 {
		t.Errorf("an endless error_page gave %d", status)
	}
	g.WaitLog(`rewrite or internal redirection cycle while internally redirecting to "/loop", client: 127.0.0.1, server: .*, request: "GET /loop HTTP/1.1"`)
}

func TestRequestVariables(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(
		`return 200 "$arg_b|$is_args|$cookie_id|$http_x_one|$http_x_forwarded_for|${uri}x|$remote_user|$scheme|$server_addr";`))
	g.Get("/p%20q?a=1&B=%32", "Cookie: xid=1; id=7", "X-One: 1", "X-One: 2", "X-Forwarded-For: a", "X-Forwarded-For: b",
		"Authorization: Basic YW5uOnB3").Expect(200, "%32|?|7|1|a, b|/p qx|ann|http|127.0.0.1")
}

func TestDecodedLineBreaksStayInTheirHeader(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`return 302 http://other.test$uri;`))
	reply := g.Get("/%0d%0aSet-Cookie:%20a=1")
	if got := reply.Header.Get("Location"); got != "http://other.test/%0D%0ASet-Cookie: a=1" || reply.Header.Get("Set-Cookie") != "" {
		t.Errorf("got %v", reply.Header)
	}
}

func TestCoreMistakesAreRefusedInNginxsWords(t *testing.T) {
	t.Parallel()
	for inside, want := range map[string]string{
		`location /a {} location /a {}`:                 `duplicate location "/a"`,
		`location /a { location /b {} }`:                `location "/b" is outside location "/a"`,
		`location ! /a {}`:                              `invalid location modifier "!"`,
		`root a; root b;`:                               `"root" directive is duplicate`,
		`alias /a;`:                                     `"alias" directive is not allowed here`,
		`root;`:                                         `invalid number of arguments in "root" directive`,
		`location /a;`:                                  `directive "location" has no opening "{"`,
		`client_max_body_size 1q;`:                      `"client_max_body_size" directive invalid value`,
		`merge_slashes yes;`:                            `invalid value "yes" in "merge_slashes" directive, it must be "on" or "off"`,
		`error_page 200 /a;`:                            `value "200" must be between 300 and 599`,
		`return 200 $nothing;`:                          `unknown "nothing" variable`,
		`set $uri a;`:                                   `the duplicate "uri" variable`,
		`listen 70000;`:                                 `invalid port in "70000" of the "listen" directive`,
		`listen 127.0.0.1:{{port2}} ssl;`:               `no "ssl_certificate" is defined for the "listen ... ssl" directive`,
		`ssl_certificate a; ssl_certificate_key a;`:     `cannot load certificate`,
		`ssl_ciphers RC4;`:                              `SSL_CTX_set_cipher_list("RC4") failed`,
		`location / { limit_except FOO { deny all; } }`: `invalid method "FOO"`,
	} {
		harness.Refused(t, harness.Server(inside), want)
	}
}
