// Package ssi is ngx_http_ssi_module. It runs the commands in a response as it
// streams. A page reaches other content only by subrequests, and runs no programs.
package ssi

import (
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/splice"
	"gateway/internal/luart/stdlib/ctime"
)

const (
	defaultTimeFormat = "%A, %d-%b-%Y %H:%M:%S %Z"
	defaultError      = "[an error occurred while processing the directive]"
)

type settings struct {
	enabled, silent, lastModified bool
	valueLength                   int64
	types                         httpcore.TypeSet
}

var (
	key       = config.NewSettings[settings](nil)
	documents = httpcore.NewLocal[document]()
	pages     = httpcore.NewLastingLocal[page]()
)

// Module returns the module.
func Module() *config.Module {
	const anywhere = conf.AnyHTTP
	return &config.Module{
		Name: "ssi", Protocol: conf.HTTP,
		Directives: []config.Directive{
			key.Flag("ssi", anywhere|conf.LocationIf, "off", func(c *settings) *bool { return &c.enabled }),
			key.Flag("ssi_silent_errors", anywhere, "off", func(c *settings) *bool { return &c.silent }),
			key.Flag("ssi_last_modified", anywhere, "off", func(c *settings) *bool { return &c.lastModified }),
			key.Size("ssi_value_length", anywhere, "255", func(c *settings) *int64 { return &c.valueLength }),
			httpcore.Types(key.Rows, "ssi_types", "text/html", func(c *settings) *httpcore.TypeSet { return &c.types }),
			config.NoEffect("ssi_ignore_recycled_buffers", anywhere, conf.Takes(1)),
			config.NoEffect("ssi_min_file_chunk", anywhere, conf.Takes(1)),
		},
		Variables: config.Variables[*httpcore.Request]{
			{Name: "date_local", Append: dateIn(time.Local)},
			{Name: "date_gmt", Append: dateIn(time.FixedZone("GMT", 0))},
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.enabled {
				httpcore.ScopeOf(s).AddFilter(httpcore.FilterSSI, c.filter)
			}
			return nil
		},
	}
}

func dateIn(zone *time.Location) func([]byte, *httpcore.Request) ([]byte, bool) {
	return func(dst []byte, r *httpcore.Request) ([]byte, bool) {
		format := defaultTimeFormat
		if d := documents.Get(r); d != nil {
			format = d.timeFormat
		}
		return ctime.Append(dst, format, time.Now().In(zone)), true
	}
}

func (c *settings) filter(r *httpcore.Request) httpcore.Result {
	out := &r.Out
	if out.ContentLength == 0 || !c.types.Has(out) {
		return httpcore.Next
	}
	if !r.IsSubrequest() {
		out.BodyChanges()
		if !c.lastModified {
			out.ClearLastModified()
			out.Headers.Del("ETag")
		}
	}
	d := &document{
		r: r, page: pages.Get(r), queue: splice.New(r), silent: c.silent, scanner: scanner{valueLength: int(c.valueLength)},
		timeFormat: defaultTimeFormat, errorText: defaultError, encoding: "entity",
	}
	if d.page == nil {
		d.page = &page{variables: map[string]string{}, blocks: map[string][]byte{}}
	}
	documents.Set(r, d)
	r.AddBodyFilter(d)
	r.Finish(d.finish)
	return httpcore.Next
}
