// Package headers is ngx_http_headers_module: add_header, add_trailer and
// expires. It changes a response's head and trailers, never its body.
package headers

import (
	"slices"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httpdate"
	"gateway/internal/http/httphead"
)

type settings struct {
	headers, trailers fields
	expires           expiry
	// dynamicExpires is set in place of expires when the time has variables.
	dynamicExpires *config.Template
}

// fields is the lines of add_header or add_trailer in one block.
type fields struct {
	own     []field
	inherit int
	// all is what the block sends, once it is attached.
	all []field
}

// The values of add_header_inherit.
const (
	inheritOn = iota
	inheritOff
	inheritMerge
)

func (f *fields) settle(parent *fields) {
	f.all = f.own
	if f.inherit == inheritMerge || f.inherit == inheritOn && f.own == nil {
		f.all = slices.Concat(f.own, parent.all)
	}
}

type field struct {
	name   string
	value  *config.Template
	always bool
	// validator is set for Last-Modified and ETag, which replace rather than add.
	validator bool
}

var key = config.NewSettings(func(c *settings, _ *config.Scope) { c.headers.own, c.trailers.own = nil, nil })

// Module returns the module.
func Module() *config.Module {
	const anywhere = conf.AnyHTTP | conf.LocationIf
	return &config.Module{
		Name: "headers", Protocol: conf.HTTP,
		Directives: []config.Directive{
			{Name: "add_header", In: anywhere, Args: conf.Between(2, 3), Repeat: true, Set: setField},
			{Name: "add_trailer", In: anywhere, Args: conf.Between(2, 3), Repeat: true, Set: setField},
			key.Choice("add_header_inherit", anywhere, "on", func(c *settings) *int { return &c.headers.inherit }, "on", "off", "merge"),
			key.Choice("add_trailer_inherit", anywhere, "on", func(c *settings) *int { return &c.trailers.inherit }, "on", "off", "merge"),
			{Name: "expires", In: anywhere, Args: conf.Between(1, 2), Set: setExpires},
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			c, parent := key.Of(s), key.Of(s.Parent)
			c.headers.settle(&parent.headers)
			c.trailers.settle(&parent.trailers)
			if len(c.headers.all)+len(c.trailers.all) > 0 || c.expires.kind != expiresOff || c.dynamicExpires != nil {
				httpcore.ScopeOf(s).AddFilter(httpcore.FilterHeaders, c.filter)
			}
			return nil
		},
	}
}

func setField(l *config.Loader, n *conf.Node) (err error) {
	list := &key.Of(l.Scope).headers.own
	if n.Name == "add_trailer" {
		list = &key.Of(l.Scope).trailers.own
	}
	f := field{name: n.Args[0], always: len(n.Args) == 3}
	if f.always && n.Args[2] != "always" {
		return n.BadParameter(n.Args[2])
	}
	f.validator = httphead.EqualFold(f.name, "Last-Modified") || httphead.EqualFold(f.name, "ETag")
	f.value, err = l.Template(n.Args[1])
	*list = append(*list, f)
	return err
}

// usualStatus reports whether a status gets the fields that lack `always`.
func usualStatus(status int) bool {
	switch status {
	case 200, 201, 204, 206, 301, 302, 303, 304, 307, 308:
		return true
	}
	return false
}

func (c *settings) filter(r *httpcore.Request) httpcore.Result {
	if r.IsSubrequest() {
		return httpcore.Next
	}
	usual := usualStatus(r.Out.Status)
	if usual {
		c.expiry(r).apply(&r.Out)
	}
	for i := range c.headers.all {
		if f := &c.headers.all[i]; usual || f.always {
			f.addTo(&r.Out, f.value.Eval(r))
		}
	}
	for i := range c.trailers.all {
		if usual || c.trailers.all[i].always {
			r.Out.ExpectTrailers = true
			r.AddBodyFilter(c)
			break
		}
	}
	return httpcore.Next
}

func (f *field) addTo(out *httpcore.Response, value string) {
	if f.validator && httphead.EqualFold(f.name, "Last-Modified") {
		out.LastModified = time.Time{}
		if unix, ok := httpdate.Parse(value); ok {
			out.LastModified = time.Unix(unix, 0)
		}
	}
	switch {
	case f.validator && value == "":
		out.Headers.Del(f.name)
	case f.validator:
		out.Headers.Set(f.name, value)
	case value != "":
		out.Headers.Add(f.name, value)
	}
}

// FilterBody evaluates the trailers when the body ends.
func (c *settings) FilterBody(next httpcore.Writer, p []byte, flags httpcore.WriteFlags) error {
	if r := next.Request(); flags&httpcore.Last != 0 {
		for _, f := range c.trailers.all {
			if value := f.value.Eval(r); value != "" && (f.always || usualStatus(r.Out.Status)) {
				r.Out.Trailers.Add(f.name, value)
			}
		}
	}
	return next.Write(p, flags)
}
