package host_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/host"
	"gateway/tests/harness"
)

// site is a host in the test's own process, with the harness's files and client.
type site struct {
	*harness.Gateway
	host *host.Host
	t    *testing.T
}

func start(t *testing.T, inHTTP string, options host.Options) *site {
	t.Helper()
	s := &site{Gateway: harness.New(t), t: t}
	s.WriteCert("site", harness.NewCert(t, "localhost"))
	s.configure(inHTTP)
	options.Prefix = s.Prefix
	h, err := host.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	s.host = h
	t.Cleanup(func() {
		ended, end := context.WithCancel(context.Background())
		end()
		_ = h.Shutdown(ended)
	})
	return s
}

func (s *site) configure(inHTTP string) {
	s.Write(harness.ConfFile, "error_log logs/error.log info; "+harness.HTTP(inHTTP))
}

func (s *site) listen(ip, port string) net.Listener {
	s.t.Helper()
	listener, err := net.Listen("tcp", fmt.Sprintf("%s:%d", ip, s.Port(port)))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func (s *site) serve(server *fasthttp.Server) *site {
	listener := s.listen("127.0.0.1", "port")
	go func() { _ = server.Serve(listener) }()
	return s
}

// onEachServer runs a test on h.Server(), on a stock server, and on the fasthttp engine.
func onEachServer(t *testing.T, inHTTP string, options host.Options, test func(*testing.T, *site)) {
	t.Run("engine", func(t *testing.T) {
		t.Parallel()
		listening := options
		listening.Listen = true
		test(t, start(t, "http1_engine fasthttp; "+strings.Replace(inHTTP, "server {", "server { listen 127.0.0.1:{{port}};", 1), listening))
	})
	for _, name := range []string{"tuned", "stock"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, inHTTP, options)
			server := s.host.Server()
			if name == "stock" {
				server = &fasthttp.Server{Handler: s.host.Handler, Logger: server.Logger}
			}
			test(t, s.serve(server))
		})
	}
}

func handlers(handler fasthttp.RequestHandler) host.Options {
	return host.Options{Handlers: map[string]fasthttp.RequestHandler{"app": handler}}
}

func send(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	if _, err := io.WriteString(conn, text); err != nil {
		t.Fatal(err)
	}
}

func readUntil(t *testing.T, reader *bufio.Reader, want string) {
	t.Helper()
	for seen := ""; !strings.HasSuffix(seen, want); {
		c, err := reader.ReadByte()
		if err != nil {
			t.Fatalf("waiting for %q after %q: %v", want, seen, err)
		}
		seen += string(c)
	}
}

func TestGoHandlerBetweenLuaPhases(t *testing.T) {
	t.Parallel()
	onEachServer(t, `server {
		location /old { rewrite ^ /new/a%b?x=1 last; }
		location /new {
			set $tenant "";
			access_by_lua_block {
				ngx.var.tenant = "acme"
				ngx.req.set_header("X-User", "ada")
				ngx.req.clear_header("X-Forged")
				ngx.req.read_body()
				ngx.req.set_body_data(ngx.req.get_body_data() .. "!")
			}
			fasthttp_pass app;
			header_filter_by_lua_block { ngx.header.X_Seen = ngx.header.X_From; ngx.header.content_length = nil }
			body_filter_by_lua_block { ngx.arg[1] = ngx.arg[1]:upper() }
			log_by_lua_block { ngx.log(ngx.WARN, "logged ", ngx.status) }
		}
		location /sub { content_by_lua_block { ngx.print(ngx.location.capture("/plain").status) } }
		location /plain { fasthttp_pass app; }
	}`, handlers(func(ctx *fasthttp.RequestCtx) {
		if ctx.QueryArgs().Has("panic") {
			panic("on purpose")
		}
		tenant, _ := host.Var(ctx, "tenant")
		ctx.SetStatusCode(201)
		ctx.Response.Header.Set("X-From", "go")
		ctx.Response.Header.Add("Set-Cookie", "a=1")
		ctx.Response.Header.Add("Set-Cookie", "b=2")
		h := &ctx.Request.Header
		_, _ = fmt.Fprintf(ctx, "%s %s %s [%s] %s %s", ctx.Path(), ctx.QueryArgs(), h.Peek("X-User"), h.Peek("X-Forged"), ctx.PostBody(), tenant)
	}), func(t *testing.T, s *site) {
		r := s.Do("POST", "/old", "hi", "X-Forged: 1")
		r.Expect(201, "/NEW/A%B X=1 ADA [] HI! ACME")
		if r.Header.Get("X-Seen") != "go" || len(r.Header["Set-Cookie"]) != 2 {
			t.Errorf("headers: %v", r.Header)
		}
		s.WaitLog("logged 201")
		if status := s.Get("/plain?panic").Status; status != 500 {
			t.Errorf("a panic gave %d", status)
		}
		s.WaitLog("the Go handler panicked: on purpose")
		s.Get("/sub").Expect(200, "201")
	})
}

func TestMiddlewareKeepsWhatEarlierHandlersDid(t *testing.T) {
	t.Parallel()
	s := start(t, `server {
		location /own { return 200 own; }
		location /files/ { alias {{prefix}}/conf/; }
		location /closed { deny all; }
		location /named { root /nowhere; fasthttp_pass next; }
	}`, host.Options{})
	inner := s.host.Middleware(func(ctx *fasthttp.RequestCtx) {
		h := &ctx.Request.Header
		_, _ = fmt.Fprintf(ctx, "%s %v [%s] %s", ctx.Path(), ctx.UserValue("who"), h.Peek("X-Admin"), h.Peek("X-Added"))
	})
	s.serve(&fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) {
		ctx.SetUserValue("who", "ada")
		ctx.Request.Header.Del("X-Admin")
		ctx.Request.Header.Set("X-Added", "yes")
		ctx.URI().SetPath(strings.TrimPrefix(string(ctx.Path()), "/api"))
		inner(ctx)
	}})
	s.Get("/api/x", "X-Admin: 1").Expect(200, "/x ada [] yes")
	s.Get("/named").Expect(200, "/named ada [] yes")
	s.Get("/own").Expect(200, "own")
	s.Get("/files/site.crt").Expect(200, s.Read("conf/site.crt"))
	if status := s.Get("/api/closed").Status; status != 403 {
		t.Errorf("a denied location gave %d", status)
	}
}

func TestModules(t *testing.T) {
	t.Parallel()
	entered, release := make(chan struct{}), make(chan struct{})
	s := start(t, `init_by_lua_block { assert(require("app").echo(1)[1] == 1) }
	server {
		location /echo {
			content_by_lua_block {
				local app = require "app"
				local copy = app.echo("a", { 1, ngx.null }, { k = true })
				local loop = {} loop.self = loop
				ngx.print(copy[1], copy[2][1], #copy[2], copy[3].k, " ", select(2, app.fail()), " ", (pcall(app.echo, loop)))
			}
			header_filter_by_lua_block { ngx.header.x = require("app").echo("filter")[1] }
			log_by_lua_block { ngx.log(ngx.WARN, require("app").echo("from the log phase")[1]) }
		}
		location /block { content_by_lua_block { ngx.print(require("app").block()) } }
		location /panic { content_by_lua_block { require("app").panic() } }
	}`, host.Options{Modules: map[string]host.Module{"app": {
		"echo":  func(_ context.Context, args []any) (any, error) { return args, nil },
		"fail":  func(context.Context, []any) (any, error) { return nil, errors.New("refused") },
		"panic": func(context.Context, []any) (any, error) { panic("on purpose") },
		"block": func(context.Context, []any) (any, error) {
			close(entered)
			<-release
			return []byte("released"), nil
		},
	}}})
	s.serve(s.host.Server())
	var blocked sync.WaitGroup
	blocked.Go(func() {
		if r, err := s.Try("GET", "/block", ""); err != nil || r.Body != "released" {
			t.Errorf("got %q, %v", r.Body, err)
		}
	})
	<-entered
	if status := s.Get("/panic").Status; status != 500 {
		t.Errorf("a panic gave %d", status)
	}
	s.Get("/echo").Expect(200, "a12true refused false")
	s.WaitLog("from the log phase")
	close(release)
	blocked.Wait()
}

func TestReloadStatusAndShutdown(t *testing.T) {
	t.Parallel()
	const counter = `lua_shared_dict n 1m; exit_worker_by_lua_block { ngx.log(ngx.WARN, "goodbye") } server {
		location / { content_by_lua_block { ngx.print("%s", (ngx.shared.n:incr("n", 1, 0))) } }
		location /stuck { content_by_lua_block { ngx.log(ngx.WARN, "stuck") ngx.sleep(1000) } } }`
	s, other := start(t, fmt.Sprintf(counter, "old"), host.Options{}), start(t, fmt.Sprintf(counter, "other"), host.Options{})
	other.serve(other.host.Server())
	status := s.host.Status("/status")
	s.serve(&fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) {
		if strings.HasPrefix(string(ctx.Path()), "/status") {
			status(ctx)
		} else {
			s.host.Handler(ctx)
		}
	}})
	s.Get("/").Expect(200, "old1")
	s.configure("server { location / { fasthttp_pass missing; } }")
	if err := s.host.Reload(); err == nil || !strings.Contains(err.Error(), `unknown handler "missing"`) {
		t.Errorf("Reload: %v", err)
	}
	s.Get("/").Expect(200, "old2")
	s.Get("/status/readyz").Expect(200, "ready\n")

	var stuck sync.WaitGroup
	stuck.Go(func() { _, _ = s.Try("POST", "/stuck", "") })
	s.WaitLog("stuck")
	s.configure(fmt.Sprintf(counter, "new"))
	if err := s.host.Reload(); err != nil {
		t.Fatal(err)
	}
	s.Get("/").Expect(200, "new3")
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := s.host.Shutdown(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Shutdown: %v", err)
	}
	stuck.Wait()
	if got := s.Get("/").Status; got != http.StatusServiceUnavailable {
		t.Errorf("after Shutdown: %d", got)
	}
	other.Get("/").Expect(200, "other1")
	if err := other.host.Shutdown(t.Context()); err != nil || other.CountLog("goodbye") != 1 {
		t.Errorf("Shutdown: %v\n%s", err, other.Log())
	}
}

func TestListenersOpenOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	const config = `server { listen 127.0.0.1:{{port}}; location / { fasthttp_pass app; } }`
	options := handlers(func(ctx *fasthttp.RequestCtx) { ctx.SetBodyString("go") })
	if _, err := start(t, config, options).Try("GET", "/", ""); err == nil {
		t.Error("something is listening")
	}
	options.Listen = true
	s := start(t, config, options)
	s.Get("/").Expect(200, "go")
	if _, err := os.Stat(s.Path(harness.PidFile)); err == nil {
		t.Error("it wrote a pid file")
	}
}

func TestStartReturnsErrors(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{
		"events {}\nnonsense;": "nginx.conf:2",
		harness.HTTP(`init_by_lua_block { error("no database") }`): "no database",
	} {
		g := harness.New(t)
		g.Write(harness.ConfFile, "error_log logs/error.log; "+config)
		if _, err := host.Start(host.Options{Prefix: g.Prefix}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
