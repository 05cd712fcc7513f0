// Package tryfiles is ngx_http_try_files_module. It sets the URI to the first
// file that exists, or falls back. It sends nothing itself.
package tryfiles

import (
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/static"
	"gateway/internal/sys/errlog"
)

type settings struct {
	candidates []candidate
	// The last argument is a status, or else a fallback.
	status   int
	fallback *config.Template
}

type candidate struct {
	name   *config.Template
	folder bool
}

// As in nginx, no nested block inherits try_files, not even an if.
var key = config.NewSettings(func(c *settings, _ *config.Scope) { *c = settings{} })

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "try_files", Protocol: conf.HTTP,
		Directives: []config.Directive{{Name: "try_files", In: conf.Server | conf.Location, Args: conf.AtLeast(2), Set: setTryFiles}},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.candidates != nil {
				httpcore.ScopeOf(s).Handle(httpcore.PreContent, c.try)
			}
			return nil
		},
	}
}

func setTryFiles(l *config.Loader, n *conf.Node) (err error) {
	c, last := key.Of(l.Scope), n.Args[len(n.Args)-1]
	for _, arg := range n.Args[:len(n.Args)-1] {
		text, folder := strings.CutSuffix(arg, "/")
		name, err := l.Template(text)
		if err != nil {
			return err
		}
		c.candidates = append(c.candidates, candidate{name, folder})
	}
	if code, ok := strings.CutPrefix(last, "="); ok {
		status, ok := conf.ParseNumber(code)
		if !ok || status == 0 || status > 999 {
			return n.Errorf(`invalid code "%s"`, last)
		}
		c.status = int(status)
		return nil
	}
	c.fallback, err = l.Template(last)
	return err
}

func (c *settings) try(r *httpcore.Request) httpcore.Result {
	root, alias := r.DocumentRoot(), r.Scope.Alias()
	if alias != nil && r.LocationStale {
		r.Filename() // logs why the alias cannot be used
		return httpcore.Status(500)
	}
	r.AfterSlash = strings.HasSuffix(root, "/")
	// aliased is the start of the URI that an alias stands for.
	aliased := ""
	if alias != nil && alias.Match != httpcore.MatchRegex {
		aliased = r.URI[:min(len(alias.Name), len(r.URI))]
	}
	for _, try := range c.candidates {
		name := evaluate(r, try.name, aliased)
		if !exists(r, root+name, try.folder) {
			continue
		}
		if alias == nil || alias.Match != httpcore.MatchRegex {
			r.URI = aliased + name
		} else if !try.folder {
			r.URI, r.AddURIToAlias = name, true
		}
		return httpcore.Next
	}
	if c.fallback == nil {
		return httpcore.Status(c.status)
	}
	target := evaluate(r, c.fallback, aliased)
	if strings.HasPrefix(target, "@") {
		return r.RedirectNamed(target)
	}
	path, args, _ := strings.Cut(target, "?")
	result := r.Redirect(path, args)
	if result == httpcore.Restart {
		r.SetArgs(args) // $args is then empty, and not missing
	}
	return result
}

// evaluate returns an argument's value. As in nginx, one with variables loses
// the prefix that an alias stands for, even if it is the fallback.
func evaluate(r *httpcore.Request, argument *config.Template, aliased string) string {
	if text, constant := argument.Constant(); constant {
		return text
	}
	return strings.TrimPrefix(argument.Eval(r), aliased)
}

func exists(r *httpcore.Request, path string, folder bool) bool {
	info, err := static.Stat(r, path)
	if err != nil && !static.Missing(err) {
		r.Logf(errlog.Crit, `stat() "%s" failed %s`, httphead.EscapeValue(path), errlog.Errno(err))
	}
	return err == nil && info.IsDir() == folder
}
