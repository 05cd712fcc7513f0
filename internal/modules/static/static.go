// Package static is ngx_http_static_module. It owns how the files under a root
// are opened and sent, which the other file modules share. It does not choose
// index files or cut ranges.
package static

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/http/uri"
	"gateway/internal/modules/conditional"
	"gateway/internal/sys/errlog"
)

type settings struct {
	etag     bool
	symlinks symlinkRule
}

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "static", Protocol: conf.HTTP,
		Directives: []config.Directive{
			key.Flag("etag", conf.AnyHTTP, "on", func(c *settings) *bool { return &c.etag }),
			{Name: "disable_symlinks", In: conf.AnyHTTP, Args: conf.Between(1, 2), Set: setSymlinks},
			config.NoEffect("open_file_cache", conf.AnyHTTP, conf.Between(1, 2)),
			config.NoEffect("open_file_cache_valid", conf.AnyHTTP, conf.Takes(1)),
			config.NoEffect("open_file_cache_min_uses", conf.AnyHTTP, conf.Takes(1)),
			config.NoEffect("open_file_cache_errors", conf.AnyHTTP, conf.Takes(1)),
			config.NoEffect("open_file_cache_events", conf.AnyHTTP, conf.Takes(1)),
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			httpcore.ScopeOf(s).Handle(httpcore.Content, serve)
			return nil
		},
	}
}

// Reads reports whether the method is one that the file modules look at.
func Reads(r *httpcore.Request) bool {
	return r.Method == "GET" || r.Method == "HEAD" || r.Method == "POST"
}

// Missing reports whether err says that a path leads nowhere.
func Missing(err error) bool {
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR) ||
		errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.EINVAL)
}

// Forbidden reports whether err says that permissions or disable_symlinks bar a path.
func Forbidden(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.EMLINK)
}

// Failure logs that a call such as "open()" failed, and gives the status for it.
func Failure(r *httpcore.Request, call, path string, err error) httpcore.Result {
	level, status := errlog.Crit, 500
	switch {
	case Missing(err):
		level, status = errlog.Error, 404
	case Forbidden(err):
		level, status = errlog.Error, 403
	}
	if status != 404 || r.Scope.Core.LogNotFound {
		r.Logf(level, `%s "%s" failed %s`, call, httphead.EscapeValue(path), errlog.Errno(err))
	}
	return httpcore.Status(status)
}

func serve(r *httpcore.Request) httpcore.Result {
	if !Reads(r) {
		return httpcore.Status(405)
	}
	if r.NamesFolder() {
		return httpcore.Next
	}
	path, ok := r.Filename()
	if !ok {
		return httpcore.Status(500)
	}
	file, info, err := Open(r, path)
	if err != nil {
		return Failure(r, "open()", path, err)
	}
	defer func() { _ = file.Close() }()
	switch {
	case info.IsDir():
		target := uri.Escape(r.URI, uri.Path) + "/"
		if r.Args != "" {
			target += "?" + r.Args
		}
		r.Out.SetLocation(target)
		return httpcore.Status(301)
	case !info.Mode().IsRegular():
		r.Logf(errlog.Crit, `"%s" is not a regular file`, httphead.EscapeValue(path))
		return httpcore.Status(404)
	case r.Method == "POST":
		return httpcore.Status(405)
	}
	return Send(r, file, info)
}

// Send answers with a regular file, or with the parts of it that were asked for.
func Send(r *httpcore.Request, file *os.File, info fs.FileInfo) httpcore.Result {
	if err := r.DiscardBody(); err != nil {
		return httpcore.Outcome(err)
	}
	r.Action = "sending response to client"
	out := &r.Out
	out.Status, out.ContentLength, out.LastModified = 200, info.Size(), info.ModTime()
	if key.Of(r.Block()).etag {
		out.Headers.Set("ETag", `"`+strconv.FormatInt(info.ModTime().Unix(), 16)+"-"+strconv.FormatInt(info.Size(), 16)+`"`)
	}
	r.SetDefaultType()
	return httpcore.Outcome(conditional.SendFile(r, file))
}
