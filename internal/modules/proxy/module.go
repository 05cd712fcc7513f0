// Package proxy is ngx_http_proxy_module: its directives, and HTTP/1 towards an upstream.
// Peers, retries, buffering and caching belong to package upstream.
package proxy

import (
	"errors"
	"strconv"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/upstream"
)

type settings struct {
	upstream.Options
	// url is the argument of proxy_pass, and location the prefix that its URI replaces.
	url, location string

	version      int // the minor number
	method, body *config.Template
	passTrailers bool

	redirectOff              bool
	redirects                []rewrite
	cookieDomain, cookiePath []rewrite
	cookieFlags              []flagRule

	// plan is compiled for a block that has proxy_pass.
	plan headPlan
	// inForce is redirects, or else a default rule.
	inForce []rewrite
}

var key = config.NewSettings(func(s *settings, child *config.Scope) { s.Inherit(child) })

var traits = upstream.Traits{
	Name: "proxy", Schemes: upstream.Schemes{Plain: "http://", Secure: "https://"}, LogsURI: true, HTTP: true, Buffers: true, AppendKey: appendKey,
	Hidden: []string{"Date", "Server", "X-Pad", "X-Accel-Expires", "X-Accel-Redirect", "X-Accel-Limit-Rate", "X-Accel-Buffering", "X-Accel-Charset"},
}

// Module returns the module.
func Module() *config.Module {
	shared := upstream.Directives(&traits, func(s *config.Scope) *upstream.Options { return &key.Of(s).Options })
	return &config.Module{
		Name: "proxy", Protocol: conf.HTTP,
		Directives: append(directives(), shared...),
		Variables:  variables(),
		Attach:     attach,
	}
}

func directives() []config.Directive {
	const in = conf.AnyHTTP
	one := conf.Takes(1)
	return []config.Directive{
		{Name: "proxy_pass", In: conf.Location | conf.LocationIf | conf.LimitExcept, Args: one, Set: setPass},
		{Name: "proxy_http_version", In: in, Args: conf.Takes(1), Default: "1.0", Set: setVersion, Support: conf.Partial, Note: "2 is refused."},
		key.Template("proxy_method", in, "", func(s *settings) **config.Template { return &s.method }),
		key.Template("proxy_set_body", in, "", func(s *settings) **config.Template { return &s.body }),
		key.Flag("proxy_pass_trailers", in, "off", func(s *settings) *bool { return &s.passTrailers }),
		{Name: "proxy_redirect", In: in, Args: conf.Between(1, 2), Repeat: true, Set: setRedirect},
		{Name: "proxy_cookie_domain", In: in, Args: conf.Between(1, 2), Repeat: true, Set: setCookieDomain},
		{Name: "proxy_cookie_path", In: in, Args: conf.Between(1, 2), Repeat: true, Set: setCookiePath},
		{Name: "proxy_cookie_flags", In: in, Args: conf.Between(1, 4), Repeat: true, Set: setCookieFlags},
		config.NoEffect("proxy_headers_hash_max_size", in, one),
		config.NoEffect("proxy_headers_hash_bucket_size", in, one),
		config.NoEffect("proxy_send_lowat", in, one),
	}
}

func setPass(l *config.Loader, n *conf.Node) (err error) {
	s, location := key.Of(l.Scope), httpcore.ScopeOf(l.Scope).Location
	s.Pass, err = upstream.ParsePass(l, n.Args[0], &traits)
	if err != nil {
		return err
	}
	s.url, s.location = n.Args[0], location.Name
	if location.Match == httpcore.MatchRegex || location.Match == httpcore.MatchNamed || l.Scope.Anonymous() {
		s.location = ""
		if s.Pass.Fixed != nil && s.Pass.Fixed.URI != "" {
			return errors.New(`"proxy_pass" cannot have URI part in location given by regular expression, ` +
				`or inside named location, or inside "if" statement, or inside "limit_except" block`)
		}
	}
	httpcore.ScopeOf(l.Scope).Content = handle
	return nil
}

func attach(l *config.Loader, scope *config.Scope) error {
	s := key.Of(scope)
	s.inForce = s.redirectsIn(scope)
	if s.Pass != nil {
		s.plan = planHead(s)
	}
	return s.Compile(l, handle)
}

// targets is where proxy_pass sends a request, until an internal redirect.
var targets = httpcore.NewLocal[upstream.Target]()

func variables() config.Variables[*httpcore.Request] {
	ofTarget := func(name string, get func(*upstream.Target) string) config.Variable[*httpcore.Request] {
		return config.Variable[*httpcore.Request]{Name: name, Changeable: true, Get: func(r *httpcore.Request) (string, bool) {
			if target := targets.Get(r); target != nil {
				return get(target), true
			}
			return "", false
		}}
	}
	return config.Variables[*httpcore.Request]{
		ofTarget("proxy_host", func(t *upstream.Target) string { return t.Authority }),
		ofTarget("proxy_port", (*upstream.Target).Port),
		{Name: "proxy_add_x_forwarded_for", CacheIfUsed: true, Get: func(r *httpcore.Request) (string, bool) {
			if earlier, ok := r.Headers.Join("X-Forwarded-For", ", "); ok {
				return earlier + ", " + r.RemoteText, true
			}
			return r.RemoteText, true
		}},
		{Name: "proxy_internal_body_length", Get: func(r *httpcore.Request) (string, bool) {
			return strconv.FormatInt(r.ContentLength, 10), r.ContentLength >= 0
		}},
	}
}

func setVersion(l *config.Loader, n *conf.Node) (err error) {
	if n.Args[0] == "2" {
		return n.Fails("does not support 2: use 1.1, or grpc_pass, which speaks HTTP/2")
	}
	key.Of(l.Scope).version, err = n.Choice(0, "1.0", "1.1")
	return err
}
