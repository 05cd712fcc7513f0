package status

import (
	"net"
	"slices"
	"testing"

	"github.com/valyala/fasthttp"

	"gateway/internal/config"
)

type starting struct{}

func (starting) Config() *config.Config { return nil }
func (starting) Unready() string        { return "routes: no row for SECRET" }

func ask(client net.Addr, path string) *fasthttp.Response {
	var request fasthttp.Request
	request.SetRequestURI("http://localhost" + path)
	request.Header.Set("X-Forwarded-For", "127.0.0.1")
	ctx := new(fasthttp.RequestCtx)
	ctx.Init(&request, client, nil)
	New(starting{}).Handle(ctx)
	return &ctx.Response
}

func TestOnlyLocalClientsSeeLoggedText(t *testing.T) {
	tcp := func(ip string) net.Addr { return &net.TCPAddr{IP: net.ParseIP(ip)} }
	for _, client := range []net.Addr{tcp("127.0.0.1"), tcp("::1"), tcp("::ffff:127.0.0.2"), &net.UnixAddr{}} {
		if ask(client, "/").StatusCode() != 200 || string(ask(client, "/readyz").Body()) != "routes: no row for SECRET\n" {
			t.Errorf("%v does not see everything", client)
		}
	}
	for _, client := range []net.Addr{tcp("192.0.2.1"), tcp("fe80::1"), tcp("::ffff:10.0.0.1"), tcp("0.0.0.0")} {
		var got []int
		for _, path := range []string{"/healthz", "/metrics", "/readyz", "/", "/status.json", "/metrics/../status.json"} {
			got = append(got, ask(client, path).StatusCode())
		}
		if !slices.Equal(got, []int{200, 200, 503, 403, 403, 403}) {
			t.Errorf("%v got %v", client, got)
		}
		if body := string(ask(client, "/readyz").Body()); body != "routes\n" {
			t.Errorf("%v got the reason %q", client, body)
		}
	}
}
