package lua

import (
	"strings"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/luart/offload"
	"gateway/internal/ngx/api"
)

func threadDirectives() []config.Directive {
	return []config.Directive{
		{
			Name: "thread_pool", In: nginxconf.Main, Args: nginxconf.Between(2, 3), Repeat: true, Set: addThreadPool,
			Support: nginxconf.Partial, Note: "It serves ngx.run_worker_thread, and all workers share its threads.",
		},
		config.Rows[ngxapi.Config](func(s *config.Scope) *ngxapi.Config { return ngxapi.ConfigOf(s.Config) }).
			Number("lua_worker_thread_vm_pool_size", nginxconf.HTTP, "100", func(c *ngxapi.Config) *int { return &c.ThreadVMs }),
	}
}

func addThreadPool(l *config.Loader, n *nginxconf.Node) error {
	cfg := ngxapi.ConfigOf(l.Config)
	if cfg.ThreadPools[n.Args[0]] != nil {
		return n.Errorf(`duplicate thread pool "%s"`, n.Args[0])
	}
	values := map[string]int64{"threads": 0, "max_queue": 65536}
	for _, arg := range n.Args[1:] {
		key, text, _ := strings.Cut(arg, "=")
		if _, known := values[key]; !known {
			return n.BadParameter(arg)
		}
		value, ok := nginxconf.ParseNumber(text)
		if !ok || key == "threads" && value == 0 {
			return n.Errorf(`invalid %s value "%s"`, key, arg)
		}
		values[key] = value
	}
	if values["threads"] == 0 {
		return n.Errorf(`"%s" must have "threads" parameter`, n.Name)
	}
	if cfg.ThreadPools == nil {
		cfg.ThreadPools = map[string]*offload.Pool{}
	}
	cfg.ThreadPools[n.Args[0]] = offload.NewPool(int(values["threads"]), int(values["max_queue"]))
	return nil
}
