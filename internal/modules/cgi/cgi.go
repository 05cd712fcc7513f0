// Package cgi is nginx's FastCGI, uwsgi and SCGI modules. All three send CGI variables and a
// body, and get a CGI reply, so they differ only in framing. Peers, retries, buffering and
// caching belong to package upstream.
package cgi

import (
	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/upstream"
	"gateway/internal/regex"
)

// dialect is one of the three protocols.
type dialect struct {
	traits upstream.Traits
	key    *config.Settings[settings]
	// appendParam adds a variable to those of a request, and appendHead frames them all.
	appendParam func(params, name, value []byte) []byte
	appendHead  func(head, params []byte, x *exchange) ([]byte, error)
	// records means that both bodies are framed, as in FastCGI. A request's length then
	// need not be known. Without them, a reply may start with HTTP's status line.
	records bool
}

type settings struct {
	upstream.Options
	params []param
	// replaced are the client's headers that a parameter stands in for, without "HTTP_".
	replaced upstream.Names

	// FastCGI
	index       string
	split       *regex.Regexp
	keepConn    bool
	catchStderr []string

	// uwsgi
	modifiers [2]byte
	extra     string
}

func newKey() *config.Settings[settings] {
	return config.NewSettings(func(s *settings, child *config.Scope) { s.Inherit(child) })
}

func newTraits(name, secure string, hidden ...string) upstream.Traits {
	return upstream.Traits{
		Name: name, Buffers: true,
		Schemes: upstream.Schemes{Plain: name + "://", Secure: secure, Optional: true, NoURI: true, NoUsualPort: true},
		Hidden:  append(hidden, "X-Accel-Expires", "X-Accel-Redirect", "X-Accel-Limit-Rate", "X-Accel-Buffering", "X-Accel-Charset"),
	}
}

// module returns the dialect's module, with its own directives beside the shared ones.
func (d *dialect) module(own ...config.Directive) *config.Module {
	name := d.traits.Name
	rows := append(own,
		config.Directive{Name: name + "_pass", In: conf.Location | conf.LocationIf, Args: conf.Takes(1), Set: d.setPass},
		config.Directive{Name: name + "_param", In: conf.AnyHTTP, Args: conf.Between(2, 3), Repeat: true, Set: d.setParam},
	)
	shared := upstream.Directives(&d.traits, func(s *config.Scope) *upstream.Options { return &d.key.Of(s).Options })
	return &config.Module{Name: name, Protocol: conf.HTTP, Directives: append(rows, shared...), Attach: d.attach}
}

func (d *dialect) setPass(l *config.Loader, n *conf.Node) (err error) {
	d.key.Of(l.Scope).Pass, err = upstream.ParsePass(l, n.Args[0], &d.traits)
	if err == nil {
		httpcore.ScopeOf(l.Scope).Content = d.handle
	}
	return err
}

func (d *dialect) attach(l *config.Loader, scope *config.Scope) error {
	s := d.key.Of(scope)
	if s.Pass != nil {
		s.replaced = replacedBy(s.params)
	}
	return s.Compile(l, d.handle)
}
