package tests

import (
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestRewriteScript(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		set $a one; set $b "$a two"; set $a three;
		rewrite ^/server/(.*) /show/$1;
		if ($arg_deny) { return 403 "denied"; }
		location /show { return 200 "$uri|$args|$a|$b"; }
		location /last { rewrite ^/last/(.*) /show/$1?k=$1 last; return 500; }
		location /drop { rewrite ^ /show? last; }
		location /twice { rewrite ^/twice/(.*) /x/$1; rewrite ^/x/(?<rest>.*) /show/$rest/2; }
		location /break { rewrite ^ /other break; return 500; echo $uri; }
		location /away { rewrite ^/away/(.*) http://example.test/$1; }
		location /moved { rewrite ^/moved/(.*) /new/$1?n=1 permanent; }
		location /loop { rewrite ^ /loop last; }
		location /url { return https://example.test$uri; }
		location /empty { return 200; }
		location /unset { if ($arg_x) { set $late 1; } return 200 "[$late]"; }
		location /args { set $args a=1; return 200 $arg_a; }
		location /if {
			set $r "";
			if ($arg_v) { set $r "${r}T"; }
			if ($arg_v = "abc") { set $r "${r}E"; }
			if ( $arg_v != abc ) { set $r "${r}N"; }
			if ($arg_v ~* "^A(.)") { set $r "${r}M$1"; }
			if ($arg_v !~ b) { set $r "${r}X"; break; }
			if (-f {{prefix}}/conf/nginx.conf) { set $r "${r}F"; add_header X-If f; }
			if (!-d {{prefix}}/conf) { set $r "${r}D"; }
			echo $r;
		}`))
	checkVisits(t, g, []visit{
		{"/server/p?q=1", 200, "/show/p|q=1|three|one two", ""},
		{"/show?deny=1", 403, "denied", ""},
		{"/last/a%20b?q=1", 200, "/show/a b|k=a%20b&q=1|three|one two", ""},
		{"/drop?q=1", 200, "/show||three|one two", ""},
		{"/twice/p", 200, "/show/p/2||three|one two", ""},
		{"/break", 200, "/other\n", ""},
		{"/away/a%20b+c?q=1", 302, anyBody, "Location: http://example.test/a%20b+c?q=1"},
		{"/moved/p?q=1", 301, anyBody, "Location: http://127.0.0.1:{{port}}/new/p?n=1&q=1"},
		{"/loop", 500, anyBody, ""},
		{"/url", 302, anyBody, "Location: https://example.test/url"},
		{"/empty", 200, "", "Content-Length: 0"},
		{"/unset", 200, "[]", ""},
		{"/args?a=2", 200, "1", ""},
		{"/if?v=abc", 200, "TEMbF\n", "X-If: f"},
		{"/if?v=0", 200, "NX\n", "X-If:"},
	})
	g.WaitLog(`using uninitialized "late" variable`)
	g.WaitLog(`rewrite or internal redirection cycle while processing "/loop"`)
}

// nginx lets this through, and the client's text becomes a header.
func TestRedirectKeepsLineBreaksOut(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`add_header X-URI $uri; return 302 http://example.test$uri;`))
	if reply := g.Raw("GET /%0d%0aX-Evil:1 HTTP/1.0\r\n\r\n"); strings.Contains(reply, "\nX-Evil") || !strings.Contains(reply, "%0AX-Evil") {
		t.Error(reply)
	}
}

func TestRewriteMistakes(t *testing.T) {
	t.Parallel()
	checkRefusals(t, inServer,
		`set a 1;`, `invalid variable name "a"`,
		`set $uri 1;`, `the duplicate "uri" variable`,
		`return nowhere;`, `invalid return code "nowhere"`,
		`rewrite ^ /a first;`, `invalid parameter "first"`,
		`if $uri {}`, `invalid condition "$uri"`,
		`if ($uri == a) {}`, `unexpected "==" in condition`,
		`if ($nothing) {}`, `unknown "nothing" variable`)
}

func TestSetMisc(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		location /text {
			set_unescape_uri $a $arg_a; set_quote_sql_str $q $a; set_escape_uri $a;
			set_if_empty $arg_b none;
			set_hmac_sha1 $h key text; set_encode_hex $h;
			set_random $n 7 7; set_formatted_gmt_time $t "%%";
			echo $a $q $arg_b $h $n $t;
		}
		location /rotate { set_rotate $turn 1 2; echo $turn; }
		location /secret { set_secure_random_lcalpha $s 5; if ($s ~ "^[a-z]{5}$") { return 204; } }
		location /bad { set_decode_hex $a x; echo $a; }`))
	checkVisits(t, g, []visit{
		{"/text?a=it%27s+a", 200, "it's%20a 'it\\'s a' none 369e2959eb49450338b212748f77d8ded74847bb 7 %\n", ""},
		{"/rotate", 200, "1\n", ""},
		{"/rotate", 200, "2\n", ""},
		{"/rotate", 200, "1\n", ""},
		{"/secret", 204, "", ""},
		{"/bad", 500, anyBody, ""},
	})
}

func TestLookupVariables(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		server_name own.test;
		location /map { return 200 $mapped; }
		location /cache { set $k 1; set $first $kept$fresh; set $k 2; return 200 $first$kept$fresh; }
		location /geo { return 200 $net,$span,$client; }
		location /split { return 200 $share; }
		location /referer { valid_referers none server_names *.good.test/ok/ ~^re\.; return 200 [$invalid_referer]; }`, `
		map $arg_k $mapped {
			hostnames; default none; Exact.test exact; *.lead.test lead; .both.test both; trail.* trail;
			\default word; ~^re(?<tail>.+) re:$tail:$1; ~*^CASE case; "" empty;
		}
		map $k $kept { default $k; }
		map $k $fresh { volatile; default $k; }
		geo $arg_ip $net { default other; 10.0.0.0/8 ten; 10.1.0.0/16 inner; 10.2.0.0/16 gone; delete 10.2.0.0/16; 2001:db8::/32 six; }
		geo $arg_ip $span { ranges; default -; 10.0.0.0-10.1.0.9 wide; 10.1.0.2-10.1.0.3 narrow; }
		geo $client { proxy 127.0.0.1; 127.0.0.0/8 near; 192.0.2.0/24 far; }
		split_clients $arg_k $share { 30.5% a; 30% b; * c; }`))
	visits := []visit{
		{"/cache", 200, "1112", ""},
		{"/geo?ip=10.1.0.2", 200, "inner,narrow,near", ""},
		{"/geo?ip=10.1.0.4", 200, "inner,wide,near", ""},
		{"/geo?ip=10.2.0.1\nX-Forwarded-For: 10.0.0.1, 192.0.2.1", 200, "ten,-,far", ""},
		{"/geo?ip=2001:db8::1", 200, "six,-,near", ""},
		{"/geo?ip=junk", 200, "other,-,near", ""},
		{"/referer", 200, "[]", ""},
	}
	for key, want := range map[string]string{
		"exact.TEST.": "exact", "a.b.lead.test": "lead", "lead.test": "none", "both.test": "both", "x.both.test": "both",
		"trail.a.b": "trail", "default": "word", "reX": "re:X:X", "case1": "case", "": "empty",
	} {
		visits = append(visits, visit{"/map?k=" + key, 200, want, ""})
	}
	for referer, want := range map[string]string{
		"http://own.test:81/": "[]", "https://a.good.test/ok/x": "[]", "http://a.good.test/no": "[1]",
		"http://RE.test/": "[]", "http://bad.test/": "[1]", "hidden": "[1]",
	} {
		visits = append(visits, visit{"/referer\nReferer: " + referer, 200, want, ""})
	}
	checkVisits(t, g, visits)
	shares := ""
	for length := range 12 {
		shares += g.Get("/split?k=" + "abcdefghijkl"[:length]).Body
	}
	if want := "abaaabacacaa"; shares != want {
		t.Errorf("shares are %s, want %s", shares, want)
	}
	checkRefusals(t, harness.HTTP,
		`map $uri $a { x 1; X 2; }`, `conflicting parameter "x"`,
		`map $uri $a { x; }`, "invalid number of the map parameters",
		`geo $a { 10.0.0.0/33 x; }`, `invalid network "10.0.0.0/33"`,
		`split_clients $uri $a { 60% x; 41% y; }`, "percent total is greater than 100%")
}
