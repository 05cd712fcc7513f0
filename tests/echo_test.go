package tests

import (
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestEcho(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		location /text { echo a  b; echo; echo -n c; echo -- -n; echo_duplicate 1_0 x; echo_status 201; }
		location /say { echo_sleep $arg_wait; echo $arg_text; }
		location /order {
			echo 1; echo_location_async /say wait=0.05&text=2; echo 3;
			echo_location_async /say?wait=0&text=4; echo_sleep 0.001; echo_location /say wait=0&text=5; echo 6;
		}
		location /body { echo_read_request_body; echo $echo_request_method $echo_client_request_method $args; echo_request_body; }
		location /post { echo_subrequest PUT /body -q a=1 -b made; }
		location /each { echo_foreach_split , $arg_list; echo <$echo_it>; echo_end; echo end; }
		location /exec { echo_exec /say wait=0&text=there; }
		location /named { echo_exec @named; }
		location @named { echo named; }
		location /around { echo_before_body -n <; echo_after_body >; return 200 inside; }
		location /big { echo_duplicate 1000000 $arg_c; }
		location /two { echo_location_async /big c=a; echo_location_async /big c=b; }`))
	checkVisits(t, g, []visit{
		{"/text", 201, "a b\n\nc-n\nxxxxxxxxxx", ""},
		{"/order", 200, "1\n2\n3\n4\n5\n6\n", ""},
		{"HEAD /text", 201, "", ""},
		{"/say?wait=soon", 400, anyBody, ""},
		{"/post", 200, "PUT GET a=1\nmade", ""},
		{"/each?list=a,,b", 200, "<a>\n<b>\nend\n", ""},
		{"/exec", 200, "there\n", ""},
		{"/named", 200, "named\n", ""},
		{"/around", 200, "<inside>\n", ""},
	})
	g.Do("POST", "/body", "sent").Expect(200, "POST POST \nsent")
	if g.Get("/two").Body != strings.Repeat("a", 1e6)+strings.Repeat("b", 1e6) {
		t.Error("large parallel subrequests came out of order")
	}
}

func TestBuiltInContent(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`location /gif { empty_gif; } location /status { stub_status; }`))
	const status = "Active connections: 1 \nserver accepts handled requests\n 1 1 1 \nReading: 0 Writing: 1 Waiting: 0 \n"
	g.Get("/status").Expect(200, status)
	checkVisits(t, g, []visit{
		{"/gif", 200, anyBody, "Content-Type: image/gif\nContent-Length: 43\nLast-Modified: Mon, 28 Sep 1970 06:00:00 GMT"},
		{"POST /gif", 405, anyBody, ""},
	})
}
