package host_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/valyala/fasthttp"

	"gateway/host"
)

// prefixWith returns a new folder whose nginx.conf has one server.
func prefixWith(server string) string {
	prefix, err := os.MkdirTemp("", "host")
	if err == nil {
		config := "events {} http { access_log off; server { " + server + " } }"
		err = os.WriteFile(filepath.Join(prefix, "nginx.conf"), []byte(config), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
	return prefix
}

// get stands in for a server and its client.
func get(handler fasthttp.RequestHandler, url string) {
	var request fasthttp.Request
	request.SetRequestURI(url)
	var ctx fasthttp.RequestCtx
	ctx.Init(&request, nil, nil)
	handler(&ctx)
	fmt.Println(ctx.Response.StatusCode(), string(ctx.Response.Body()))
}

func Example() {
	prefix := prefixWith(`location /orders {
		set $tenant "";
		access_by_lua_block { ngx.var.tenant = ngx.var.host:match("^[^.]+") }
		fasthttp_pass orders;
	}`)
	defer func() { _ = os.RemoveAll(prefix) }()

	orders := func(ctx *fasthttp.RequestCtx) {
		tenant, _ := host.Var(ctx, "tenant")
		ctx.SetBodyString("orders of " + tenant)
	}
	h, err := host.Start(host.Options{
		Prefix: prefix, Config: "nginx.conf",
		Handlers: map[string]fasthttp.RequestHandler{"orders": orders},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = h.Shutdown(context.Background()) }()

	// A real program calls h.Server().ListenAndServe(":8080").
	get(h.Handler, "http://acme.test/orders")
	// Output: 200 orders of acme
}

func ExampleHost_Middleware() {
	prefix := prefixWith(`access_by_lua_block {
		ngx.req.set_header("X-Name", require("text").upper(ngx.var.arg_name))
	}`)
	defer func() { _ = os.RemoveAll(prefix) }()

	h, err := host.Start(host.Options{
		Prefix: prefix, Config: "nginx.conf",
		Modules: map[string]host.Module{"text": {
			"upper": func(_ context.Context, args []any) (any, error) { return strings.ToUpper(fmt.Sprint(args...)), nil },
		}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = h.Shutdown(context.Background()) }()

	get(h.Middleware(func(ctx *fasthttp.RequestCtx) {
		ctx.SetBodyString("Hello, " + string(ctx.Request.Header.Peek("X-Name")))
	}), "http://localhost/?name=ada")
	// Output: 200 Hello, ADA
}
