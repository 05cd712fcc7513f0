package accesslog

import (
	"os"
	"syscall"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/static"
	"gateway/internal/sys/errlog"
)

const (
	defaultPath = "logs/access.log"
	combined    = `$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"`
)

var combinedName = formatName{conf.HTTP, "combined"}

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "log", Protocol: conf.HTTP,
		Directives: []config.Directive{
			{Name: "log_format", In: conf.HTTP, Args: conf.AtLeast(2), Repeat: true, Set: setFormat},
			{
				Name: "access_log", In: conf.AnyHTTP | conf.LocationIf | conf.LimitExcept, Args: conf.AtLeast(1),
				Repeat: true, Set: setAccessLog,
			},
			config.NoEffect("open_log_file_cache", conf.AnyHTTP, conf.Between(1, 4)),
		},
		Attach: attach,
	}
}

func attach(l *config.Loader, s *config.Scope) error {
	c := key.Of(s)
	if c.off || s.Kind == conf.HTTP {
		return nil
	}
	logs := c.logs
	if logs == nil {
		st := stateOf(l)
		if st.usual == nil {
			sink, err := openBatch(l, defaultPath, buffering{})
			if err != nil {
				return err
			}
			st.usual = &log{format: formatNamed(l, "combined"), sink: sink}
		}
		logs = []*log{st.usual}
	}
	for _, one := range logs {
		httpcore.ScopeOf(s).OnLog(func(r *httpcore.Request) { one.record(r, openForRequest) })
	}
	return nil
}

// rootExists is the test by which nginx keeps clients from making a log for every
// name that they send, as with `root /sites/$host` and `access_log logs/$host.log`.
func rootExists(r *httpcore.Request) bool {
	root := r.DocumentRoot()
	info, err := static.Stat(r, root)
	if err == nil && !info.IsDir() {
		err = syscall.ENOTDIR
	}
	if err != nil {
		r.Logf(errlog.Error, `testing "%s" existence failed %s`, httphead.EscapeValue(root), errlog.Errno(err))
	}
	return err == nil
}

func openForRequest(s config.Session, path string) (*os.File, error) {
	r := s.(*httpcore.Request)
	if r.Scope.RootVaries() && !rootExists(r) {
		return nil, nil
	}
	return static.OpenToAppend(r, path)
}
