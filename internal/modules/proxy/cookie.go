package proxy

import (
	"slices"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/upstream"
	"gateway/internal/sys/ascii"
)

// flagRule is one proxy_cookie_flags.
type flagRule struct {
	pattern
	flags []*config.Template
}

func setCookieFlags(l *config.Loader, n *conf.Node) (err error) {
	s := key.Of(l.Scope)
	if err := checkOff(l, n, len(s.cookieFlags)); err != nil || len(n.Args) == 1 {
		s.cookieFlags = nil
		return err
	}
	var rule flagRule
	rule.pattern, err = parsePattern(l, n.Args[0], true)
	if err != nil {
		return err
	}
	for _, arg := range n.Args[1:] {
		flag, err := l.Template(arg)
		if err != nil {
			return err
		}
		rule.flags = append(rule.flags, flag)
	}
	s.cookieFlags = upstream.Extend(l, n, s.cookieFlags, rule)
	return nil
}

// attribute is a part of a Set-Cookie header. The first is the cookie itself.
type attribute struct {
	name, value string
	hasValue    bool
}

// rewriteCookie applies the proxy_cookie_* rules. As in nginx, a header that none of them
// touches keeps its spacing.
func (s *settings) rewriteCookie(r *httpcore.Request, header string) (string, error) {
	var parts []attribute
	for part := range strings.SplitSeq(header, ";") {
		name, value, hasValue := strings.Cut(part, "=")
		parts = append(parts, attribute{strings.Trim(name, " "), strings.Trim(value, " "), hasValue})
	}
	if !parts[0].hasValue {
		return header, nil
	}
	changed := false
	for i, part := range parts[1:] {
		var rules []rewrite
		if httphead.EqualFold(part.name, "domain") {
			rules = s.cookieDomain
		} else if httphead.EqualFold(part.name, "path") {
			rules = s.cookiePath
		}
		value, applied, err := applyFirst(r, rules, part.value)
		if err != nil {
			return "", err
		}
		parts[1+i].value, changed = value, changed || applied && part.hasValue
	}
	for _, rule := range s.cookieFlags {
		_, matched, err := rule.match(r, parts[0].name, true)
		if err != nil {
			return "", err
		}
		if matched {
			parts, changed = append(parts[:1:1], rule.apply(r, parts[1:])...), true
			break
		}
	}
	if !changed {
		return header, nil
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.name
		if part.hasValue {
			texts[i] += "=" + part.value
		}
	}
	return strings.Join(texts, "; "), nil
}

// cookieFlags are the flags that add an attribute, in the order that nginx adds them.
// "no" before an attribute's name removes it.
var cookieFlags = []struct {
	flag string
	attribute
}{
	{"secure", attribute{name: "Secure"}},
	{"httponly", attribute{name: "HttpOnly"}},
	{"samesite=strict", attribute{"SameSite", "Strict", true}},
	{"samesite=lax", attribute{"SameSite", "Lax", true}},
	{"samesite=none", attribute{"SameSite", "None", true}},
}

func (rule flagRule) apply(r *httpcore.Request, attributes []attribute) []attribute {
	var given []string
	for _, flag := range rule.flags {
		given = append(given, ascii.Lower(flag.Eval(r)))
	}
	for _, known := range cookieFlags {
		named := func(a attribute) bool { return httphead.EqualFold(a.name, known.name) }
		switch at := slices.IndexFunc(attributes, named); {
		case slices.Contains(given, "no"+ascii.Lower(known.name)):
			attributes = slices.DeleteFunc(attributes, named)
		case !slices.Contains(given, known.flag):
		case at < 0:
			attributes = append(attributes, known.attribute)
		case known.hasValue:
			attributes[at] = known.attribute
		}
	}
	return attributes
}
