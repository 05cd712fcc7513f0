//go:build profile

package main

import (
	"fmt"
	"net/http"
	_ "net/http/pprof" // serves on the default mux, which nothing else uses
	"os"
	"runtime"
)

// A build with `-tags profile` serves Go's profiles on the address in GATEWAY_PPROF.
// They are of the process that runs Lua, and not of its supervisor.
func init() {
	usual := runtime.MemProfileRate
	startProfiles = func() {
		if addr := os.Getenv("GATEWAY_PPROF"); addr != "" {
			runtime.MemProfileRate = usual
			go func() { fmt.Fprintln(os.Stderr, "gateway: profiles:", http.ListenAndServe(addr, nil)) }()
		}
	}
	if len(os.Args) > 1 && os.Args[1] == "run" {
		startProfiles()
	}
}
