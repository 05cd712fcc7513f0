// Package script is `gateway run`, which runs one Lua script as OpenResty's resty
// does: in a timer-like context, on a configuration made of defaults. It opens no
// listener, and writes no file but a profile and the REPL's history.
package script

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	glua "github.com/yuin/gopher-lua"

	"gateway/internal/cli/dev"
	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/modules/lua"
	"gateway/internal/modules/luasocket"
	"gateway/internal/modules/process"
	"gateway/internal/modules/resolve"
	"gateway/internal/net/resolver"
	"gateway/internal/ngx/api"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/gcpace"
	"gateway/internal/sys/hostio"
)

// Main runs the command with the arguments after "run", and returns the exit status.
func Main(args []string) int {
	opts, err := parseOptions(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Print(usage)
		return 0
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "gateway run: %v\nTry `gateway run --help`.\n", err)
		return 2
	}
	cfg, err := load(opts)
	if err != nil {
		fmt.Fprintln(os.Stderr, "gateway run:", err)
		return 2
	}
	defer cfg.Close()
	cfg.Start()
	return run(cfg, opts)
}

// noFolders keeps the load from making the folders that a server would need.
type noFolders struct{ hostio.Direct }

// MakeDir implements hostio.Host.
func (noFolders) MakeDir(string) error { return nil }

// modules are those whose directives, and so whose defaults, a script depends on.
func modules() []*config.Module {
	return []*config.Module{httpcore.CoreModule(), process.Module(), resolve.Module(), luasocket.Module(), lua.Module()}
}

func load(opts *options) (*config.Config, error) {
	folder, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	folder = strings.TrimSuffix(folder, "/") + "/"
	directive := func(name string, args ...string) *nginxconf.Node { return &nginxconf.Node{Name: name, Args: args} }
	http := &nginxconf.Node{Name: "http", HasBlock: true, Block: opts.directives}
	path := ""
	for _, dir := range opts.includes {
		path += dir + "/?.lua;" + dir + "/?/init.lua;"
	}
	if path != "" {
		http.Block = append(http.Block, directive("lua_package_path", path+";"))
	}
	if len(opts.servers) > 0 {
		http.Block = append(http.Block, directive("resolver", opts.servers...))
	}
	for _, dict := range opts.dicts {
		http.Block = append(http.Block, directive("lua_shared_dict", strings.Fields(dict)...))
	}
	names := &resolver.Env{Fallback: true}
	if opts.dev != "" {
		names, err = dev.NamesOf(opts.dev)
		if err != nil {
			return nil, err
		}
	}
	tree := []*nginxconf.Node{directive("error_log", "stderr", opts.logLevel), {Name: "events", HasBlock: true}, http}
	return config.Load(tree, modules(), config.Options{
		Prefix: folder, ConfPrefix: folder, Host: noFolders{}, ErrorLog: "stderr", Names: names,
		Log: errlog.New(errlog.Target{Sink: errlog.StandardError().Waiting(), Level: errlog.Warn}),
	}, nil)
}

func run(cfg *config.Config, opts *options) (status int) {
	chunk, err := opts.chunk()
	if err != nil {
		fmt.Fprintln(os.Stderr, "gateway run:", err)
		return 1
	}
	gcpace.Fit(ngxapi.ConfigOf(cfg).MemoryLimit, 0)
	finish := func(status int) int { return status }
	restoreTerminal := func() {}
	worker := lua.Standalone(cfg, func(status int) {
		restoreTerminal()
		os.Exit(finish(status))
	})
	if opts.profile != "" {
		finish, err = startProfile(opts.profile, worker.Runtime(), !opts.interactive)
		if err != nil {
			fmt.Fprintln(os.Stderr, "gateway run:", err)
			return 2
		}
		defer func() { status = finish(status) }()
	}
	http := cfg.Block(nginxconf.HTTP)
	call := luart.Call{Phase: luart.Timer, Log: http.Log, Host: &ngxapi.Env{Block: http}, Quiet: true}
	call.Fn = &glua.LFunction{IsG: true, GFunction: opts.setArg}
	worker.Run(&call)
	call.Chunk, call.Args = chunk, opts.scriptArguments()
	var result luart.Result
	if opts.interactive {
		result = interact(worker, call, &restoreTerminal)
	} else {
		result = worker.Run(&call)
	}
	if result.Err != nil {
		fmt.Fprintln(os.Stderr, "gateway run:", result.Err)
		return 1
	}
	if result.Outcome == luart.Returned && opts.wait > 0 {
		linger(worker, opts.wait)
	}
	worker.Timers().Shutdown()
	<-worker.Timers().Idle()
	worker.Close()
	return result.Code
}

// linger lets timers run until none is left, the time is up, or the user interrupts.
func linger(worker *luart.Worker, limit time.Duration) {
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	defer signal.Stop(interrupt)
	select {
	case <-worker.Timers().Idle():
	case <-time.After(limit):
	case <-interrupt:
	}
}

// setArg makes the global arg, with the script's name at 0.
func (o *options) setArg(L *glua.LState) int {
	arg := lval.NewList(o.scriptArguments())
	lval.SetInt(arg, -1, glua.LString(os.Args[0]))
	lval.SetInt(arg, 0, glua.LString(o.file))
	lval.SetString(L.G.Global, "arg", arg)
	return 0
}

func (o *options) scriptArguments() []glua.LValue {
	var values []glua.LValue
	for _, arg := range o.arguments {
		values = append(values, glua.LString(arg))
	}
	return values
}
