// Package authbasic is ngx_http_auth_basic_module. It checks a request's Basic
// credentials against a file, which it reads afresh each time as nginx does.
package authbasic

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/authbasic/passwd"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/textfile"
)

type settings struct{ realm, file *config.Template }

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	const anywhere = conf.AnyHTTP | conf.LimitExcept
	return &config.Module{
		Name: "auth_basic", Protocol: conf.HTTP,
		Directives: []config.Directive{
			key.Template("auth_basic", anywhere, "", func(c *settings) **config.Template { return &c.realm }),
			config.Noted(
				key.Template("auth_basic_user_file", anywhere, "", func(c *settings) **config.Template { return &c.file }),
				conf.Partial, "hashes may be crypt, apr1, `$1$`, `$5$`, `$6$`, bcrypt, SHA, SSHA or PLAIN; any other gives 500"),
		},
		Attach: attach,
	}
}

func attach(l *config.Loader, s *config.Scope) error {
	switch c := key.Of(s); {
	case c.realm == nil || c.realm.Source == "off":
	case c.file != nil:
		httpcore.ScopeOf(s).Handle(httpcore.Access, c.check)
	case s.Kind == conf.Location:
		l.Logf(errlog.Warn, s.Pos, `"auth_basic" asks for no password without "auth_basic_user_file"`)
	}
	return nil
}

func (c *settings) check(r *httpcore.Request) httpcore.Result {
	realm := c.realm.Eval(r)
	if realm == "off" {
		return httpcore.Next
	}
	result := verify(r, c.file)
	if result == httpcore.Status(401) {
		r.Out.AddChallenge(`Basic realm="` + realm + `"`)
	}
	return result
}

func verify(r *httpcore.Request, file *config.Template) httpcore.Result {
	user, password, ok := r.BasicAuth()
	if !ok {
		r.Logf(errlog.Info, "no user/password was provided for basic authentication")
		return httpcore.Status(401)
	}
	path, shown := r.Scope.Config.ConfPath(file.Eval(r)), httphead.EscapeValue(user)
	hash, found, err := findUser(path, user)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		r.Logf(errlog.Error, `open() "%s" failed %s`, path, errlog.Errno(err))
		return httpcore.Status(403)
	case err != nil:
		r.Logf(errlog.Crit, `open() "%s" failed %s`, path, errlog.Errno(err))
		return httpcore.Status(500)
	case !found:
		r.Logf(errlog.Error, `user "%s" was not found in "%s"`, shown, path)
		return httpcore.Status(401)
	}
	switch matches, err := passwd.Matches(hash, password); {
	case err != nil:
		r.Logf(errlog.Crit, `user "%s" in "%s": %v`, shown, path, err)
		return httpcore.Status(500)
	case !matches:
		r.Logf(errlog.Error, `user "%s": password mismatch`, shown)
		return httpcore.Status(401)
	}
	return httpcore.Allow
}

// findUser reads lines of the form name:hash[:comment].
func findUser(path, user string) (hash string, found bool, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", false, err
	}
	prefix := user + ":"
	for line := range strings.Lines(textfile.Decode(data)) {
		if rest, ok := strings.CutPrefix(line, prefix); ok && line[0] != '#' {
			hash, _, _ = strings.Cut(strings.TrimRight(rest, "\r\n"), ":")
			return hash, true, nil
		}
	}
	return "", false, nil
}
