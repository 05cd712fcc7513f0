// Package emptygif is ngx_http_empty_gif_module: it answers with one
// transparent pixel, and reads nothing of the request but its method.
package emptygif

import (
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
)

const pixel = "GIF89a\x01\x00\x01\x00\x80\x01\x00" + // one by one, with two colours
	"\x00\x00\x00\xff\xff\xff" + // black and white
	"\x21\xf9\x04\x01\x00\x00\x01\x00" + // of which the second is transparent
	"\x2c\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02\x4c\x01\x00\x3b"

// lastModified is the date that nginx gives the image.
const lastModified = 23349600

// Module returns the module.
func Module() *config.Module {
	return &config.Module{Name: "empty_gif", Directives: []config.Directive{{
		Name: "empty_gif", In: conf.Location,
		Set: func(l *config.Loader, _ *conf.Node) error {
			httpcore.ScopeOf(l.Scope).Content = serve
			return nil
		},
	}}}
}

func serve(r *httpcore.Request) httpcore.Result {
	if r.Method != "GET" && r.Method != "HEAD" {
		return httpcore.Status(405)
	}
	r.Out.SetType("image/gif")
	r.Out.LastModified = time.Unix(lastModified, 0)
	return r.Respond(200, []byte(pixel))
}
