package status

import (
	"net"
	"testing"

	"github.com/valyala/fasthttp"
)

func TestProfilesAreOnlyForLoopback(t *testing.T) {
	for client, want := range map[string]int{"127.0.0.1": 200, "::1": 200, "::ffff:127.0.0.1": 200, "192.0.2.1": 403} {
		var request fasthttp.Request
		request.SetRequestURI("http://localhost" + profilesPrefix + "goroutine")
		var ctx fasthttp.RequestCtx
		ctx.Init(&request, &net.TCPAddr{IP: net.ParseIP(client)}, nil)
		serveGoProfile(&ctx, "goroutine")
		if got := ctx.Response.StatusCode(); got != want {
			t.Errorf("%s got %d, want %d", client, got, want)
		}
	}
}
