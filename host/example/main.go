// Command example is a fasthttp program whose requests pass through Lua first. In this folder:
//
//	go run .
//	curl -H 'Authorization: Bearer ada' http://127.0.0.1:8080/orders
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"os"
	"os/signal"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/host"
)

// accounts stands in for another service, which the Lua asks about each token.
func accounts(ctx *fasthttp.RequestCtx) {
	if string(ctx.Request.Header.Peek("Authorization")) != "Bearer ada" {
		ctx.SetStatusCode(fasthttp.StatusUnauthorized)
		return
	}
	ctx.SetBodyString("Ada")
}

func orders(ctx *fasthttp.RequestCtx) {
	user, _ := host.Var(ctx, "user")
	ctx.SetBodyString("No orders yet for " + user + ".\n")
}

func run(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	h, err := host.Start(host.Options{
		Config:   "nginx.conf",
		Handlers: map[string]fasthttp.RequestHandler{"accounts": accounts, "orders": orders},
	})
	if err != nil {
		return err
	}
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- h.Server().Serve(listener) }()
	log.Printf("serving http://%s/orders", listener.Addr())
	select {
	case err := <-failed:
		return err
	case <-interrupted.Done():
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return h.Shutdown(ctx)
}

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the IPv4 address and port to serve on")
	flag.Parse()
	if err := run(*address); err != nil {
		log.Fatal(err)
	}
}
