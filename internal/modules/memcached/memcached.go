// Package memcached is ngx_http_memcached_module: it answers a request with the value of
// $memcached_key. Peers and retries belong to package upstream.
package memcached

import (
	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/upstream"
)

type settings struct {
	upstream.Options
	key      *config.Var
	gzipFlag int
}

var key = config.NewSettings(func(s *settings, child *config.Scope) { s.Inherit(child) })

var traits = upstream.Traits{
	Name: "memcached", Values: true, Schemes: upstream.Schemes{Plain: "memcached://", NoURI: true, NoUsualPort: true},
}

// Module returns the module.
func Module() *config.Module {
	rows := append(upstream.Directives(&traits, func(s *config.Scope) *upstream.Options { return &key.Of(s).Options }),
		config.Directive{Name: "memcached_pass", In: conf.Location | conf.LocationIf, Args: conf.Takes(1), Set: setPass},
		key.Number("memcached_gzip_flag", conf.AnyHTTP, "0", func(s *settings) *int { return &s.gzipFlag }),
	)
	return &config.Module{Name: "memcached", Protocol: conf.HTTP, Directives: rows, Attach: func(l *config.Loader, s *config.Scope) error {
		return key.Of(s).Compile(l, handle)
	}}
}

func setPass(l *config.Loader, n *conf.Node) (err error) {
	s := key.Of(l.Scope)
	s.Pass, err = upstream.ParsePass(l, n.Args[0], &traits)
	if err == nil {
		s.key, httpcore.ScopeOf(l.Scope).Content = l.Var("memcached_key"), handle
	}
	return err
}

func handle(r *httpcore.Request) httpcore.Result {
	if r.Method != "GET" && r.Method != "HEAD" {
		return httpcore.Status(405)
	}
	if err := r.DiscardBody(); err != nil {
		return httpcore.Outcome(err)
	}
	s := key.Of(r.Block())
	c := upstream.Begin(r, &s.Options)
	if c == nil {
		return httpcore.Status(500)
	}
	x := &get{call: c, settings: s}
	result := c.Run(x)
	x.logFault(r)
	return result
}
