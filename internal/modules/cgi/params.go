package cgi

import (
	"slices"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/upstream"
)

// param is one *_param.
type param struct {
	name       []byte
	value      *config.Template
	ifNotEmpty bool
}

const headerPrefix = "HTTP_"

func (d *dialect) setParam(l *config.Loader, n *conf.Node) error {
	if len(n.Args) == 3 && n.Args[2] != "if_not_empty" {
		return n.BadParameter(n.Args[2])
	}
	value, err := l.Template(n.Args[1])
	s := d.key.Of(l.Scope)
	s.params = upstream.Extend(l, n, s.params, param{[]byte(n.Args[0]), value, len(n.Args) == 3})
	return err
}

func replacedBy(params []param) upstream.Names {
	var names []string
	for _, p := range params {
		if name, ok := strings.CutPrefix(string(p.name), headerPrefix); ok {
			names = append(names, strings.ReplaceAll(name, "_", "-"))
		}
	}
	return upstream.NewNames(names)
}

// appendParams appends the configured variables, and then one for each of the client's headers.
func (x *exchange) appendParams(params []byte) []byte {
	r, s := x.call.Request, x.settings
	for _, p := range s.params {
		x.scratch = p.value.Append(x.scratch[:0], r)
		if len(x.scratch) > 0 || !p.ifNotEmpty {
			params = x.dialect.appendParam(params, p.name, x.scratch)
		}
	}
	for _, field := range x.call.Validators() {
		params = x.appendHeader(params, field, nil)
	}
	if !s.PassHeaders {
		return params
	}
	for i, field := range r.Headers {
		if !r.Headers[:i].Has(field.Name) && !x.call.Withholds(field.Name) {
			params = x.appendHeader(params, field, r.Headers[i+1:])
		}
	}
	return params
}

// appendHeader appends a header's variable. As RFC 3875 asks, it has the values of later
// headers of that name too: an application would keep only one of several variables.
func (x *exchange) appendHeader(params []byte, field httphead.Field, later httphead.Fields) []byte {
	if x.settings.replaced.Has(strings.ReplaceAll(field.Name, "_", "-")) {
		return params
	}
	text := slices.Grow(append(x.scratch[:0], headerPrefix...), len(field.Name))
	for _, c := range []byte(field.Name) {
		if c == '-' {
			c = '_'
		} else if 'a' <= c && c <= 'z' {
			c -= 'a' - 'A'
		}
		text = append(text, c)
	}
	nameEnd, separator := len(text), ", "
	if httphead.EqualFold(field.Name, "Cookie") {
		separator = "; "
	}
	text = append(text, field.Value...)
	for _, other := range later {
		if httphead.EqualFold(other.Name, field.Name) {
			text = append(append(text, separator...), other.Value...)
		}
	}
	x.scratch = text
	return x.dialect.appendParam(params, text[:nameEnd], text[nameEnd:])
}
