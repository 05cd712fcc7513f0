package upstream

import (
	"errors"
	"slices"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/upstreamssl"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/peers"
)

// Options are the settings that proxy_*, fastcgi_* and their like have in common, for one block.
type Options struct {
	peers.Settings
	// Pass is nil where nothing is passed on.
	Pass *Pass
	// HeadLimit is *_buffer_size, which a reply's head must fit.
	HeadLimit int64
	// Headers are those of *_set_header.
	Headers []Header

	// These have directives only where Traits.Buffers is set.
	PassHeaders, PassBody          bool
	bufferBody, buffering          bool
	ignoreClientAbort, forceRanges bool
	bufferSpace, maxTempFile       int64
	tempPath                       string
	limitRate                      *config.Template

	cache cacheOptions
	store storeOptions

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

// Compile prepares the options of the block in hand, whose requests go to handle if it has a Pass.
func (o *Options) Compile(l *config.Loader, handle httpcore.Handler) error {
	if err := o.cache.compile(l); err != nil || o.Pass == nil {
		return err
	}
	if scope := httpcore.ScopeOf(l.Scope); scope.Kind == conf.LimitExcept && scope.Content == nil {
		scope.Content = handle
	}
	t, traits := o.Pass.Fixed, o.Pass.traits
	if o.HeadLimit == 0 {
		return errors.New(`"` + traits.Name + `_buffer_size" must not be 0`)
	}
	if o.cache.zoneName != nil && o.cache.key == nil && traits.AppendKey == nil {
		l.Logf(errlog.Warn, o.cache.named.Pos, `no "%s_cache_key" for "%[1]s_cache"`, traits.Name)
	}
	if traits.HTTP && t != nil && !t.Group.Scripted() && Groups.PlaceChecks(l, t.Group) {
		*checked.Of(l.Scope) = o
	}
	o.hidden = NewNames(slices.DeleteFunc(slices.Concat(traits.Hidden, o.hide), NewNames(o.pass).Has))
	// A script can turn TLS on, so its upstream is treated like a URL with variables.
	if traits.Schemes.Secure == "" || t != nil && !t.TLS && (!t.Group.Scripted() || o.ssl.LacksTrust()) {
		o.TLS = nil
		return nil
	}
	o.TLS = &o.ssl
	return o.ssl.Compile(l, traits.Name)
}

// setter applies a directive to the options of its block.
type setter func(*config.Loader, *conf.Node, *Options) error

func row(of config.Rows[Options], name string, args conf.Arity, def string, set setter) config.Directive {
	return config.Directive{
		Name: name, In: conf.AnyHTTP, Args: args, Default: def,
		Set: func(l *config.Loader, n *conf.Node) error { return set(l, n, of(l.Scope)) },
	}
}

// listRow is row for a directive that may be repeated.
func listRow(of config.Rows[Options], name string, args conf.Arity, def string, set setter) config.Directive {
	d := row(of, name, args, def, set)
	d.Repeat = true
	return d
}

// Directives returns the shared directives that a protocol has, under its prefix.
func Directives(t *Traits, of config.Rows[Options]) []config.Directive {
	const in = conf.AnyHTTP
	prefix, next := t.Name, failureNames[:]
	if t.Values {
		next = valueFailureNames[:]
	}
	rows := append(peers.Directives(prefix, in, func(s *config.Scope) *peers.Settings { return &of(s).Settings }),
		of.Duration(prefix+"_send_timeout", in, "60s", func(o *Options) *time.Duration { return &o.Timeouts.Send }),
		of.Duration(prefix+"_read_timeout", in, "60s", func(o *Options) *time.Duration { return &o.Timeouts.Read }),
		of.Size(prefix+"_buffer_size", in, "4k", func(o *Options) *int64 { return &o.HeadLimit }),
		listRow(of, prefix+"_next_upstream", conf.AtLeast(1), "error timeout", func(l *config.Loader, n *conf.Node, o *Options) error {
			return o.next.set(l, n, next)
		}),
	)
	if t.Schemes.Secure != "" {
		rows = append(rows, upstreamssl.Directives(prefix, in, func(s *config.Scope) *upstreamssl.Options { return &of(s).ssl })...)
	}
	if t.HTTP {
		rows = append(rows, listRow(of, prefix+"_set_header", conf.Takes(2), "", setHeader))
	}
	if t.Buffers {
		rows = append(rows, slices.Concat(bufferingDirectives(prefix, of), cacheDirectives(t, of))...)
	}
	if t.Values {
		return rows
	}
	return append(rows,
		of.Flag(prefix+"_intercept_errors", in, "off", func(o *Options) *bool { return &o.interceptErrors }),
		listRow(of, prefix+"_ignore_headers", conf.AtLeast(1), "", setIgnore),
		listRow(of, prefix+"_hide_header", conf.Takes(1), "", func(l *config.Loader, n *conf.Node, o *Options) error {
			o.hide = Extend(l, n, o.hide, n.Args...)
			return nil
		}),
		listRow(of, prefix+"_pass_header", conf.Takes(1), "", func(l *config.Loader, n *conf.Node, o *Options) error {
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

// set reads a list of failures. names has a word for each bit, or "" for one that has none.
func (f *failure) set(l *config.Loader, n *conf.Node, names []string) error {
	if l.First(n) {
		*f = 0
	}
	words := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
	for i := range n.Args {
		word, err := n.Choice(i, words...)
		if err != nil {
			return err
		}
		*f |= 1 << slices.Index(names, words[word])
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
