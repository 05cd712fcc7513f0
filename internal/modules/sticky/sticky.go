// Package sticky is the sticky directive of HTTP upstreams: it tells the group which server a
// client had, by a cookie of its own, a route, or a session that it has seen created. The group chooses.
package sticky

import (
	"crypto/sha256"
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/shdict"
	"gateway/internal/upstream/peers"
)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{Name: "upstream_sticky", Directives: []config.Directive{{
		Name: "sticky", In: conf.Upstream, Args: conf.AtLeast(2), Set: set,
		Note: "cookie, route and learn. A session is always learnt from the reply's head, as with header.",
	}}}
}

func set(l *config.Loader, n *conf.Node) (err error) {
	var affinity peers.Affinity
	switch n.Args[0] {
	case "cookie":
		affinity, err = parseCookie(l, n)
	case "learn":
		affinity, err = parseLearn(l, n)
	case "route":
		var r route
		for _, arg := range n.Args[1:] {
			if err := r.add(l, n, arg); err != nil {
				return err
			}
		}
		affinity = r
	default:
		return n.Errorf(`unknown parameter "%s"`, n.Args[0])
	}
	peers.SetAffinity(l, affinity)
	return err
}

// route is variables, of which the first that is not empty counts.
type route []*config.Template

func (r *route) add(l *config.Loader, n *conf.Node, variable string) error {
	if !strings.HasPrefix(variable, "$") {
		return n.Errorf(`invalid variable name "%s"`, variable)
	}
	t, err := l.Template(variable)
	*r = append(*r, t)
	return err
}

// Wanted implements peers.Affinity.
func (r route) Wanted(s config.Session) string {
	for _, variable := range r {
		if value := variable.Eval(s); value != "" {
			return value
		}
	}
	return ""
}

// Answered implements peers.Affinity.
func (route) Answered(config.Session, string) {}

// learn remembers which server created each session.
type learn struct {
	create, lookup route
	sessions       *shdict.Dict
	timeout        time.Duration
}

func parseLearn(l *config.Loader, n *conf.Node) (_ *learn, err error) {
	c := &learn{timeout: 10 * time.Minute}
	for _, arg := range n.Args[1:] {
		switch name, value, _ := strings.Cut(arg, "="); {
		case name == "create":
			err = c.create.add(l, n, value)
		case name == "lookup":
			err = c.lookup.add(l, n, value)
		case name == "zone":
			c.sessions, err = l.CacheZone(n, value)
		case name == "timeout":
			c.timeout, _ = conf.ParseDuration(value)
			if c.timeout <= 0 {
				err = n.BadParameter(arg)
			}
		case arg != "header":
			err = n.Errorf(`unknown parameter "%s"`, arg)
		}
		if err != nil {
			return nil, err
		}
	}
	if c.create == nil || c.lookup == nil || c.sessions == nil {
		return nil, n.Fails(`needs the parameters "create", "lookup" and "zone"`)
	}
	return c, nil
}

// keyOf bounds the room that a session takes.
func keyOf(session string) string {
	sum := sha256.Sum256([]byte(session))
	return string(sum[:16])
}

// Wanted implements peers.Affinity.
func (c *learn) Wanted(s config.Session) string {
	item, _ := c.sessions.Get(keyOf(c.lookup.Wanted(s)), nil) // empty on failure
	return string(item.Data)
}

// Answered implements peers.Affinity. A session that is in use stays, and follows its client to another server.
func (c *learn) Answered(s config.Session, server string) {
	session, mode := c.create.Wanted(s), shdict.Set
	if session == "" {
		session, mode = c.lookup.Wanted(s), shdict.Replace
	}
	if session != "" {
		_, _ = c.sessions.Store(mode, keyOf(session), shdict.String(server), c.timeout.Milliseconds(), 0) // unknown sessions are not kept
	}
}
