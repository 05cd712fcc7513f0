package proxy

import (
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/upstream"
	"gateway/internal/sys/ascii"
)

// pattern is the first argument of proxy_redirect or a proxy_cookie_* directive: a regex, or else text.
type pattern struct {
	regex *config.Regex
	text  *config.Template
}

// parsePattern reads "~regex", "~*regex" or text. Names and domains never heed case.
func parsePattern(l *config.Loader, arg string, caseless bool) (p pattern, err error) {
	source, isRegex := strings.CutPrefix(arg, "~")
	if !isRegex {
		p.text, err = l.Template(arg)
		return p, err
	}
	source, starred := strings.CutPrefix(source, "*")
	p.regex, err = l.Regex(source, caseless || starred)
	return p, err
}

// match returns the part of value that the pattern leaves. Text is a prefix or, with whole,
// all of value in any case. A regex leaves nothing.
func (p pattern) match(r *httpcore.Request, value string, whole bool) (rest string, ok bool, err error) {
	switch {
	case p.regex != nil:
		ok, err = p.regex.Exec(r, value)
	case whole:
		ok = httphead.EqualFold(value, p.text.Eval(r))
	default:
		rest, ok = strings.CutPrefix(value, p.text.Eval(r))
	}
	return rest, ok, err
}

// rewrite is one rule for a URL, or for a cookie's domain or path.
type rewrite struct {
	pattern
	replacement *config.Template
	domain      bool
}

// applyFirst applies the first rule that matches.
func applyFirst(r *httpcore.Request, rules []rewrite, value string) (_ string, changed bool, err error) {
	for _, rule := range rules {
		subject, dot := value, ""
		if rule.domain && rule.regex == nil && strings.HasPrefix(value, ".") {
			subject, dot = value[1:], "."
		}
		rest, ok, err := rule.match(r, subject, rule.domain)
		if err != nil {
			return "", false, err
		}
		if ok {
			return dot + string(upstream.GuardValue(rule.replacement.Append(nil, r), 0)) + rest, true, nil
		}
	}
	return value, false, nil
}

func literal(text string) *config.Template {
	return &config.Template{Source: text, Parts: []config.Part{{Text: text}}}
}

// defaultRedirect undoes what proxy_pass does to a URL.
func (s *settings) defaultRedirect() rewrite {
	if s.Pass.Fixed.URI == "" {
		return rewrite{pattern: pattern{text: literal(s.url + "/")}, replacement: literal("/")}
	}
	return rewrite{pattern: pattern{text: literal(s.url)}, replacement: literal(s.location)}
}

// redirectsIn returns the rules of a block. As in nginx, the default rule of an
// outer block is inherited, and then takes the place of the block's own.
func (s *settings) redirectsIn(scope *config.Scope) []rewrite {
	switch outer := key.Of(scope.Parent).inForce; {
	case len(s.redirects) > 0 || s.redirectOff:
		return s.redirects
	case len(outer) == 0 && s.Pass != nil && s.Pass.Fixed != nil:
		return []rewrite{s.defaultRedirect()}
	default:
		return outer
	}
}

func setRedirect(l *config.Loader, n *conf.Node) error {
	s := key.Of(l.Scope)
	if s.redirectOff && !l.First(n) {
		return n.Fails("is duplicate")
	}
	s.redirectOff = n.Args[0] == "off"
	if len(n.Args) == 2 || n.Args[0] != "default" {
		return addRewrite(l, n, &s.redirects, false)
	}
	switch {
	case !l.Seen("proxy_pass") || s.Pass == nil:
		return n.Errorf(`"proxy_redirect default" should be placed after the "proxy_pass" directive`)
	case s.Pass.Fixed == nil:
		return n.Errorf(`"proxy_redirect default" cannot be used with "proxy_pass" directive with variables`)
	}
	s.redirects = upstream.Extend(l, n, s.redirects, s.defaultRedirect())
	return nil
}

func setCookieDomain(l *config.Loader, n *conf.Node) error {
	return addRewrite(l, n, &key.Of(l.Scope).cookieDomain, true)
}

func setCookiePath(l *config.Loader, n *conf.Node) error {
	return addRewrite(l, n, &key.Of(l.Scope).cookiePath, false)
}

// checkOff deals with a list directive's one-argument form, which must be a lone "off".
func checkOff(l *config.Loader, n *conf.Node, listed int) error {
	switch {
	case len(n.Args) == 1 && n.Args[0] != "off":
		return n.BadParameter(n.Args[0])
	case !l.First(n) && (len(n.Args) == 1 || listed == 0):
		return n.Fails("is duplicate")
	}
	return nil
}

func addRewrite(l *config.Loader, n *conf.Node, rules *[]rewrite, domain bool) (err error) {
	if err := checkOff(l, n, len(*rules)); err != nil || len(n.Args) == 1 {
		*rules = nil
		return err
	}
	from, to, rule := n.Args[0], n.Args[1], rewrite{domain: domain}
	if domain && !strings.HasPrefix(from, "~") {
		from, to = strings.TrimPrefix(from, "."), strings.TrimPrefix(to, ".")
	}
	rule.pattern, err = parsePattern(l, from, domain)
	if err != nil {
		return err
	}
	rule.replacement, err = l.Template(to)
	*rules = upstream.Extend(l, n, *rules, rule)
	return err
}

// Pass implements upstream.Protocol.
func (x *exchange) Pass(field httphead.Field) (err error) {
	r, s := x.call.Request, x.settings
	switch {
	case httphead.EqualFold(field.Name, "Location"):
		var changed bool
		field.Value, changed, err = applyFirst(r, s.inForce, field.Value)
		r.Out.ExpectLocation(changed || len(s.inForce) == 0 && !strings.HasPrefix(field.Value, "/"))
		if changed && strings.HasPrefix(field.Value, "/") {
			r.Out.Location = field.Value // which is made absolute
			return nil
		}
	case httphead.EqualFold(field.Name, "Refresh"):
		if at := strings.Index(ascii.Lower(field.Value), "url="); at >= 0 {
			var url string
			url, _, err = applyFirst(r, s.inForce, field.Value[at+len("url="):])
			field.Value = field.Value[:at+len("url=")] + url
		}
	case httphead.EqualFold(field.Name, "Set-Cookie") && len(s.cookieDomain)+len(s.cookiePath)+len(s.cookieFlags) > 0:
		field.Value, err = s.rewriteCookie(r, field.Value)
	}
	r.Out.Headers = append(r.Out.Headers, field)
	return err
}
