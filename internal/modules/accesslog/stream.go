package accesslog

import (
	"os"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/stream/streamcore"
)

// StreamModule returns ngx_stream_log_module, which has no default log and no default format.
func StreamModule() *config.Module {
	return &config.Module{
		Name: "stream_log", Protocol: conf.Stream,
		Directives: []config.Directive{
			{Name: "log_format", In: conf.Stream, Args: conf.AtLeast(2), Repeat: true, Set: setFormat},
			{Name: "access_log", In: streamcore.Anywhere, Args: conf.AtLeast(1), Repeat: true, Set: func(l *config.Loader, n *conf.Node) error {
				if len(n.Args) == 1 && n.Args[0] != "off" {
					return n.Errorf("log format is not specified")
				}
				return setAccessLog(l, n)
			}},
			config.NoEffect("open_log_file_cache", streamcore.Anywhere, conf.Between(1, 4)),
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); !c.off {
				for _, one := range c.logs {
					streamcore.ScopeOf(s).OnLog(func(session *streamcore.Session) { one.record(session, openForStream) })
				}
			}
			return nil
		},
	}
}

func openForStream(_ config.Session, path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
}
