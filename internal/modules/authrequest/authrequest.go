// Package authrequest is ngx_http_auth_request_module. It lets the status of a
// subrequest decide on access. The subrequest gets no body, and sends none.
package authrequest

import (
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/sys/errlog"
)

type settings struct {
	uri         string
	assignments []assignment
}

type assignment struct {
	variable config.Var
	value    *config.Template
}

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "auth_request", Protocol: conf.HTTP,
		Directives: []config.Directive{
			key.Text("auth_request", conf.AnyHTTP, "off", func(c *settings) *string { return &c.uri }),
			{Name: "auth_request_set", In: conf.AnyHTTP, Args: conf.Takes(2), Repeat: true, Set: setAssignment},
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.uri != "off" && c.uri != "" {
				httpcore.ScopeOf(s).Handle(httpcore.Access, c.check)
			}
			return nil
		},
	}
}

func setAssignment(l *config.Loader, n *conf.Node) (err error) {
	c := key.Of(l.Scope)
	if l.First(n) {
		c.assignments = nil
	}
	name, ok := strings.CutPrefix(n.Args[0], "$")
	if !ok {
		return n.Errorf(`invalid variable name "%s"`, name)
	}
	var a assignment
	a.variable, err = l.Define(config.Variable[config.Session]{Name: name, Weak: true})
	if err != nil {
		return err
	}
	a.value, err = l.Template(n.Args[1])
	c.assignments = append(c.assignments, a)
	return err
}

func (c *settings) check(r *httpcore.Request) httpcore.Result {
	if r.Replaced() {
		return r.RefusePage()
	}
	sub, err := r.AuthSubrequest(c.uri)
	if err != nil {
		return httpcore.Status(500)
	}
	whole := sub.Serve()
	if err := r.Err(); err != nil && !whole {
		return httpcore.Outcome(err)
	}
	if sub.Replaced() || !whole && (!sub.HeaderSent() || sub.Out.Status == httpcore.StatusClose) {
		return httpcore.Abort // as in nginx
	}
	for _, a := range c.assignments {
		a.variable.Set(r, a.value.Eval(sub))
	}
	status := sub.Out.Status
	switch {
	case status/100 == 2 && whole:
		return httpcore.Allow
	case status == 401:
		if challenge, ok := sub.Out.Headers.Lookup("WWW-Authenticate"); ok {
			r.Out.AddChallenge(challenge)
		}
	case status != 403:
		r.Logf(errlog.Error, "auth request unexpected status: %d", status)
		status = 500
	}
	return httpcore.Status(status)
}
