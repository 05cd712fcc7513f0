package tests

import (
	"crypto/md5"
	"fmt"
	"testing"

	"gateway/tests/harness"
)

func TestStickyClientsKeepTheirServer(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.HTTP(`
		upstream cookie { server 127.0.0.1:{{port2}}; server 127.0.0.1:{{port3}}; sticky cookie srv httponly path=/; }
		upstream route { server 127.0.0.1:{{port2}} route=a; server 127.0.0.1:{{port3}} route=b drain; server 127.0.0.1:1 route=c down; sticky route $arg_x $arg_to; }
		upstream learn { server 127.0.0.1:{{port2}}; server 127.0.0.1:{{port3}}; least_time header;
			sticky learn create=$upstream_cookie_id lookup=$cookie_id zone=sessions:64k; }
		server { listen 127.0.0.1:{{port2}}; add_header Set-Cookie id=one; return 200 a; }
		server { listen 127.0.0.1:{{port3}}; add_header Set-Cookie id=two; return 200 b; }
		server { listen 127.0.0.1:{{port}}; location ~ ^/(\w+) { proxy_pass http://$1; proxy_socket_rcvbuf 64k; } }`))
	cookie := fmt.Sprintf("srv=%x", md5.Sum([]byte(harness.Addr(g.Port("port2")))))
	if got := g.Get("/cookie").Header.Values("Set-Cookie"); len(got) != 2 || got[0] != cookie+"; httponly; path=/" {
		t.Errorf("got the cookies %q", got)
	}
	g.Get("/learn").Expect(200, "a")
	g.Reload()
	for range 3 {
		g.Get("/cookie", "Cookie: "+cookie).Expect(200, "a")
		g.Get("/route?to=b").Expect(200, "b")
		g.Get("/route?to=c").Expect(200, "a")
		g.Get("/route").Expect(200, "a")
		g.Get("/learn", "Cookie: id=one").Expect(200, "a")
	}
}
