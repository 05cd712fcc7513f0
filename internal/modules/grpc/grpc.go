// Package grpc is ngx_http_grpc_module: its directives, and HTTP/2 towards an upstream, with
// both bodies streamed and trailers passed on. Peers and retries belong to package upstream.
package grpc

import (
	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/upstream"
	"gateway/internal/upstream/backend"
)

type settings struct {
	upstream.Options

	// These are compiled for a block that has grpc_pass.
	setsHost, setsLength, setsTE bool
	replaced                     upstream.Names
}

var key = config.NewSettings(func(s *settings, child *config.Scope) { s.Inherit(child) })

var traits = upstream.Traits{
	Name: "grpc", Protocol: backend.Protocol{ALPN: []string{"h2"}}, HTTP: true,
	Schemes: upstream.Schemes{Plain: "grpc://", Secure: "grpcs://", Optional: true, NoURI: true},
	Hidden:  []string{"Date", "Server", "X-Accel-Expires", "X-Accel-Redirect", "X-Accel-Limit-Rate", "X-Accel-Buffering", "X-Accel-Charset"},
}

// Module returns the module.
func Module() *config.Module {
	shared := upstream.Directives(&traits, func(s *config.Scope) *upstream.Options { return &key.Of(s).Options })
	pass := config.Directive{Name: "grpc_pass", In: conf.Location | conf.LocationIf, Args: conf.Takes(1), Set: setPass}
	return &config.Module{Name: "grpc", Protocol: conf.HTTP, Directives: append(shared, pass), Attach: attach}
}

func setPass(l *config.Loader, n *conf.Node) (err error) {
	s := key.Of(l.Scope)
	s.Pass, err = upstream.ParsePass(l, n.Args[0], &traits)
	if err == nil {
		httpcore.ScopeOf(l.Scope).Content = handle
	}
	return err
}

func attach(l *config.Loader, scope *config.Scope) error {
	s := key.Of(scope)
	if s.Pass == nil {
		return nil
	}
	s.setsHost, s.setsLength, s.setsTE = s.Sets("Host"), s.Sets("Content-Length"), s.Sets("TE")
	s.replaced = s.Replaced("Host", "Connection", "Content-Length", "Transfer-Encoding", "TE", "Keep-Alive", "Expect", "Upgrade")
	return s.Compile(l, handle)
}

func handle(r *httpcore.Request) httpcore.Result {
	s := key.Of(r.Block())
	c := upstream.Begin(r, &s.Options)
	if c == nil {
		return httpcore.Status(500)
	}
	if r.BodyStreamed() {
		if err := r.ReadBody(); err != nil {
			return httpcore.Outcome(err)
		}
	}
	c.Streaming = upstream.CanStream(r)
	return c.Run(&stream{call: c, settings: s})
}
