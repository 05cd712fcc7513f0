// Package host makes a fasthttp program an OpenResty plugin host. It runs the program's
// requests through an nginx configuration and its Lua, and on to Go handlers.
//
// It installs no signal handler, changes no setting of the process and never exits, and
// several hosts can live in one process. docs/embedding.md is the guide.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/valyala/fasthttp"

	"gateway/internal/app"
	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/gopass"
	"gateway/internal/modules/process"
	"gateway/internal/sys/hostio"
)

// Options says what to run.
type Options struct {
	// Prefix is nginx's -p, the folder of relative paths. The default is the working directory.
	Prefix string
	// Config is the configuration file, relative to Prefix. The default is conf/nginx.conf.
	Config string
	// Handlers are what `fasthttp_pass NAME;` can name.
	Handlers map[string]fasthttp.RequestHandler
	// Modules are what Lua can require, beside the bundled libraries.
	Modules map[string]Module
	// Listen also opens the sockets of the listen and status_listen directives, as the binary does.
	Listen bool
}

// Module is the functions of a Lua module, by name.
type Module = map[string]Func

// Func is a Go function that Lua calls. It may block, and may be called from many
// goroutines at once. ctx ends if the request or timer is given up.
//
// Arguments are copies, in the types of encoding/json: nil, bool, float64, string, []any
// and map[string]any. The result may be nil, a bool, a number, a string, a []byte, or a
// slice or string-keyed map of those. An error reaches Lua as nil and its text. A panic
// is raised there as a Lua error.
type Func = func(ctx context.Context, args []any) (any, error)

// Host is a running configuration. Its methods may be called from any goroutine.
type Host struct{ app *app.App }

// Start loads the configuration, runs init_by_lua and init_worker_by_lua, and returns
// once requests can be served. A configuration with no error_log logs to standard error.
func Start(options Options) (*Host, error) {
	prefix, err := filepath.Abs(options.Prefix)
	if err != nil {
		return nil, fmt.Errorf("host: prefix: %w", err)
	}
	file := cmp.Or(options.Config, "conf/nginx.conf")
	if !filepath.IsAbs(file) {
		file = filepath.Join(prefix, file)
	}
	extension, mounting := gopass.Extension{Handlers: maps.Clone(options.Handlers), Modules: map[string]Module{}}, config.Mounted
	for name, module := range options.Modules {
		extension.Modules[name] = maps.Clone(module)
	}
	if options.Listen {
		mounting = config.MountedAndListening
	}
	h, console := new(Host), new(strings.Builder)
	h.app = app.New(app.Options{
		Prefix: strings.TrimSuffix(prefix, "/") + "/", ConfFile: file, ErrorLog: "stderr", Console: console,
		Embedded: true, Mounting: mounting, Extension: extension, Host: logMaker{folder: filepath.Join(prefix, "logs")}, Prepare: h.prepare,
	})
	if err := h.app.Start(); err != nil {
		// The console has what the error lacks, such as the message of a failed init_by_lua.
		var causes []error
		for line := range strings.Lines(console.String()) {
			if cause, ok := strings.CutPrefix(line, "nginx: [error] "); ok {
				causes = append(causes, errors.New(strings.TrimSpace(cause)))
			}
		}
		return nil, fmt.Errorf("host: %w", errors.Join(append([]error{err}, causes...)...))
	}
	return h, nil
}

func (h *Host) prepare(c *config.Config) error {
	if user := process.Of(c).User; user != nil && user.UID != os.Geteuid() {
		return errors.New(`the "user" directive cannot be honoured inside another program: remove it, and run the program as "` + user.Name + `"`)
	}
	if c.Mounting == config.Mounted && c.Block(nginxconf.Stream) != nil {
		return errors.New(`a "stream" block needs sockets of its own: set Options.Listen`)
	}
	h.app.PrepareStatus(c)
	return nil
}

// logMaker creates the prefix's logs folder when a log needs it, as installing nginx would have.
type logMaker struct {
	hostio.Direct
	folder string
}

func (m logMaker) OpenLog(path string) (*os.File, error) {
	if filepath.Dir(path) == m.folder {
		_ = os.Mkdir(m.folder, 0o755) // if it is still missing, opening says so
	}
	return m.Direct.OpenLog(path)
}

// Handler runs a request through the configuration. The server is chosen as nginx chooses
// it, by the connection's local address and port, TLS, and the Host header. One with no
// listen directive is served on any port. If none is meant for the address, the answer is 421.
//
// It returns as soon as there is something to send, with the whole response or a body stream.
func (h *Host) Handler(ctx *fasthttp.RequestCtx) { h.handle(ctx, nil) }

// Middleware is Handler with next as the content of every location that has none of
// its own, nor a root or alias. `fasthttp_pass next;` names it anywhere else.
func (h *Host) Middleware(next fasthttp.RequestHandler) fasthttp.RequestHandler {
	return func(ctx *fasthttp.RequestCtx) { h.handle(ctx, next) }
}

func (h *Host) handle(ctx *fasthttp.RequestCtx, next fasthttp.RequestHandler) {
	h.app.Mount().Handle(ctx, func(r *httpcore.Request) { gopass.Begin(r, ctx, next) })
}

// Server returns a new server for Handler, set up so that the configuration's limits and
// timeouts apply in place of fasthttp's, and uploads are streamed. Its Handler may be
// wrapped, or replaced by one that calls Handler or Middleware.
func (h *Host) Server() *fasthttp.Server {
	server := h.app.Mount().NewServer(h.app.Config())
	server.Handler = h.Handler
	return server
}

// Var returns an nginx variable, named without its $, inside a handler that fasthttp_pass
// or Middleware called. It reports false if the variable has no value, or the handler has returned.
func Var(ctx *fasthttp.RequestCtx, name string) (string, bool) { return gopass.Var(ctx, name) }

// Status returns a handler for the status page, /healthz, /readyz and /metrics, under a path
// such as "/status", or "" for the root. Clients that are not on loopback get only the last three.
func (h *Host) Status(prefix string) fasthttp.RequestHandler {
	prefix = strings.TrimSuffix(prefix, "/")
	return func(ctx *fasthttp.RequestCtx) {
		switch path, ok := strings.CutPrefix(string(ctx.Path()), prefix); {
		case ok && path == "":
			ctx.Response.Header.Set("Location", prefix+"/") // the page's links are relative
			ctx.SetStatusCode(fasthttp.StatusMovedPermanently)
		case ok && path[0] == '/':
			ctx.URI().SetPath(path)
			h.app.ServeStatus(ctx)
		default:
			ctx.NotFound()
		}
	}
}

// Reload reads the configuration and its Lua again, without dropping a request. Shared
// dictionaries carry over. After an error the old configuration goes on serving.
func (h *Host) Reload() error {
	if err := h.app.Reload(); err != nil {
		return fmt.Errorf("host: %w", err)
	}
	return nil
}

// Reopen opens the log files again, after they have been rotated.
func (h *Host) Reopen() { h.app.Reopen() }

// Shutdown lets requests and timers end, runs exit_worker_by_lua and closes the logs. New
// requests get 503. If ctx ends first, what is left is cut off and ctx's error is returned.
// It does not stop the program's own servers.
func (h *Host) Shutdown(ctx context.Context) error {
	stop := context.AfterFunc(ctx, h.app.Stop)
	go h.app.Quit()
	<-h.app.Done()
	if !stop() {
		return ctx.Err()
	}
	return nil
}
