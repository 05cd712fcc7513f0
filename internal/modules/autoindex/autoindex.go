// Package autoindex is ngx_http_autoindex_module. It lists a folder as HTML,
// XML, JSON or JSONP. It sends no file's content.
package autoindex

import (
	"cmp"
	"io/fs"
	"os"
	"slices"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/uri"
	"gateway/internal/modules/static"
	"gateway/internal/sys/errlog"
)

type settings struct {
	enabled, exactSize, localTime bool
	format                        int
}

// The values of settings.format.
const (
	formatHTML = iota
	formatXML
	formatJSON
	formatJSONP
)

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "autoindex", Protocol: conf.HTTP,
		Directives: []config.Directive{
			key.Flag("autoindex", conf.AnyHTTP, "off", func(c *settings) *bool { return &c.enabled }),
			key.Flag("autoindex_exact_size", conf.AnyHTTP, "on", func(c *settings) *bool { return &c.exactSize }),
			key.Flag("autoindex_localtime", conf.AnyHTTP, "off", func(c *settings) *bool { return &c.localTime }),
			key.Choice("autoindex_format", conf.AnyHTTP, "html", func(c *settings) *int { return &c.format }, "html", "xml", "json", "jsonp"),
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.enabled {
				httpcore.ScopeOf(s).Handle(httpcore.Content, c.serve)
			}
			return nil
		},
	}
}

func (c *settings) serve(r *httpcore.Request) httpcore.Result {
	if !strings.HasSuffix(r.URI, "/") || r.Method != "GET" && r.Method != "HEAD" {
		return httpcore.Next
	}
	path, ok := r.Filename()
	if !ok {
		return httpcore.Status(500)
	}
	callback := ""
	if c.format == formatJSONP {
		callback, _ = uri.Arg(r.Args, "callback")
		if !validCallback(callback) {
			r.Logf(errlog.Info, `client sent invalid callback name: "%s"`, callback)
			return httpcore.Status(400)
		}
	}
	entries, err := list(r, path)
	if err != nil {
		return static.Failure(r, "opendir()", path, err)
	}
	var page []byte
	switch {
	case c.format == formatHTML:
		r.Out.SetType("text/html")
		page = c.html(r.URI, entries)
	case c.format == formatXML:
		r.Out.SetType("text/xml")
		r.Out.Charset, page = "utf-8", xmlList(entries)
	case callback == "":
		r.Out.SetType("application/json")
		page = jsonList(entries)
	default:
		r.Out.SetType("application/javascript")
		page = slices.Concat([]byte("/* callback */\r\n"+callback+"("), jsonList(entries), []byte(");"))
	}
	if err := r.DiscardBody(); err != nil {
		return httpcore.Outcome(err)
	}
	r.Out.Status = 200 // with no length, as in nginx
	if err := r.SendHeader(); err != nil {
		return httpcore.Outcome(err)
	}
	return httpcore.Outcome(r.Write(page, httpcore.Last))
}

func validCallback(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."
	return len(name) <= 128 && strings.Trim(name, allowed) == ""
}

// list returns the entries whose names do not start with a dot, folders first.
func list(r *httpcore.Request, path string) ([]fs.FileInfo, error) {
	folder, _, err := static.Open(r, path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	entries, err := folder.Readdir(0)
	entries = slices.DeleteFunc(entries, func(e fs.FileInfo) bool { return e.Name()[0] == '.' })
	for i, entry := range entries {
		if entry.Mode()&fs.ModeSymlink != 0 {
			if target, err := os.Stat(path + "/" + entry.Name()); err == nil {
				entries[i] = target
			}
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int {
		return cmp.Or(cmp.Compare(b.Mode()&fs.ModeDir, a.Mode()&fs.ModeDir), strings.Compare(a.Name(), b.Name()))
	})
	return entries, err
}
