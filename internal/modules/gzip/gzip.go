// Package gzip is ngx_http_gzip_module. It decides which clients and responses
// get compression, and compresses bodies as they stream. It reads no files.
package gzip

import (
	"io"

	"github.com/klauspost/compress/gzip"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/compressor"
	"gateway/internal/http/httpcore"
)

type settings struct {
	enabled, vary bool
	level         int
	minLength     int64
	types         httpcore.TypeSet
	// version is the position in "1.0", "1.1".
	version  int
	proxied  proxiedRules
	disabled []*config.Regex
	oldMSIE  bool
}

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	const anywhere, memory = conf.AnyHTTP, "the compressor's memory is fixed"
	return &config.Module{
		Name: "gzip", Protocol: conf.HTTP,
		Directives: []config.Directive{
			key.Flag("gzip", anywhere|conf.LocationIf, "off", func(c *settings) *bool { return &c.enabled }),
			key.Flag("gzip_vary", anywhere, "off", func(c *settings) *bool { return &c.vary }),
			key.Size("gzip_min_length", anywhere, "20", func(c *settings) *int64 { return &c.minLength }),
			httpcore.Types(key.Rows, "gzip_types", "text/html", func(c *settings) *httpcore.TypeSet { return &c.types }),
			key.Choice("gzip_http_version", anywhere, "1.1", func(c *settings) *int { return &c.version }, "1.0", "1.1"),
			{Name: "gzip_comp_level", In: anywhere, Args: conf.Takes(1), Default: "1", Set: setLevel},
			{Name: "gzip_proxied", In: anywhere, Args: conf.AtLeast(1), Repeat: true, Default: "off", Set: setProxied},
			{Name: "gzip_disable", In: anywhere, Args: conf.AtLeast(1), Repeat: true, Set: setDisable},
			config.NoEffect("gzip_buffers", anywhere, conf.Takes(2)),
			config.NoEffect("postpone_gzipping", anywhere, conf.Takes(1)),
			config.Unhonoured("gzip_window", anywhere, conf.Takes(1), memory),
			config.Unhonoured("gzip_hash", anywhere, conf.Takes(1), memory),
			config.Unhonoured("gzip_no_buffer", anywhere, conf.Takes(1), "output is flushed when its source flushes"),
		},
		Variables: config.Variables[*httpcore.Request]{{Name: "gzip_ratio", Append: compressor.Ratio("gzip")}},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.enabled {
				httpcore.ScopeOf(s).AddFilter(httpcore.FilterGzip, c.filter)
			}
			return nil
		},
	}
}

func setLevel(l *config.Loader, n *conf.Node) error {
	level, err := n.Number(0)
	if err == nil && (level < 1 || level > maxLevel) {
		return n.Errorf("value must be between 1 and %d", maxLevel)
	}
	key.Of(l.Scope).level = level
	return err
}

func setDisable(l *config.Loader, n *conf.Node) error {
	c := key.Of(l.Scope)
	if l.First(n) {
		c.disabled = nil
	}
	for _, pattern := range n.Args {
		if pattern == "msie6" {
			c.oldMSIE = true
			continue
		}
		re, err := l.Regex(pattern, true)
		if err != nil {
			return err
		}
		c.disabled = append(c.disabled, re)
	}
	return nil
}

func (c *settings) filter(r *httpcore.Request) httpcore.Result {
	if compressor.Suits(r, c.types, c.minLength) {
		r.Out.Vary = c.vary
		if c.accepted(r) {
			codings[c.level].Apply(r)
		}
	}
	return httpcore.Next
}

const maxLevel = 9

var codings = func() (byLevel [maxLevel + 1]*compressor.Coding) {
	for level := range byLevel {
		byLevel[level] = &compressor.Coding{Name: "gzip", Framing: 18, New: func() compressor.Writer {
			w, _ := gzip.NewWriterLevel(nil, level) // the level is a valid one
			return unixWriter{w}
		}}
	}
	return byLevel
}()

// unixWriter names Unix as the system in its header, as nginx does.
type unixWriter struct{ *gzip.Writer }

func (w unixWriter) Reset(to io.Writer) {
	w.Writer.Reset(to)
	w.OS = 3
}

// Accepted reports whether the client may be sent gzip, by the directives in force.
func Accepted(r *httpcore.Request) bool { return key.Of(r.Block()).accepted(r) }

// Varies reports whether gzip_vary is on.
func Varies(r *httpcore.Request) bool { return key.Of(r.Block()).vary }
