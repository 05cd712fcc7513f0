// Package lua is lua-nginx-module and stream-lua-nginx-module: it reads the lua_* and *_by_lua* directives,
// starts and stops the workers of a configuration, and runs handlers in the
// request's phases. What a script can call is in ngxapi, and how it runs in luart.
package lua

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/modules/upstream"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/client"
	"gateway/internal/ngx/http"
	"gateway/internal/ngx/redis"
	"gateway/internal/ngx/ssl"
	"gateway/internal/shdict"
	"gateway/internal/stream/streamcore"
	"gateway/internal/sys/errlog"
)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "lua", Protocol: nginxconf.HTTP,
		Directives: slices.Concat(
			vmDirectives(), threadDirectives(), phaseDirectives(), ngxapi.RegexDirectives(), balancerDirectives(), sslDirectives(),
		),
		Variables: config.Variables[*httpcore.Request]{{Name: "pid", Get: func(r *httpcore.Request) (string, bool) {
			return strconv.Itoa(machineOf(r.Block()).pid(r.Conn)), true
		}}},
		Attach: func(l *config.Loader, s *config.Scope) error {
			attachCapture(s)
			return attachPhases(l, s)
		},
		Finish: func(l *config.Loader) error { return finish(l, nginxconf.HTTP, Rows) },
	}
}

func attachCapture(s *config.Scope) {
	if ring := ngxapi.ConfigIn(s.Config, s.Protocol).CapturedLog; ring != nil {
		s.Log = s.Log.With(errlog.Target{Sink: ring, Level: s.Log.Level()})
	}
}

// top is the blocks that have VMs of their own.
const top = nginxconf.HTTP | nginxconf.Stream

// vmSettings are the directives of the http or the stream block, and lua_code_cache, which any block may set.
type vmSettings struct {
	path, cpath                  string
	maxPending, maxRunning       int
	limits                       luart.Limits
	tier                         luart.Tier
	init, initWorker, exitWorker *handler
	codeCache                    bool
}

var vmKey = config.NewSettings[vmSettings](nil)

func vmDirectives() []config.Directive {
	one := nginxconf.Takes(1)
	return slices.Concat(
		handlerRows("init_by_lua", top, func(s *config.Scope) **handler { return &vmKey.Of(s).init }),
		handlerRows("init_worker_by_lua", top, func(s *config.Scope) **handler { return &vmKey.Of(s).initWorker }),
		handlerRows("exit_worker_by_lua", top, func(s *config.Scope) **handler { return &vmKey.Of(s).exitWorker }),
		[]config.Directive{
			pathRow("lua_package_path", func(s *vmSettings) *string { return &s.path }),
			config.Noted(pathRow("lua_package_cpath", func(s *vmSettings) *string { return &s.cpath }),
				nginxconf.Partial, "C modules cannot be loaded; requiring one says so."),
			vmKey.Number("lua_max_pending_timers", top, "1024", func(s *vmSettings) *int { return &s.maxPending }),
			vmKey.Number("lua_max_running_timers", top, "256", func(s *vmSettings) *int { return &s.maxRunning }),
			{Name: "lua_shared_dict", In: top, Args: nginxconf.Takes(2), Repeat: true, Set: addDict},
			{Name: "lua_capture_error_log", In: top, Args: one, Set: captureLog},
			{Name: "lua_code_cache", In: nginxconf.AnyHTTP | nginxconf.LocationIf | streamcore.Anywhere, Args: one, Default: "on", Set: setCodeCache},
			limitRow("lua_stall_warn", luart.DefaultLimits.StallWarn, "Reports Lua that holds its worker this long.",
				func(l *luart.Limits) *time.Duration { return &l.StallWarn }),
			limitRow("lua_wait_warn", luart.DefaultLimits.WaitWarn, "Reports a wait, or a run of ngx.timer.every, that lasts this long.",
				func(l *luart.Limits) *time.Duration { return &l.WaitWarn }),
			limitRow("lua_busy_limit", luart.DefaultLimits.BusyLimit, "Aborts Lua that holds its worker this long.",
				func(l *luart.Limits) *time.Duration { return &l.BusyLimit }),
			{
				Name: "lua_tier", In: top, Args: one, Default: "auto", Set: setTier, Support: nginxconf.Extension,
				Note: "`interpreted` or `compiled` runs every Lua function that way.",
			},
			{
				Name: "lua_memory_limit", In: top, Args: one, Default: "0", Set: setMemoryLimit, Support: nginxconf.Extension,
				Note: "Fails the scripts that would take the heap past this size.",
			},
			{Name: "lua_load_resty_core", In: top, Args: one, Set: warnDeprecated, Support: nginxconf.NoEffect},
			config.NoEffect("lua_thread_cache_max_entries", top, one),
			config.NoEffect("lua_sa_restart", top, one),
			config.NoEffect("lua_malloc_trim", top, one),
		},
	)
}

func pathRow(name string, field func(*vmSettings) *string) config.Directive {
	set := func(l *config.Loader, n *nginxconf.Node) error {
		prefix := l.Config.Prefix
		*field(vmKey.Of(l.Scope)) = strings.NewReplacer("${prefix}", prefix, "$prefix", prefix).Replace(n.Args[0])
		return nil
	}
	return config.Directive{Name: name, In: top, Args: nginxconf.Takes(1), Set: set}
}

func limitRow(name string, def time.Duration, note string, field func(*luart.Limits) *time.Duration) config.Directive {
	set := func(l *config.Loader, n *nginxconf.Node) (err error) {
		limit := field(&vmKey.Of(l.Scope).limits)
		*limit = 0
		if !strings.EqualFold(n.Args[0], "off") {
			*limit, err = n.Duration(0)
		}
		return err
	}
	return config.Directive{
		Name: name, In: top, Args: nginxconf.Takes(1), Default: strconv.Itoa(int(def.Seconds())) + "s",
		Set: set, Support: nginxconf.Extension, Note: note,
	}
}

func setTier(l *config.Loader, n *nginxconf.Node) error {
	tiers := map[string]luart.Tier{"auto": luart.TierAuto, "interpreted": luart.TierInterpreted, "compiled": luart.TierCompiled}
	tier, ok := tiers[n.Args[0]]
	if !ok {
		return n.Errorf(`invalid value "%s" in "lua_tier" directive, it must be "auto", "interpreted" or "compiled"`, n.Args[0])
	}
	vmKey.Of(l.Scope).tier = tier
	return nil
}

func setCodeCache(l *config.Loader, n *nginxconf.Node) error {
	on, err := n.Flag(0)
	if err == nil && !on {
		l.Logf(errlog.Alert, n.Pos, "%slua_code_cache is off; this will hurt performance", logPrefix(l.Scope))
	}
	vmKey.Of(l.Scope).codeCache = on
	return err
}

func warnDeprecated(l *config.Loader, n *nginxconf.Node) error {
	l.Logf(errlog.Warn, n.Pos, "%s is deprecated (the lua-resty-core library is required since ngx_lua v0.10.16)", n.Name)
	return nil
}

func captureLog(l *config.Loader, n *nginxconf.Node) error {
	size, ok := nginxconf.ParseSize(n.Args[0])
	if !ok {
		return n.Errorf(`invalid capture error log size "%s"`, n.Args[0])
	}
	if size < errlog.MaxLine {
		return n.Errorf(`invalid capture error log size "%s", minimum size is %d`, n.Args[0], errlog.MaxLine)
	}
	ngxapi.ConfigIn(l.Config, l.Scope.Protocol).CapturedLog = errlog.NewRing(int(size))
	return nil
}

// addDict keeps a dictionary across a reload, as nginx does, unless its size changes.
func addDict(l *config.Loader, n *nginxconf.Node) error {
	const smallest = 8192
	name, cfg := n.Args[0], ngxapi.ConfigIn(l.Config, l.Scope.Protocol)
	size, ok := nginxconf.ParseSize(n.Args[1])
	switch {
	case name == "":
		return n.Errorf(`invalid lua shared dict name ""`)
	case !ok || size < smallest:
		return n.Errorf(`invalid lua shared dict size "%s"`, n.Args[1])
	case cfg.Dicts[name] != nil:
		return n.Errorf(`lua_shared_dict "%s" is already defined as "%s"`, name, name)
	case cfg.Dicts == nil:
		cfg.Dicts = map[string]*shdict.Dict{}
	}
	if l.Previous != nil {
		if dict := ngxapi.ConfigIn(l.Previous, l.Scope.Protocol).Dicts[name]; dict != nil && dict.Capacity() == size {
			dict.Retain()
			cfg.Dicts[name] = dict
			return nil
		}
	}
	dict, err := shdict.New(name, size, nil)
	if err != nil {
		return n.Errorf(`lua_shared_dict "%s": %v`, name, err)
	}
	cfg.Dicts[name] = dict
	return nil
}

// Rows returns the Lua API of the http block.
func Rows() []ngxapi.Row {
	return slices.Concat(ngxapi.Rows(), ngxredis.Rows(), ngxclient.Rows(), ngxhttp.Rows(), ngxhttp.UpstreamRows(upstream.Groups, upstream.NameOf), ngxssl.Rows())
}
