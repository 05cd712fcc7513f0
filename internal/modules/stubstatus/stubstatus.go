// Package stubstatus is ngx_http_stub_status_module. It shows the process's
// counters, and counts nothing itself.
package stubstatus

import (
	"fmt"
	"strconv"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "stub_status", Protocol: conf.HTTP,
		Directives: []config.Directive{{
			Name: "stub_status", In: conf.Server | conf.Location, Args: conf.Between(0, 1),
			Set: func(l *config.Loader, _ *conf.Node) error {
				httpcore.ScopeOf(l.Scope).Content = serve
				return nil
			},
		}},
		Variables: config.Variables[*httpcore.Request]{
			counter("connections_active", func(s *config.Stats) int64 { return s.Active.Load() }),
			counter("connections_reading", func(s *config.Stats) int64 { return s.Reading.Load() }),
			counter("connections_writing", func(s *config.Stats) int64 { return s.Writing.Load() }),
			counter("connections_waiting", waiting),
		},
	}
}

func counter(name string, read func(*config.Stats) int64) config.Variable[*httpcore.Request] {
	return config.Variable[*httpcore.Request]{Name: name, Append: func(dst []byte, r *httpcore.Request) ([]byte, bool) {
		return strconv.AppendInt(dst, read(r.Scope.Config.Stats), 10), true
	}}
}

func waiting(s *config.Stats) int64 {
	return max(s.Active.Load()-s.Reading.Load()-s.Writing.Load(), 0)
}

func serve(r *httpcore.Request) httpcore.Result {
	if r.Method != "GET" && r.Method != "HEAD" {
		return httpcore.Status(405)
	}
	s := r.Scope.Config.Stats
	r.Out.SetType("text/plain")
	return r.Respond(200, fmt.Appendf(nil,
		"Active connections: %d \nserver accepts handled requests\n %d %d %d \nReading: %d Writing: %d Waiting: %d \n",
		s.Active.Load(), s.Accepted.Load(), s.Handled.Load(), s.Requests.Load(), s.Reading.Load(), s.Writing.Load(), waiting(s)))
}
