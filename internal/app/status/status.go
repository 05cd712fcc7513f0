// Package status owns the status listener: liveness, readiness, metrics and the
// status page. It only reads, and only what can be read without a worker's lock,
// so that it answers while every worker is stuck. Actions are left to a Dev.
package status

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/internal/config"
	"gateway/internal/luart"
	"gateway/internal/modules/lua"
	"gateway/internal/ngx/api"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

// Process is the gateway that a Monitor watches.
type Process interface {
	// Config returns the configuration that takes new requests, or nil.
	Config() *config.Config
	// Unready says why the process is not ready, as when it is starting, or returns "".
	Unready() string
}

// Monitor is the status of one process. Its counters outlive reloads.
type Monitor struct {
	// Dev is nil outside `gateway dev`. Set it before Listen.
	Dev Dev
	// Restarts counts the serving processes that died before this one. Set it before Listen.
	Restarts uint64

	process Process
	started time.Time
	counts  counts
	errors  recentErrors
	history history
	metrics func() fasthttp.RequestHandler
}

// New returns a monitor with no listener.
func New(process Process) *Monitor {
	m := &Monitor{process: process, started: time.Now()}
	m.metrics = sync.OnceValue(m.metricsHandler)
	return m
}

// Unready lists the reasons not to send requests here. Redis and other backends
// are left out: all replicas would leave together.
func (m *Monitor) Unready() []string {
	if reason := m.process.Unready(); reason != "" {
		return []string{reason}
	}
	cfg := m.process.Config()
	reasons := ngxapi.HealthOf(cfg).Failing()
	for i, line := range reasons {
		if name, reason, found := strings.Cut(line, ": "); found {
			reasons[i] = name + ": " + Mask(reason)
		}
	}
	workers := lua.Snapshot(cfg).Workers
	if len(workers) > 0 && !slices.ContainsFunc(workers, func(w luart.WorkerState) bool { return !w.Stalled }) {
		reasons = append(reasons, "every worker is stalled")
	}
	return reasons
}

// Handle answers a request for the status listener.
func (m *Monitor) Handle(ctx *fasthttp.RequestCtx) {
	answer := func(status int, lines ...string) {
		ctx.SetStatusCode(status)
		ctx.SetContentType("text/plain; charset=utf-8")
		ctx.SetBodyString(strings.Join(lines, "\n") + "\n")
	}
	ctx.Response.Header.Set("Cache-Control", "no-store")
	ctx.Response.Header.Set("X-Content-Type-Options", "nosniff")
	if m.Dev != nil && foreignHost(ctx) {
		answer(fasthttp.StatusForbidden, "under gateway dev, ask for this page by its IP address or as localhost")
		return
	}
	if action, ok := strings.CutPrefix(string(ctx.Path()), actionPrefix); ok && m.Dev != nil {
		answer(m.rehearse(ctx, action))
		return
	}
	if !ctx.IsGet() && !ctx.IsHead() {
		ctx.Response.Header.Set("Allow", "GET, HEAD")
		answer(fasthttp.StatusMethodNotAllowed, "the status listener is read-only")
		return
	}
	path, trusted := string(ctx.Path()), m.trusts(ctx.RemoteAddr())
	if !trusted && !slices.Contains(openPaths, path) {
		answer(fasthttp.StatusForbidden, `other machines get only /healthz, /readyz and /metrics, unless status_listen has "public"`)
		return
	}
	if name, ok := strings.CutPrefix(path, profilesPrefix); ok {
		serveGoProfile(ctx, name)
		return
	}
	switch path {
	case "/":
		servePage(ctx)
	case "/debug/lua/profile":
		m.serveLuaProfile(ctx)
	case "/status.json":
		m.serveReport(ctx)
	case "/healthz":
		answer(fasthttp.StatusOK, "ok")
	case "/readyz":
		if reasons := m.Unready(); len(reasons) > 0 {
			if !trusted {
				reasons = withoutDetails(reasons)
			}
			answer(fasthttp.StatusServiceUnavailable, reasons...)
		} else {
			answer(fasthttp.StatusOK, "ready")
		}
	case "/metrics":
		m.metrics()(ctx)
	default:
		answer(fasthttp.StatusNotFound, "not found")
	}
}

// Listener is an open status listener. A nil one is none.
type Listener struct {
	Spec hostio.ListenSpec

	host   hostio.Host
	socket net.Listener
	server *fasthttp.Server
}

// Listen opens a socket and answers on it.
func (m *Monitor) Listen(host hostio.Host, spec hostio.ListenSpec) (*Listener, error) {
	file, err := host.Listen(spec)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	socket, err := net.FileListener(file)
	if err != nil {
		return nil, &hostio.Error{Call: "listen() to " + spec.String(), Err: err}
	}
	l := &Listener{Spec: spec, host: host, socket: patientListener{socket}, server: &fasthttp.Server{
		Handler: m.Handle, Logger: serverLog{m.process}, NoDefaultServerHeader: true,
		ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		// A browser sends the cookies of every other local service here too.
		ReadBufferSize: 16 << 10, MaxRequestBodySize: 4 << 10, Concurrency: 1024,
	}}
	sampleHeap()
	go func() { _ = l.server.Serve(l.socket) }() // It ends when the socket is closed.
	return l, nil
}

// Close closes the socket and its connections.
func (l *Listener) Close() {
	if l == nil {
		return
	}
	// An ended context makes Shutdown close idle connections and not wait for the rest.
	ended, end := context.WithCancel(context.Background())
	end()
	_ = l.server.ShutdownWithContext(ended)
	_ = l.socket.Close() // In case Serve had not begun.
	if l.Spec.Path != "" {
		_ = l.host.Remove(l.Spec.Path) // The next start removes it otherwise.
	}
}

// patientListener waits out a lack of descriptors, on which fasthttp would stop serving.
type patientListener struct{ net.Listener }

func (l patientListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

type serverLog struct{ process Process }

func (l serverLog) Printf(format string, args ...any) {
	if cfg := l.process.Config(); cfg != nil {
		cfg.Main.Log.Logf(errlog.Info, "status listener: %q", fmt.Sprintf(format, args...))
	}
}
