package upstream

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httphead"
	"gateway/internal/upstream/balance"
)

// Options are the settings that proxy_* and grpc_* have in common, for one block.
type Options struct {
	// Pass is nil where nothing is passed on.
	Pass     *Pass
	Timeouts balance.Timeouts
	// HeadLimit is *_buffer_size, which a reply's head must fit.
	HeadLimit int64
	// Headers are those of *_set_header.
	Headers []Header

	// These have directives only under proxy_*.
	Buffering, IgnoreClientAbort, ForceRanges bool
	BufferSpace, MaxTempFile                  int64
	TempPath                                  string
	LimitRate                                 *config.Template

	interceptErrors, socketKeepalive bool
	bind                             *config.Template
	transparent                      bool
	next                             failure
	nextTries                        int
	nextTimeout                      time.Duration
	hide, pass, ignore               []string
	hidden                           Names
	ssl                              sslOptions
}

// Inherit drops what a nested block does not take from its parent.
func (o *Options) Inherit(child *config.Scope) {
	if !child.Anonymous() {
		o.Pass = nil
	}
}

// Compile prepares the options of a block that has a Pass. Reply headers named in hidden are
// not passed on by default.
func (o *Options) Compile(l *config.Loader, prefix string, hidden ...string) error {
	o.placeChecks(l)
	o.hidden = NewNames(slices.DeleteFunc(slices.Concat(hidden, o.hide), NewNames(o.pass).Has))
	// A script can turn TLS on, so its upstream is treated like a URL with variables.
	if t := o.Pass.Fixed; t != nil && !t.TLS && (t.upstream.chooser == nil || o.ssl.verify && o.ssl.trusted == "") {
		o.ssl.client = nil
		return nil
	}
	return o.ssl.compile(l, prefix)
}

// Directives returns the shared directives under a prefix such as "proxy".
func Directives(prefix string, of config.Rows[Options]) []config.Directive {
	const in = conf.AnyHTTP
	row := func(name string, args conf.Arity, def string, set func(*config.Loader, *conf.Node, *Options) error) config.Directive {
		return config.Directive{
			Name: prefix + name, In: in, Args: args, Default: def, Repeat: name != "_bind",
			Set: func(l *config.Loader, n *conf.Node) error { return set(l, n, of(l.Scope)) },
		}
	}
	return append(sslDirectives(prefix, func(s *config.Scope) *sslOptions { return &of(s).ssl }),
		of.Duration(prefix+"_connect_timeout", in, "60s", func(o *Options) *time.Duration { return &o.Timeouts.Connect }),
		of.Duration(prefix+"_send_timeout", in, "60s", func(o *Options) *time.Duration { return &o.Timeouts.Send }),
		of.Duration(prefix+"_read_timeout", in, "60s", func(o *Options) *time.Duration { return &o.Timeouts.Read }),
		of.Size(prefix+"_buffer_size", in, "4k", func(o *Options) *int64 { return &o.HeadLimit }),
		of.Flag(prefix+"_intercept_errors", in, "off", func(o *Options) *bool { return &o.interceptErrors }),
		of.Flag(prefix+"_socket_keepalive", in, "off", func(o *Options) *bool { return &o.socketKeepalive }),
		of.Number(prefix+"_next_upstream_tries", in, "0", func(o *Options) *int { return &o.nextTries }),
		of.Duration(prefix+"_next_upstream_timeout", in, "0", func(o *Options) *time.Duration { return &o.nextTimeout }),
		row("_next_upstream", conf.AtLeast(1), "error timeout", setNext),
		row("_bind", conf.Between(1, 2), "", setBind),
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

func setBind(l *config.Loader, n *conf.Node, o *Options) (err error) {
	o.transparent = len(n.Args) == 2
	if o.transparent && n.Args[1] != "transparent" {
		return n.BadParameter(n.Args[1])
	}
	o.bind = nil
	if n.Args[0] == "off" {
		return nil
	}
	o.bind, err = l.Template(n.Args[0])
	if err != nil {
		return err
	}
	if text, constant := o.bind.Constant(); constant {
		if _, ok := ParseLocal(text); !ok {
			return n.Errorf(`invalid address "%s"`, text)
		}
	}
	return nil
}

// ParseLocal reads an address to connect from, whose port is optional.
func ParseLocal(text string) (netip.AddrPort, bool) {
	if ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")); err == nil {
		return netip.AddrPortFrom(ip, 0), true
	}
	local, err := netip.ParseAddrPort(text)
	return local, err == nil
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
