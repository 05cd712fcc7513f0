// Package addition is ngx_http_addition_module. It puts the bodies of
// subrequests before and after a response's.
package addition

import (
	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/splice"
)

type settings struct {
	before, after string
	types         httpcore.TypeSet
}

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "addition", Protocol: conf.HTTP,
		Directives: []config.Directive{
			key.Text("add_before_body", conf.AnyHTTP, "", func(c *settings) *string { return &c.before }),
			key.Text("add_after_body", conf.AnyHTTP, "", func(c *settings) *string { return &c.after }),
			httpcore.Types(key.Rows, "addition_types", "text/html", func(c *settings) *httpcore.TypeSet { return &c.types }),
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.before != "" || c.after != "" {
				httpcore.ScopeOf(s).AddFilter(httpcore.FilterAddition, c.filter)
			}
			return nil
		},
	}
}

func (c *settings) filter(r *httpcore.Request) httpcore.Result {
	if r.Out.Status != 200 || r.IsSubrequest() || !c.types.Has(&r.Out) {
		return httpcore.Next
	}
	r.Out.BodyChanges()
	b := &body{queue: splice.New(r), before: c.before, after: c.after}
	r.AddBodyFilter(b)
	r.Finish(b.finish)
	return httpcore.Next
}

// body has the URIs that are still to be included.
type body struct {
	queue         *splice.Queue
	before, after string
	next          httpcore.Writer
	// endOwed is set when the end came under Hold, ahead of a subrequest's.
	endOwed bool
}

func (b *body) include(uri *string) (err error) {
	if *uri != "" {
		_, err = b.queue.Include(*uri, "")
		*uri = ""
	}
	return err
}

// FilterBody implements httpcore.BodyFilter.
func (b *body) FilterBody(next httpcore.Writer, p []byte, flags httpcore.WriteFlags) error {
	last := flags&httpcore.Last != 0
	if err := b.include(&b.before); err != nil {
		return err
	}
	if b.queue.Empty() && !last {
		return next.Write(p, flags)
	}
	b.queue.Text(p)
	if last {
		if err := b.include(&b.after); err != nil {
			return err
		}
	}
	if err := b.queue.Send(next, flags&httpcore.Hold); err != nil {
		return err
	}
	if !b.queue.Empty() {
		b.next, b.endOwed = next, last
		flags &^= httpcore.Last
	}
	return next.Write(nil, flags)
}

func (b *body) finish() error {
	if !b.endOwed {
		return nil
	}
	return b.FilterBody(b.next, nil, httpcore.Last)
}
