// Package gzipstatic is ngx_http_gzip_static_module. It sends FILE.gz in place
// of FILE. It compresses nothing.
package gzipstatic

import (
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/gzip"
	"gateway/internal/modules/static"
)

type settings struct{ mode int }

// The values of settings.mode.
const (
	off = iota
	on
	always
)

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "gzip_static", Protocol: conf.HTTP,
		Directives: []config.Directive{
			key.Choice("gzip_static", conf.AnyHTTP, "off", func(c *settings) *int { return &c.mode }, "off", "on", "always"),
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.mode != off {
				httpcore.ScopeOf(s).Handle(httpcore.Content, c.serve)
			}
			return nil
		},
	}
}

func (c *settings) serve(r *httpcore.Request) httpcore.Result {
	return Send(r, "gzip", ".gz", c.mode == always || gzip.Accepted(r), c.mode == on && gzip.Varies(r))
}

// Send answers with the request's file with that suffix, which is in that coding, if there is one and
// the client accepts it. varies says whether the existence of the file is to be shown by Vary.
func Send(r *httpcore.Request, coding, suffix string, accepted, varies bool) httpcore.Result {
	if r.Method != "GET" && r.Method != "HEAD" || strings.HasSuffix(r.URI, "/") {
		return httpcore.Next
	}
	if !accepted && !varies {
		return httpcore.Next
	}
	path, ok := r.Filename()
	if !ok {
		return httpcore.Status(500)
	}
	file, info, err := static.Open(r, path+suffix)
	if err != nil {
		if !static.Missing(err) {
			static.Failure(r, "open()", path+suffix, err) // the plain file may still do
		}
		return httpcore.Next
	}
	defer func() { _ = file.Close() }()
	r.Out.Vary = varies
	if !accepted || !info.Mode().IsRegular() {
		return httpcore.Next
	}
	r.Out.Headers.Set("Content-Encoding", coding)
	return static.Send(r, file, info)
}
