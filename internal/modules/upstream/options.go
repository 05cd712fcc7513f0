package upstream

import (
	"slices"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/upstreamssl"
	"gateway/internal/upstream/peers"
)

// Options are the settings that proxy_* and grpc_* have in common, for one block.
type Options struct {
	peers.Settings
	// Pass is nil where nothing is passed on.
	Pass *Pass
	// HeadLimit is *_buffer_size, which a reply's head must fit.
	HeadLimit int64
	// Headers are those of *_set_header.
	Headers []Header

	// These have directives only under proxy_*.
	Buffering, IgnoreClientAbort, ForceRanges bool
	BufferSpace, MaxTempFile                  int64
	TempPath                                  string
	LimitRate                                 *config.Template

	interceptErrors    bool
	next               failure
	hide, pass, ignore []string
	hidden             Names
	ssl                upstreamssl.Options
}

// Inherit drops what a nested block does not take from its parent.
func (o *Options) Inherit(child *config.Scope) {
	if !child.Anonymous() {
		o.Pass = nil
	}
}

// Compile prepares the options of a block that has a Pass.
func (o *Options) Compile(l *config.Loader) error {
	t, traits := o.Pass.Fixed, o.Pass.traits
	if t != nil && !t.Group.Scripted() && Groups.PlaceChecks(l, t.Group) {
		*checked.Of(l.Scope) = o
	}
	o.hidden = NewNames(slices.DeleteFunc(slices.Concat(traits.Hidden, o.hide), NewNames(o.pass).Has))
	// A script can turn TLS on, so its upstream is treated like a URL with variables.
	if t != nil && !t.TLS && (!t.Group.Scripted() || o.ssl.LacksTrust()) {
		o.TLS = nil
		return nil
	}
	o.TLS = &o.ssl
	return o.ssl.Compile(l, traits.Name)
}

// Directives returns the shared directives under a prefix such as "proxy".
func Directives(prefix string, of config.Rows[Options]) []config.Directive {
	const in = conf.AnyHTTP
	row := func(name string, args conf.Arity, def string, set func(*config.Loader, *conf.Node, *Options) error) config.Directive {
		return config.Directive{
			Name: prefix + name, In: in, Args: args, Default: def, Repeat: true,
			Set: func(l *config.Loader, n *conf.Node) error { return set(l, n, of(l.Scope)) },
		}
	}
	return append(slices.Concat(
		upstreamssl.Directives(prefix, in, func(s *config.Scope) *upstreamssl.Options { return &of(s).ssl }),
		peers.Directives(prefix, in, func(s *config.Scope) *peers.Settings { return &of(s).Settings })),
		of.Duration(prefix+"_send_timeout", in, "60s", func(o *Options) *time.Duration { return &o.Timeouts.Send }),
		of.Duration(prefix+"_read_timeout", in, "60s", func(o *Options) *time.Duration { return &o.Timeouts.Read }),
		of.Size(prefix+"_buffer_size", in, "4k", func(o *Options) *int64 { return &o.HeadLimit }),
		of.Flag(prefix+"_intercept_errors", in, "off", func(o *Options) *bool { return &o.interceptErrors }),
		row("_next_upstream", conf.AtLeast(1), "error timeout", setNext),
		row("_set_header", conf.Takes(2), "", setHeader),
		row("_ignore_headers", conf.AtLeast(1), "", setIgnore),
		row("_hide_header", conf.Takes(1), "", func(l *config.Loader, n *conf.Node, o *Options) error {
			o.hide = Extend(l, n, o.hide, n.Args...)
			return nil
		}),
		row("_pass_header", conf.Takes(1), "", func(l *config.Loader, n *conf.Node, o *Options) error {
			o.pass = Extend(l, n, o.pass, n.Args...)
			return nil
		}),
	)
}

// Extend adds to a list that the first directive of a block starts afresh.
func Extend[T any](l *config.Loader, n *conf.Node, list []T, items ...T) []T {
	if l.First(n) {
		list = nil
	}
	return append(list, items...)
}

func setNext(l *config.Loader, n *conf.Node, o *Options) error {
	if l.First(n) {
		o.next = 0
	}
	for i := range n.Args {
		bit, err := n.Choice(i, failureNames[:]...)
		if err != nil {
			return err
		}
		o.next |= 1 << bit
	}
	return nil
}

func setIgnore(l *config.Loader, n *conf.Node, o *Options) error {
	for i := range n.Args {
		if _, err := n.Choice(i, "X-Accel-Redirect", "X-Accel-Expires", "X-Accel-Limit-Rate", "X-Accel-Buffering",
			"X-Accel-Charset", "Expires", "Cache-Control", "Set-Cookie", "Vary"); err != nil {
			return err
		}
	}
	o.ignore = Extend(l, n, o.ignore, n.Args...)
	return nil
}

func (o *Options) ignores(name string) bool {
	return slices.ContainsFunc(o.ignore, func(ignored string) bool { return httphead.EqualFold(ignored, name) })
}
