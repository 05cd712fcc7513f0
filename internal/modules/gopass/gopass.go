// Package gopass is what a Go program adds to a configuration: fasthttp handlers as
// the content of locations, and functions for Lua. It touches no client connection
// except through the request.
package gopass

import (
	"maps"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/modules/lua"
	"gateway/internal/ngx/api"
	"gateway/internal/sys/errlog"
)

// Extension is what the program offers. The binary's is empty.
type Extension struct {
	Handlers map[string]fasthttp.RequestHandler
	Modules  map[string]map[string]ngxapi.GoFunc
}

// nextName is the name by which fasthttp_pass reaches a middleware's next handler.
const nextName = "next"

// Module returns the module.
func Module(extension Extension) *config.Module {
	return &config.Module{
		Name: "fasthttp", Protocol: conf.HTTP,
		Directives: []config.Directive{{
			Name: "fasthttp_pass", In: conf.Location | conf.LocationIf, Args: conf.Takes(1), Set: extension.setPass,
			Support: conf.Extension, Note: "only in a Go program; see [embedding](embedding.md)",
		}},
		Attach: func(l *config.Loader, s *config.Scope) error {
			if scope := httpcore.ScopeOf(s); l.Config.Mounting != config.NotMounted && !scope.HasRoot() {
				scope.Handle(httpcore.Content, passOn)
			}
			return nil
		},
		Finish: func(l *config.Loader) error { return ngxapi.SetGoModules(l.Config, extension.Modules, lua.Rows()) },
	}
}

func (e Extension) setPass(l *config.Loader, n *conf.Node) error {
	name := n.Args[0]
	switch handler := e.Handlers[name]; {
	case l.Config.Mounting == config.NotMounted:
		return n.Errorf(`"fasthttp_pass" needs a Go program that embeds the gateway and provides the handler "%s"`, name)
	case handler != nil:
		httpcore.ScopeOf(l.Scope).Content = func(r *httpcore.Request) httpcore.Result { return serve(r, handler) }
	case name == nextName:
		httpcore.ScopeOf(l.Scope).Content = mustPassOn
	default:
		return n.Errorf(`unknown handler "%s" in "fasthttp_pass" directive, the program has [%s]`,
			name, strings.Join(slices.Sorted(maps.Keys(e.Handlers)), ", "))
	}
	return nil
}

// caller is what came with a request from the handlers before the gateway.
type caller struct {
	next   fasthttp.RequestHandler
	values []userValue
}

type userValue struct{ key, value any }

var callers = httpcore.NewLastingLocal[caller]()

// Begin notes a request's user values for its Go handler, and next, which may be nil.
func Begin(r *httpcore.Request, ctx *fasthttp.RequestCtx, next fasthttp.RequestHandler) {
	c := &caller{next: next}
	ctx.VisitUserValuesAll(func(key, value any) { c.values = append(c.values, userValue{key, value}) })
	callers.Set(r, c)
}

// passOn gives a middleware's next handler the requests that have no other content.
func passOn(r *httpcore.Request) httpcore.Result {
	if c := callers.Get(r.Main); c != nil && c.next != nil {
		return serve(r, c.next)
	}
	return httpcore.Next
}

func mustPassOn(r *httpcore.Request) httpcore.Result {
	result := passOn(r)
	if result == httpcore.Next {
		r.Logf(errlog.Error, `"fasthttp_pass next" has no handler: the request did not come through Middleware`)
		return httpcore.Status(500)
	}
	return result
}
