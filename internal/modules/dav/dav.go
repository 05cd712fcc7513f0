// Package dav is ngx_http_dav_module: PUT, DELETE, MKCOL, COPY and MOVE below
// the root. A file appears whole or not at all. It does no access control.
package dav

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/static"
	"gateway/internal/sys/errlog"
)

type settings struct {
	methods     []string
	access      fs.FileMode
	createPath  bool
	deleteDepth int
}

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "dav", Protocol: conf.HTTP,
		Directives: []config.Directive{
			{Name: "dav_methods", In: conf.AnyHTTP, Args: conf.AtLeast(1), Repeat: true, Default: "off", Set: setMethods},
			{Name: "dav_access", In: conf.AnyHTTP, Args: conf.Between(1, 3), Default: "user:rw", Set: setAccess},
			key.Flag("create_full_put_path", conf.AnyHTTP, "off", func(c *settings) *bool { return &c.createPath }),
			key.Number("min_delete_depth", conf.AnyHTTP, "0", func(c *settings) *int { return &c.deleteDepth }),
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.methods != nil {
				httpcore.ScopeOf(s).Handle(httpcore.Content, c.serve)
			}
			return nil
		},
	}
}

func setMethods(l *config.Loader, n *conf.Node) error {
	c, words := key.Of(l.Scope), []string{"off", "PUT", "DELETE", "MKCOL", "COPY", "MOVE"}
	if l.First(n) {
		c.methods = nil
	}
	for _, arg := range n.Args {
		i := slices.IndexFunc(words, func(word string) bool { return httphead.EqualFold(word, arg) })
		if i < 0 {
			return n.Errorf(`invalid value "%s"`, arg)
		}
		if i > 0 {
			c.methods = append(c.methods, words[i])
		}
	}
	return nil
}

func setAccess(l *config.Loader, n *conf.Node) (err error) {
	key.Of(l.Scope).access, err = n.Access()
	return err
}

func (c *settings) serve(r *httpcore.Request) httpcore.Result {
	if !slices.Contains(c.methods, r.Method) {
		return httpcore.Next
	}
	path, ok := r.Filename()
	switch {
	case !ok:
		return httpcore.Status(500)
	case climbs(r, path):
		return refuse(r, 403, `unsafe URI "%s" was detected`, r.URI)
	case r.Method == "PUT":
		return c.put(r, path)
	case r.ContentLength > 0 || r.Chunked:
		return refuse(r, 415, "%s with body is unsupported", r.Method)
	case r.Method == "DELETE":
		return c.delete(r, path)
	case r.Method == "MKCOL":
		return c.makeCollection(r, path)
	}
	return c.transfer(r, path)
}

// refuse logs why. The values may be the client's.
func refuse(r *httpcore.Request, status int, format string, values ...string) httpcore.Result {
	args := make([]any, len(values))
	for i, value := range values {
		args[i] = httphead.EscapeValue(value)
	}
	r.Logf(errlog.Error, format, args...)
	return httpcore.Status(status)
}

// failure logs that a call failed, and gives the status for it.
func failure(r *httpcore.Request, call, path string, err error, ifMissing int) httpcore.Result {
	level, status := errlog.Error, ifMissing
	switch {
	case static.Missing(err):
	case static.Forbidden(err):
		status = 403
	case errors.Is(err, syscall.EEXIST):
		status = 405
	case errors.Is(err, syscall.ENOSPC):
		level, status = errlog.Crit, 507
	default:
		level, status = errlog.Crit, 500
	}
	r.Logf(level, `%s "%s" failed %s`, call, httphead.EscapeValue(path), errlog.Errno(err))
	return httpcore.Status(status)
}

// notWritten is the end of a request whose file could not be put in place. nginx answers 500 whatever the cause.
func notWritten(r *httpcore.Request, path string, err error) httpcore.Result {
	r.Logf(errlog.Crit, `"%s" could not be created %s`, httphead.EscapeValue(path), errlog.Errno(err))
	return httpcore.Status(500)
}
