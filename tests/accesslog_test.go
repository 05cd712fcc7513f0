package tests

import (
	"strings"
	"sync"
	"testing"

	"gateway/tests/harness"
)

func TestAccessLogFormats(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`
		access_log logs/default.log plain; access_log logs/json.log json; access_log logs/none.log none;
		access_log logs/if.log plain if=$arg_log; access_log logs/zipped.log plain gzip; access_log logs/combined.log;
		access_log logs/by-$arg_name.log plain;
		root {{prefix}};
		location / { return 200 ok; }
		location /off { access_log off; return 200; }
		location /sub { access_log logs/sub.log plain; log_subrequest on; echo_location_async /subpart; }
		location = /subpart { access_log logs/sub.log plain; log_subrequest on; echo part; }`, `
		log_format plain '$uri' '|$arg_none|$status';
		log_format json escape=json '$uri|$arg_none';
		log_format none escape=none '$uri|$arg_none';`))
	for _, target := range []string{"/a%22%5C%0A%01%C3%A9?name=x", "/off", "/b?log=1&name=y", "/sub"} {
		g.Get(target, "User-Agent: agent")
	}
	g.WaitFile("logs/combined.log", `(?m)^127\.0\.0\.1 - - \[\d\d/\w{3}/\d{4}(:\d\d){3} [+-]\d{4}\] "GET /b\?log=1&name=y HTTP/1\.1" 200 2 "-" "agent"$`)
	g.Stop()
	const first, second = `/a\x22\x5C\x0A\x01\xC3\xA9|-|200` + "\n", "/b|-|200\n"
	for name, want := range map[string]string{
		"default": first + second, "if": second, "by-x": first, "by-y": second, "sub": "/subpart|-|200\n/sub|-|200\n",
		"json": `/a\"\\\n\u0001é|` + "\n/b|\n", "none": "/a\"\\\n\x01é|\n/b|\n",
	} {
		if got := g.Read("logs/" + name + ".log"); got != want {
			t.Errorf("%s.log holds %q, want %q", name, got, want)
		}
	}
	if got := gunzip(t, g.Read("logs/zipped.log")); got != first+second {
		t.Errorf("zipped.log holds %q", got)
	}
	checkRefusals(t, harness.HTTP,
		`access_log logs/a.log nothing;`, `unknown log format "nothing"`,
		`access_log logs/a.log combined flush=1s;`, `no buffer is defined for access_log "logs/a.log"`,
		`log_format combined x;`, `duplicate "log_format" name "combined"`,
		`log_format a escape=xml x;`, `unknown log format escaping "xml"`)
}

func TestAccessLogLosesNoLineToAReload(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(
		`access_log logs/a.log short; access_log logs/b.log short buffer=1m; return 204;`, `log_format short $status;`))
	const clients, each = 4, 100
	var group sync.WaitGroup
	for range clients {
		group.Go(func() {
			for range each {
				if _, err := g.Try("GET", "/", "", "Connection: close"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	g.Reload()
	group.Wait()
	g.Stop()
	for _, name := range []string{"logs/a.log", "logs/b.log"} {
		if got := g.Read(name); got != strings.Repeat("204\n", clients*each) {
			t.Errorf("%s has %d lines", name, strings.Count(got, "\n"))
		}
	}
}
