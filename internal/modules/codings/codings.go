// Package codings has the directives of ngx_brotli and zstd-nginx-module, which
// differ only in their names and libraries.
package codings

import (
	"math/bits"
	"strconv"

	"github.com/klauspost/compress/zstd"
	brotli "github.com/molecule-man/go-brrr"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/compressor"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/gzip"
	"gateway/internal/modules/gzipstatic"
)

type settings struct {
	enabled   bool
	static    int
	types     httpcore.TypeSet
	minLength int64
	tuning
}

// tuning is what a compressor is made with.
type tuning struct {
	level  int
	window int64
}

// The values of settings.static.
const (
	off = iota
	on
	always
)

// format is one of the two modules.
type format struct {
	key                       *config.Settings[settings]
	prefix, coding, suffix    string
	order                     httpcore.FilterOrder
	minLevel, level, maxLevel int
	writer                    func(tuning) compressor.Writer
}

var brotliKey, zstdKey = config.NewSettings[settings](nil), config.NewSettings[settings](nil)

// Brotli returns that module.
func Brotli() *config.Module {
	m := format{
		key: brotliKey, prefix: "brotli", coding: "br", suffix: ".br", order: httpcore.FilterBrotli,
		minLevel: 0, level: 6, maxLevel: 11,
		writer: func(t tuning) compressor.Writer {
			w, _ := brotli.NewWriterOptions(nil, t.level, brotli.WriterOptions{LGWin: bits.TrailingZeros64(uint64(t.window))}) // checked at load
			return w
		},
	}.module()
	m.Directives = append(m.Directives, config.Directive{Name: "brotli_window", In: conf.AnyHTTP, Args: conf.Takes(1), Default: "512k", Set: setWindow})
	return m
}

// zstdWindow is within the 8 MB that browsers take, at every level.
const zstdWindow = 1 << 20

// Zstd returns that module.
func Zstd() *config.Module {
	m := format{
		key: zstdKey, prefix: "zstd", coding: "zstd", suffix: ".zst", order: httpcore.FilterZstd,
		minLevel: 1, level: 1, maxLevel: 22,
		writer: func(t tuning) compressor.Writer {
			w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(t.level)), // the options are valid
				zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstdWindow), zstd.WithZeroFrames(true))
			return w
		},
	}.module()
	m.Directives = append(m.Directives, config.Refused("zstd_dict_file", conf.HTTP, "a client cannot say that it has the dictionary"))
	return m
}

func setWindow(l *config.Loader, n *conf.Node) error {
	size, err := n.Size(0)
	if err == nil && (size < 1<<10 || size > 16<<20 || size&(size-1) != 0) {
		return n.Fails("must be a power of two from 1k to 16m")
	}
	brotliKey.Of(l.Scope).window = size
	return err
}

func (f format) module() *config.Module {
	const anywhere = conf.AnyHTTP
	return &config.Module{
		Name: f.prefix, Protocol: conf.HTTP,
		Directives: []config.Directive{
			f.key.Flag(f.prefix, anywhere|conf.LocationIf, "off", func(c *settings) *bool { return &c.enabled }),
			f.key.Choice(f.prefix+"_static", anywhere, "off", func(c *settings) *int { return &c.static }, "off", "on", "always"),
			f.key.Size(f.prefix+"_min_length", anywhere, "20", func(c *settings) *int64 { return &c.minLength }),
			httpcore.Types(f.key.Rows, f.prefix+"_types", "text/html", func(c *settings) *httpcore.TypeSet { return &c.types }),
			{Name: f.prefix + "_comp_level", In: anywhere, Args: conf.Takes(1), Default: strconv.Itoa(f.level), Set: f.setLevel},
			config.NoEffect(f.prefix+"_buffers", anywhere, conf.Takes(2)),
		},
		Variables: config.Variables[*httpcore.Request]{{Name: f.prefix + "_ratio", Append: compressor.Ratio(f.coding)}},
		Attach: func(l *config.Loader, s *config.Scope) error {
			c := f.key.Of(s)
			if c.static != off {
				httpcore.ScopeOf(s).Handle(httpcore.Content, func(r *httpcore.Request) httpcore.Result {
					return gzipstatic.Send(r, f.coding, f.suffix, c.static == always || f.accepted(r), c.static == on && gzip.Varies(r))
				})
			}
			if !c.enabled {
				return nil
			}
			httpcore.ScopeOf(s).AddFilter(f.order, f.filter(c, f.shared(l.Config, c.tuning)))
			return nil
		},
	}
}

// inUse lets blocks that are tuned alike share their idle compressors.
type inUse map[variant]*compressor.Coding

type variant struct {
	coding string
	tuning
}

var inUseKey = config.NewState[inUse]()

func (f format) shared(c *config.Config, t tuning) *compressor.Coding {
	all, v := inUseKey.Of(c), variant{f.coding, t}
	if *all == nil {
		*all = inUse{}
	}
	if (*all)[v] == nil {
		(*all)[v] = &compressor.Coding{Name: f.coding, New: func() compressor.Writer { return f.writer(t) }}
	}
	return (*all)[v]
}

func (f format) setLevel(l *config.Loader, n *conf.Node) error {
	level, err := n.Number(0)
	if err == nil && (level < f.minLevel || level > f.maxLevel) {
		return n.Errorf("value must be between %d and %d", f.minLevel, f.maxLevel)
	}
	f.key.Of(l.Scope).level = level
	return err
}

func (f format) accepted(r *httpcore.Request) bool {
	return !r.IsSubrequest() && compressor.Offers(r.Headers.Get("Accept-Encoding"), f.coding)
}

func (f format) filter(c *settings, coding *compressor.Coding) httpcore.HeaderFilter {
	return func(r *httpcore.Request) httpcore.Result {
		if compressor.Suits(r, c.types, c.minLength) {
			r.Out.Vary = gzip.Varies(r)
			if f.accepted(r) {
				coding.Apply(r)
			}
		}
		return httpcore.Next
	}
}
