package bench

import (
	"strconv"
	"testing"

	"github.com/valyala/fasthttp"
)

func cachedEntries(t testing.TB, size int) sample {
	origin := listen(t)
	go func() { _ = fasthttp.Serve(origin, func(c *fasthttp.RequestCtx) { c.SetBody(c.Path()) }) }() // until it is closed
	g := startLarge(t, `proxy_cache_path cache levels=1:2 keys_zone=pages:64m inactive=1d;
		upstream origin { server `+origin.Addr().String()+`; keepalive 1; keepalive_requests 1000000000; }
		server { listen 127.0.0.1:{{port}}; location / {
			proxy_cache pages; proxy_cache_valid 1h;
			proxy_http_version 1.1; proxy_set_header Connection ""; proxy_pass http://origin;
		} }`)
	conn := dial(t, g.Addr())
	visitAll := func() {
		for i := range size {
			path := "/page/" + strconv.Itoa(i)
			must(t, exchange(conn, get(path, "bench", ""), []byte(path))())
		}
	}
	return costOf(t, g, size, func() {
		visitAll()
		must(t, origin.Close())
		g.Reload() // which drops the idle connection, so that only the cache can answer
		visitAll()
	})
}
