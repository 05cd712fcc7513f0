// Package userid is ngx_http_userid_module. It gives each client a cookie that
// tells it from others in logs. The cookie can be guessed, so it is no credential.
package userid

import (
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
)

// The values of settings.mode.
const (
	off = iota
	logOnly
	version1
	version2
)

// forever is `userid_expires max`.
const forever = time.Duration(-1)

var flagNames = []string{"off", "secure", "httponly", "samesite=strict", "samesite=lax", "samesite=none"}

type settings struct {
	mode                    int
	name, domain, path, p3p string
	// service is nil unless it is written.
	service *int
	expires time.Duration
	// flags has a bit for each of flagNames.
	flags uint8
	mark  string
}

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	const anywhere = conf.AnyHTTP
	one := conf.Takes(1)
	return &config.Module{
		Name: "userid", Protocol: conf.HTTP,
		Directives: []config.Directive{
			key.Choice("userid", anywhere, "off", func(c *settings) *int { return &c.mode }, "off", "log", "v1", "on"),
			key.Text("userid_name", anywhere, "uid", func(c *settings) *string { return &c.name }),
			key.Text("userid_domain", anywhere, "none", func(c *settings) *string { return &c.domain }),
			key.Text("userid_path", anywhere, "/", func(c *settings) *string { return &c.path }),
			key.Text("userid_p3p", anywhere, "none", func(c *settings) *string { return &c.p3p }),
			{Name: "userid_service", In: anywhere, Args: one, Set: setService},
			{Name: "userid_expires", In: anywhere, Args: one, Default: "off", Set: setExpires},
			{Name: "userid_flags", In: anywhere, Args: conf.Between(1, 3), Repeat: true, Default: "off", Set: setFlags},
			{Name: "userid_mark", In: anywhere, Args: one, Default: "off", Set: setMark},
		},
		Variables: config.Variables[*httpcore.Request]{
			{Name: "uid_got", Get: gotVariable, CacheIfUsed: true},
			{Name: "uid_set", Get: setVariable, CacheIfUsed: true},
			{Name: "uid_reset", Changeable: true, Get: func(*httpcore.Request) (string, bool) { return "", true }},
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.mode >= version1 {
				httpcore.ScopeOf(s).AddFilter(httpcore.FilterUserID, c.filter)
			}
			return nil
		},
	}
}

func setService(l *config.Loader, n *conf.Node) error {
	service, err := n.Number(0)
	key.Of(l.Scope).service = &service
	return err
}

func setExpires(l *config.Loader, n *conf.Node) (err error) {
	switch c := key.Of(l.Scope); n.Args[0] {
	case "max":
		c.expires = forever
	case "off":
		c.expires = 0
	default:
		c.expires, err = n.Duration(0)
	}
	return err
}

func setFlags(l *config.Loader, n *conf.Node) error {
	c := key.Of(l.Scope)
	if l.First(n) {
		c.flags = 0
	}
	for i := range n.Args {
		bit, err := n.Choice(i, flagNames...)
		if err != nil {
			return err
		}
		c.flags |= 1 << bit
	}
	return nil
}

func setMark(l *config.Loader, n *conf.Node) error {
	mark := n.Args[0]
	if mark == "off" {
		mark = ""
	} else if len(mark) != 1 || !strings.Contains("0123456789=", mark) && (mark[0]|0x20)-'a' >= 26 {
		return n.Fails(`value must be "off" or a single letter, digit or "="`)
	}
	key.Of(l.Scope).mark = mark
	return nil
}
