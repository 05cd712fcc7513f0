package dev

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/valyala/fasthttp"

	"gateway/conf"
	"gateway/lua/example"
)

// Where lua/example/router.lua looks for the demo backend.
const (
	exampleRoutes  = "example:routes"
	exampleService = "demo"
)

// writeExample lays the example out in folder, and overwrites nothing.
func writeExample(folder string) error {
	return errors.Join(
		os.CopyFS(filepath.Join(folder, "conf"), conf.Files),
		os.CopyFS(filepath.Join(folder, "lua", "example"), example.Files),
	)
}

// backend is the service that the example routes to.
type backend struct {
	addr     string
	listener net.Listener
}

func startBackend() (*backend, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) {
		_, _ = fmt.Fprintf(ctx, "Hello from the demo backend: %s %s\n", ctx.Method(), ctx.RequestURI())
	}}
	go func() { _ = server.Serve(listener) }() // It ends when the listener is closed.
	return &backend{addr: listener.Addr().String(), listener: listener}, nil
}

func (b *backend) close() { _ = b.listener.Close() }
