// Package charset is ngx_http_charset_module. It names a response's character
// set, and recodes bodies by the tables of charset_map. It has no tables of its own.
package charset

import (
	"fmt"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/sys/ascii"
	"gateway/internal/sys/errlog"
)

type settings struct {
	charset, source *config.Template
	override        bool
	types           httpcore.TypeSet
}

// direction is two names in lower case.
type direction struct{ from, to string }

func between(from, to string) direction { return direction{ascii.Lower(from), ascii.Lower(to)} }

type maps struct{ tables map[direction]*table }

var (
	key     = config.NewSettings[settings](nil)
	mapsKey = config.NewState[maps]()
)

// Module returns the module.
func Module() *config.Module {
	const (
		anywhere = conf.AnyHTTP | conf.LocationIf
		types    = "text/xml text/plain text/vnd.wap.wml application/javascript application/rss+xml"
	)
	return &config.Module{
		Name: "charset", Protocol: conf.HTTP,
		Directives: []config.Directive{
			key.Template("charset", anywhere, "off", func(c *settings) **config.Template { return &c.charset }),
			httpcore.Types(key.Rows, "charset_types", types, func(c *settings) *httpcore.TypeSet { return &c.types }),
			key.Template("source_charset", anywhere, "off", func(c *settings) **config.Template { return &c.source }),
			key.Flag("override_charset", anywhere, "off", func(c *settings) *bool { return &c.override }),
			{Name: "charset_map", In: conf.HTTP, Args: conf.Takes(2), Block: true, Repeat: true, Set: setMap},
		},
		Attach: attach,
	}
}

func setMap(l *config.Loader, n *conf.Node) error {
	m, d := mapsKey.Of(l.Config), between(n.Args[0], n.Args[1])
	switch {
	case d.from == d.to:
		return n.Errorf(`"charset_map" between the same charsets "%s" and "%s"`, n.Args[0], n.Args[1])
	case m.tables[d] != nil:
		return n.Errorf(`duplicate "charset_map" between "%s" and "%s"`, n.Args[0], n.Args[1])
	case d.from == "utf-8":
		return n.Errorf(`"utf-8" must be the second charset of "charset_map"`)
	case m.tables == nil:
		m.tables = map[direction]*table{}
	}
	forth, back, err := parseTables(n.Block, d.to == "utf-8")
	m.tables[d], m.tables[direction{d.to, d.from}] = forth, back
	return err
}

func attach(l *config.Loader, s *config.Scope) error {
	c, tables := key.Of(s), mapsKey.Of(l.Config).tables
	to, fixedTo := c.charset.Constant()
	from, fixedFrom := c.source.Constant()
	if d := between(from, to); fixedFrom && fixedTo && from != "off" && to != "off" && d.from != d.to && tables[d] == nil {
		return fmt.Errorf(noMap, from, to)
	}
	if to != "off" || tables != nil {
		httpcore.ScopeOf(s).AddFilter(httpcore.FilterCharset, c.filter)
	}
	return nil
}

const noMap = `no "charset_map" between the charsets "%s" and "%s"`

// wanted is the character set that the body is to have, or "" to leave it alone.
func (c *settings) wanted(r *httpcore.Request) string {
	switch out := &r.Out; {
	case r.IsSubrequest() && r.HeaderOnly():
	case r.IsSubrequest():
		return r.Main.Out.Charset
	case out.ContentType == "":
	case out.WantedCharset != "":
		return out.WantedCharset
	case c.charset.Source == "off":
	case out.Charset != "" && c.override, out.Charset == "" && c.types.Has(out):
		return c.charset.Eval(r)
	}
	return ""
}

func (c *settings) filter(r *httpcore.Request) httpcore.Result {
	out, to := &r.Out, c.wanted(r)
	if to == "" {
		return httpcore.Next
	}
	from := out.Charset
	if from == "" && c.source.Source != "off" {
		from = c.source.Eval(r)
	}
	if from != "" && !httphead.EqualFold(from, to) && !recode(r, from, to) {
		out.WantedCharset = ""
		return httpcore.Next
	}
	if from != "" {
		out.SetType(out.MediaType())
	}
	out.Charset = to
	if out.Status == 301 || out.Status == 302 {
		out.Charset, out.WantedCharset = "", "" // browsers carry it over to the next page
	}
	return httpcore.Next
}

// recode reports whether the body can be recoded, and will be.
func recode(r *httpcore.Request, from, to string) bool {
	if r.Out.Headers.Get("Content-Encoding") != "" {
		return false
	}
	t := mapsKey.Of(r.Scope.Config).tables[between(from, to)]
	if t == nil {
		r.Logf(errlog.Error, noMap, httphead.EscapeValue(from), httphead.EscapeValue(to))
		return false
	}
	if t.changesLength {
		r.Out.ClearLength()
	}
	r.AddBodyFilter(&recoder{table: t})
	return true
}
