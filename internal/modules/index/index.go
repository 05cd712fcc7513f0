// Package index is ngx_http_index_module. It redirects a request for a folder,
// internally, to the first index file that exists. It sends nothing itself.
package index

import (
	"errors"
	"io/fs"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/static"
	"gateway/internal/sys/errlog"
)

type settings struct{ names []*config.Template }

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "index", Protocol: conf.HTTP,
		Directives: []config.Directive{
			{Name: "index", In: conf.AnyHTTP, Args: conf.AtLeast(1), Repeat: true, Default: "index.html", Set: setIndex},
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			httpcore.ScopeOf(s).Handle(httpcore.Content, key.Of(s).serve)
			return nil
		},
	}
}

func setIndex(l *config.Loader, n *conf.Node) error {
	c := key.Of(l.Scope)
	if l.First(n) {
		c.names = nil
	}
	for i, arg := range n.Args {
		if arg == "" {
			return n.Errorf(`index "" in "index" directive is invalid`)
		}
		if arg[0] == '/' && i < len(n.Args)-1 {
			l.Logf(errlog.Warn, n.Pos, `only the last index in "index" directive should be absolute`)
		}
		name, err := l.Template(arg)
		if err != nil {
			return err
		}
		c.names = append(c.names, name)
	}
	return nil
}

func (c *settings) serve(r *httpcore.Request) httpcore.Result {
	if !strings.HasSuffix(r.URI, "/") || !static.Reads(r) {
		return httpcore.Next
	}
	for _, template := range c.names {
		name := template.Eval(r)
		if strings.HasPrefix(name, "/") {
			return r.Redirect(name, r.Args)
		}
		folder, ok := r.Filename()
		if !ok {
			return httpcore.Status(500)
		}
		path := folder + name
		_, err := static.Stat(r, path)
		if err == nil {
			return r.Redirect(r.URI+name, r.Args)
		}
		// A folder that lacks the file is left to the next name, or to autoindex.
		if errors.Is(err, fs.ErrNotExist) {
			var info fs.FileInfo
			info, err = static.Stat(r, folder)
			if err == nil && info.IsDir() {
				continue
			}
			if err == nil {
				r.Logf(errlog.Alert, `"%s" is not a directory`, httphead.EscapeValue(folder))
				return httpcore.Status(500)
			}
		}
		return refuse(r, httphead.EscapeValue(path), err)
	}
	return httpcore.Next
}

func refuse(r *httpcore.Request, path string, err error) httpcore.Result {
	switch {
	case static.Forbidden(err):
		r.Logf(errlog.Error, `"%s" is forbidden %s`, path, errlog.Errno(err))
		return httpcore.Status(403)
	case !static.Missing(err):
		return static.Failure(r, "stat()", path, err)
	case r.Scope.Core.LogNotFound:
		r.Logf(errlog.Error, `"%s" is not found %s`, path, errlog.Errno(err))
	}
	return httpcore.Status(404)
}
