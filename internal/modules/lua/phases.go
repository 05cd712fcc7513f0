package lua

import (
	"slices"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/modules/rewrite"
	"gateway/internal/net/netio"
	"gateway/internal/ngx/http"
	"gateway/internal/ngx/luahttp"
)

// phaseSettings are a block's handlers.
type phaseSettings struct {
	serverRewrite, rewrite, access, preContent *handler
	content, headerFilter, bodyFilter, log     *handler
	// These move a handler from the end of its phase to the start.
	rewriteFirst, accessFirst, preContentFirst bool
}

var phaseKey = config.NewSettings[phaseSettings](nil)

func phaseDirectives() []config.Directive {
	const (
		http     = nginxconf.HTTP
		anywhere = nginxconf.AnyHTTP | nginxconf.LocationIf
	)
	rows := func(name string, in nginxconf.Context, field func(*phaseSettings) **handler) []config.Directive {
		return handlerRows(name, in, func(s *config.Scope) **handler { return field(phaseKey.Of(s)) })
	}
	flag := func(name, def string, field func(*luahttp.Options) *bool) config.Directive {
		return luahttp.Settings.Flag(name, anywhere, def, field)
	}
	return slices.Concat(
		rows("server_rewrite_by_lua", http|nginxconf.Server, func(s *phaseSettings) **handler { return &s.serverRewrite }),
		rows("rewrite_by_lua", anywhere, func(s *phaseSettings) **handler { return &s.rewrite }),
		rows("access_by_lua", anywhere, func(s *phaseSettings) **handler { return &s.access }),
		rows("precontent_by_lua", anywhere, func(s *phaseSettings) **handler { return &s.preContent }),
		contentRows(),
		rows("header_filter_by_lua", anywhere, func(s *phaseSettings) **handler { return &s.headerFilter }),
		rows("body_filter_by_lua", anywhere, func(s *phaseSettings) **handler { return &s.bodyFilter }),
		rows("log_by_lua", anywhere, func(s *phaseSettings) **handler { return &s.log }),
		[]config.Directive{
			{Name: "set_by_lua", In: rewrite.Contexts, Args: nginxconf.AtLeast(2), Repeat: true, Set: addSet},
			{Name: "set_by_lua_block", In: rewrite.Contexts, Args: nginxconf.Takes(1), Block: true, Repeat: true, Set: addSet},
			{Name: "set_by_lua_file", In: rewrite.Contexts, Args: nginxconf.AtLeast(2), Repeat: true, Set: addSet},
			phaseKey.Flag("rewrite_by_lua_no_postpone", http, "off", func(s *phaseSettings) *bool { return &s.rewriteFirst }),
			phaseKey.Flag("access_by_lua_no_postpone", http, "off", func(s *phaseSettings) *bool { return &s.accessFirst }),
			phaseKey.Flag("precontent_by_lua_no_postpone", http, "off", func(s *phaseSettings) *bool { return &s.preContentFirst }),
			flag("lua_need_request_body", "off", func(o *luahttp.Options) *bool { return &o.NeedRequestBody }),
			flag("lua_transform_underscores_in_response_headers", "on", func(o *luahttp.Options) *bool { return &o.TransformUnderscores }),
			flag("lua_http10_buffering", "on", func(o *luahttp.Options) *bool { return &o.HTTP10Buffering }),
			flag("lua_check_client_abort", "off", func(o *luahttp.Options) *bool { return &o.CheckClientAbort }),
			flag("lua_use_default_type", "on", func(o *luahttp.Options) *bool { return &o.UseDefaultType }),
		},
	)
}

// contentRows set the block's content handler at once, so that of two such
// directives, as with proxy_pass, the later wins.
func contentRows() []config.Directive {
	return handlerRows("content_by_lua", nginxconf.Location|nginxconf.LocationIf, func(s *config.Scope) **handler {
		httpcore.ScopeOf(s).Content = serveContent
		return &phaseKey.Of(s).content
	})
}

func serveContent(r *httpcore.Request) httpcore.Result {
	if h := phaseKey.Of(r.Block()).content; h != nil {
		return h.handle(r, luahttp.Content)
	}
	return httpcore.Next
}

func attachPhases(_ *config.Loader, s *config.Scope) error {
	c := phaseKey.Of(s)
	attach := func(phase httpcore.Phase, h *handler, as *luart.Phase, first bool) {
		run := func(r *httpcore.Request) httpcore.Result {
			if r.Rematching() && phase <= httpcore.Rewrite {
				return httpcore.Next
			}
			return h.handle(r, as)
		}
		switch {
		case h == nil:
		case first:
			httpcore.ScopeOf(s).HandleFirst(phase, run)
		default:
			httpcore.ScopeOf(s).HandleLast(phase, run)
		}
	}
	attach(httpcore.ServerRewrite, c.serverRewrite, luahttp.ServerRewrite, true)
	attach(httpcore.Rewrite, c.rewrite, luahttp.Rewrite, c.rewriteFirst)
	attach(httpcore.Access, c.access, luahttp.Access, c.accessFirst)
	attach(httpcore.PreContent, c.preContent, luahttp.PreContent, c.preContentFirst)
	attachSSL(s)
	if c.headerFilter != nil || c.bodyFilter != nil {
		httpcore.ScopeOf(s).AddFilter(httpcore.FilterLua, c.filterHeader)
	}
	if h := c.log; h != nil {
		httpcore.ScopeOf(s).OnLog(func(r *httpcore.Request) {
			netio.Gather() // the response's write has just emptied the caches
			x, call := h.prepare(r, luahttp.Log)
			x.Run(&call)
		})
	}
	return nil
}

// prepare returns the call of h for a request, and the exchange to run it through.
func (h *handler) prepare(r *httpcore.Request, phase *luart.Phase) (*luahttp.Exchange, luart.Call) {
	env := ngxhttp.RequestEnv(r)
	if env.Worker == nil {
		env.Worker = workerFor(r)
	}
	return &env.Exchange, luart.Call{Phase: phase, Chunk: h.chunkFor(r), Host: &env.Env}
}

func (h *handler) handle(r *httpcore.Request, phase *luart.Phase) httpcore.Result {
	x, call := h.prepare(r, phase)
	result, jumped := x.Handle(&call)
	if jumped {
		ngxhttp.RequestEnv(r).Ctx = nil
	}
	return result
}

func (c *phaseSettings) filterHeader(r *httpcore.Request) httpcore.Result {
	if c.headerFilter != nil {
		x, call := c.headerFilter.prepare(r, luahttp.HeaderFilter)
		if result := x.FilterHeader(&call); result != httpcore.Next {
			return result
		}
	}
	if c.bodyFilter != nil {
		r.AddBodyFilter((*bodyFilter)(c.bodyFilter))
	}
	return httpcore.Next
}

type bodyFilter handler

// FilterBody implements httpcore.BodyFilter.
func (f *bodyFilter) FilterBody(next httpcore.Writer, p []byte, flags httpcore.WriteFlags) error {
	x, call := (*handler)(f).prepare(next.Request(), luahttp.BodyFilter)
	return x.FilterBody(&call, next, p, flags)
}

// addSet makes set_by_lua a step of the rewrite module's script, in order with set and if.
func addSet(l *config.Loader, n *nginxconf.Node) error {
	target, err := rewrite.Define(l, n.Args[0])
	if err != nil {
		return err
	}
	h, err := newHandler(l, n, 1)
	if err != nil {
		return err
	}
	var args []*config.Template
	if !strings.HasSuffix(n.Name, "_block") {
		args = make([]*config.Template, len(n.Args)-2)
	}
	for i := range args {
		args[i], err = l.Template(n.Args[2+i])
		if err != nil {
			return err
		}
	}
	rewrite.Add(l, func(r *httpcore.Request) httpcore.Result {
		x, call := h.prepare(r, luahttp.Set)
		x.Args = make([]string, len(args))
		for i, arg := range args {
			x.Args[i] = rewrite.Value(r, arg)
			call.Args = append(call.Args, glua.LString(x.Args[i]))
		}
		end := x.Run(&call)
		if end.Outcome != luart.Returned {
			return httpcore.Status(500)
		}
		value, _ := lval.AsString(end.Value)
		target.Set(r, value)
		return httpcore.Next
	})
	return nil
}
