package lua

import (
	"strings"

	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/ngx/api"
)

func threadDirectives() []httpcore.Directive {
	return []httpcore.Directive{
		{
			Name: "thread_pool", In: nginxconf.Main, Args: nginxconf.Between(2, 3), Repeat: true, Set: addThreadPool,
			Support: nginxconf.Partial, Note: "It serves ngx.run_worker_thread, and all workers share its threads.",
		},
		httpcore.Rows[ngxapi.Config](func(s *httpcore.Scope) *ngxapi.Config { return ngxapi.ConfigOf(s.Config) }).
			Number("lua_worker_thread_vm_pool_size", nginxconf.HTTP, "100", func(c *ngxapi.Config) *int { return &c.ThreadVMs }),
	}
}

func addThreadPool(l *httpcore.Loader, n *nginxconf.Node) error {
	config := ngxapi.ConfigOf(l.Config)
	if config.ThreadPools[n.Args[0]] != nil {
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
	if config.ThreadPools == nil {
		config.ThreadPools = map[string]*ngxapi.ThreadPool{}
	}
	config.ThreadPools[n.Args[0]] = ngxapi.NewThreadPool(int(values["threads"]), int(values["max_queue"]))
	return nil
}
