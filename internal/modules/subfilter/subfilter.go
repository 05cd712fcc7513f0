// Package subfilter is ngx_http_sub_module. It replaces text in a body as it
// streams, holding back no more than a possible start of a match.
package subfilter

import (
	"slices"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/sys/ascii"
)

type settings struct {
	pairs              []pair
	types              httpcore.TypeSet
	once, lastModified bool
}

type pair struct{ match, replacement *config.Template }

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "sub", Protocol: conf.HTTP,
		Directives: []config.Directive{
			{Name: "sub_filter", In: conf.AnyHTTP, Args: conf.Takes(2), Repeat: true, Set: setPair},
			httpcore.Types(key.Rows, "sub_filter_types", "text/html", func(c *settings) *httpcore.TypeSet { return &c.types }),
			key.Flag("sub_filter_once", conf.AnyHTTP, "on", func(c *settings) *bool { return &c.once }),
			key.Flag("sub_filter_last_modified", conf.AnyHTTP, "off", func(c *settings) *bool { return &c.lastModified }),
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.pairs != nil {
				httpcore.ScopeOf(s).AddFilter(httpcore.FilterSub, c.filter)
			}
			return nil
		},
	}
}

func setPair(l *config.Loader, n *conf.Node) (err error) {
	c := key.Of(l.Scope)
	if l.First(n) {
		c.pairs = nil
	}
	if n.Args[0] == "" {
		return n.Errorf("empty search pattern")
	}
	var p pair
	p.match, err = l.Template(n.Args[0])
	if err != nil {
		return err
	}
	p.replacement, err = l.Template(n.Args[1])
	c.pairs = append(c.pairs, p)
	return err
}

func (c *settings) filter(r *httpcore.Request) httpcore.Result {
	out := &r.Out
	if out.ContentLength == 0 || !c.types.Has(out) {
		return httpcore.Next
	}
	s := &stream{once: c.once}
	for _, p := range c.pairs {
		if match := ascii.Lower(p.match.Eval(r)); match != "" {
			s.searches = append(s.searches, search{match, p.replacement})
			s.starts[match[0]] = true
		}
	}
	if s.searches == nil {
		return httpcore.Next
	}
	r.AddBodyFilter(s)
	out.BodyChanges()
	if !c.lastModified {
		out.ClearLastModified()
		out.Headers.Del("ETag")
	}
	return httpcore.Next
}

type search struct {
	match       string // in lower case
	replacement *config.Template
}

// stream is the filter of one response.
type stream struct {
	searches     []search
	starts       [256]bool
	once         bool
	held, output []byte
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c | 0x20
	}
	return c
}

// matchAt returns the first search that text begins with, or -1. Unless the text
// is the last, undecided says that one may yet match when more has come.
func (s *stream) matchAt(text []byte, last bool) (found int, undecided bool) {
	for i, candidate := range s.searches {
		n := 0
		for n < len(text) && n < len(candidate.match) && lower(text[n]) == candidate.match[n] {
			n++
		}
		if n == len(candidate.match) {
			return i, false
		}
		if n == len(text) && !last {
			return -1, true
		}
	}
	return -1, false
}

// FilterBody implements httpcore.BodyFilter.
func (s *stream) FilterBody(next httpcore.Writer, p []byte, flags httpcore.WriteFlags) error {
	if len(s.searches) == 0 {
		return next.Write(p, flags)
	}
	if len(s.held) > 0 {
		p = append(s.held, p...)
	}
	output, copied, pos := s.output[:0], 0, 0
	for ; pos < len(p); pos++ {
		if !s.starts[lower(p[pos])] {
			continue
		}
		found, undecided := s.matchAt(p[pos:], flags&httpcore.Last != 0)
		if undecided {
			break
		}
		if found < 0 {
			continue
		}
		output = s.searches[found].replacement.Append(append(output, p[copied:pos]...), next.Request())
		copied = pos + len(s.searches[found].match)
		pos = copied - 1
		if s.once {
			s.searches = slices.Delete(s.searches, found, found+1)
		}
	}
	s.output = append(output, p[copied:pos]...)
	s.held = append(s.held[:0], p[pos:]...)
	return next.Write(s.output, flags)
}
