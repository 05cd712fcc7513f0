package headers

import (
	"strconv"
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httpdate"
)

type expiryKind uint8

const (
	expiresOff expiryKind = iota
	expiresEpoch
	expiresMax
	expiresAfter
	expiresDaily
)

type expiry struct {
	kind expiryKind
	// modified counts from the file's time rather than from now.
	modified bool
	span     time.Duration
}

func setExpires(l *config.Loader, n *conf.Node) error {
	c, modified := key.Of(l.Scope), len(n.Args) == 2
	if modified && n.Args[0] != "modified" {
		return n.Fails("invalid value")
	}
	value, err := l.Template(n.Args[len(n.Args)-1])
	if err != nil {
		return err
	}
	text, constant := value.Constant()
	if !constant {
		c.expires, c.dynamicExpires = expiry{modified: modified}, value
		return nil
	}
	parsed, problem := parseExpiry(text, modified)
	if problem != "" {
		return n.Fails(problem)
	}
	c.expires, c.dynamicExpires = parsed, nil
	return nil
}

func parseExpiry(text string, modified bool) (e expiry, problem string) {
	switch {
	case modified:
	case text == "off":
		return expiry{}, ""
	case text == "epoch":
		return expiry{kind: expiresEpoch}, ""
	case text == "max":
		return expiry{kind: expiresMax}, ""
	}
	sign := ""
	if text != "" && strings.Contains("@+-", text[:1]) {
		sign, text = text[:1], text[1:]
	}
	span, ok := conf.ParseDuration(text)
	switch {
	case sign == "@" && modified:
		return expiry{}, `daily time cannot be used with "modified" parameter`
	case !ok || strings.Contains(text, "ms"):
		return expiry{}, "invalid value"
	case sign == "@" && span > 24*time.Hour:
		return expiry{}, "daily time value must be less than 24 hours"
	case sign == "@":
		return expiry{kind: expiresDaily, span: span}, ""
	case sign == "-":
		span = -span
	}
	return expiry{expiresAfter, modified, span}, ""
}

// expiry returns the rule for a request. A variable with a bad value turns it off.
func (c *settings) expiry(r *httpcore.Request) expiry {
	if c.dynamicExpires == nil {
		return c.expires
	}
	e, _ := parseExpiry(c.dynamicExpires.Eval(r), c.expires.modified)
	return e
}

func (e expiry) apply(out *httpcore.Response) {
	if e.kind == expiresOff {
		return
	}
	date, control := e.values(time.Now().Truncate(time.Second), out.LastModified)
	out.Headers.Set("Expires", date)
	out.Headers.Set("Cache-Control", control)
}

func (e expiry) values(now, lastModified time.Time) (date, cacheControl string) {
	at := now.Add(e.span)
	switch {
	case e.kind == expiresEpoch:
		return "Thu, 01 Jan 1970 00:00:01 GMT", "no-cache"
	case e.kind == expiresMax:
		return "Thu, 31 Dec 2037 23:55:55 GMT", "max-age=315360000"
	case e.kind == expiresDaily:
		year, month, day := now.Date()
		at = time.Date(year, month, day, 0, 0, int(e.span.Seconds()), 0, now.Location())
		if !at.After(now) {
			at = at.AddDate(0, 0, 1)
		}
	case e.modified && e.span != 0 && !lastModified.IsZero():
		at = lastModified.Add(e.span)
	}
	age := at.Unix() - now.Unix()
	if e.span < 0 || age < 0 {
		return httpdate.Format(at.Unix()), "no-cache"
	}
	return httpdate.Format(at.Unix()), "max-age=" + strconv.FormatInt(age, 10)
}
