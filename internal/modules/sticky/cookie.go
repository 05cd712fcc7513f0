package sticky

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httpdate"
	"gateway/internal/sys/ascii"
)

// cookie gives the client its server's ID to keep.
type cookie struct {
	name, path       string
	domain, sameSite *config.Template
	// seconds is 0 for a cookie that ends with the browser's session.
	seconds                   int64
	forever, httpOnly, secure bool
}

func parseCookie(l *config.Loader, n *conf.Node) (_ *cookie, err error) {
	c := &cookie{name: n.Args[1]}
	for _, arg := range n.Args[2:] {
		switch name, value, _ := strings.Cut(arg, "="); {
		case arg == "httponly":
			c.httpOnly = true
		case arg == "secure":
			c.secure = true
		case arg == "expires=max":
			c.forever = true
		case value == "":
			err = n.BadParameter(arg)
		case name == "expires":
			life, ok := conf.ParseDuration(value)
			c.seconds = int64(life.Seconds())
			if !ok {
				err = n.BadParameter(arg)
			}
		case name == "path":
			c.path = value
		case name == "domain":
			c.domain, err = l.Template(value)
		case name == "samesite" && (isSameSite(value) || strings.Contains(value, "$")):
			c.sameSite, err = l.Template(value)
		default:
			err = n.BadParameter(arg)
		}
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func isSameSite(value string) bool {
	return slices.Contains([]string{"strict", "lax", "none"}, ascii.Lower(value))
}

// Wanted implements peers.Affinity.
func (c *cookie) Wanted(s config.Session) string {
	variable, _ := s.Block().Var("cookie_" + c.name)
	value, _ := variable.Get(s)
	return value
}

// Answered implements peers.Affinity.
func (c *cookie) Answered(s config.Session, server string) {
	parts := []string{c.name + "=" + server}
	if c.forever {
		parts = append(parts, "expires=Thu, 31-Dec-37 23:55:55 GMT", "max-age=315360000")
	} else if c.seconds > 0 {
		parts = append(parts, "expires="+httpdate.FormatCookie(time.Now().Unix()+c.seconds), "max-age="+strconv.FormatInt(c.seconds, 10))
	}
	if domain := eval(c.domain, s); domain != "" {
		parts = append(parts, "domain="+domain)
	}
	if c.httpOnly {
		parts = append(parts, "httponly")
	}
	if c.secure {
		parts = append(parts, "secure")
	}
	if sameSite := eval(c.sameSite, s); isSameSite(sameSite) {
		parts = append(parts, "samesite="+sameSite)
	} else if sameSite != "" {
		parts = append(parts, "samesite=strict")
	}
	if c.path != "" {
		parts = append(parts, "path="+c.path)
	}
	s.(*httpcore.Request).Out.Headers.Add("Set-Cookie", strings.Join(parts, "; "))
}

func eval(t *config.Template, s config.Session) string {
	if t == nil {
		return ""
	}
	return t.Eval(s)
}
