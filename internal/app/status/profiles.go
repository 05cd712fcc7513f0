package status

import (
	"fmt"
	"io"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	profilesPrefix = "/debug/pprof/"
	// heapSampleBytes is Go's usual runtime.MemProfileRate.
	heapSampleBytes = 512 << 10
	// A recording is kept in memory until it ends.
	maxCPUSeconds, maxTraceSeconds = 300, 10
)

// sampleHeap undoes the command's switching off of the heap profile, which nobody could have read.
func sampleHeap() {
	if runtime.MemProfileRate == 0 {
		runtime.MemProfileRate = heapSampleBytes
	}
}

// serveGoProfile answers as net/http/pprof does. Importing that would also publish the
// profiles on the default mux of every program that embeds the gateway.
func serveGoProfile(ctx *fasthttp.RequestCtx, name string) {
	if !isLocal(ctx.RemoteAddr()) || foreignHost(ctx) {
		ctx.Error("profiles are only for clients on loopback, which ask by IP address or as localhost\n", fasthttp.StatusForbidden)
		return
	}
	switch profile := pprof.Lookup(name); {
	case name == "":
		_, _ = ctx.WriteString("profile?seconds=30\ntrace?seconds=1\n")
		for _, profile := range pprof.Profiles() {
			_, _ = ctx.WriteString(profile.Name() + "\n")
		}
	case name == "profile":
		record(ctx, 30, maxCPUSeconds, pprof.StartCPUProfile, pprof.StopCPUProfile)
	case name == "trace":
		record(ctx, 1, maxTraceSeconds, trace.Start, trace.Stop)
	case profile == nil:
		ctx.Error("no such profile\n", fasthttp.StatusNotFound)
	case ctx.QueryArgs().Has("seconds"):
		ctx.Error("this profile takes no seconds: compare two with go tool pprof -diff_base\n", fasthttp.StatusBadRequest)
	default:
		if ctx.QueryArgs().GetUintOrZero("gc") > 0 {
			runtime.GC()
		}
		debug := ctx.QueryArgs().GetUintOrZero("debug")
		if debug == 0 {
			ctx.SetContentType("application/octet-stream")
		}
		_ = profile.WriteTo(ctx, debug) // It writes to memory.
	}
}

func record(ctx *fasthttp.RequestCtx, seconds, limit int, start func(io.Writer) error, stop func()) {
	if ctx.QueryArgs().Has("seconds") {
		seconds = ctx.QueryArgs().GetUintOrZero("seconds")
	}
	if seconds < 1 || seconds > limit {
		ctx.Error(fmt.Sprintf("seconds must be from 1 to %d\n", limit), fasthttp.StatusBadRequest)
		return
	}
	ctx.SetContentType("application/octet-stream")
	if err := start(ctx); err != nil {
		ctx.Error(err.Error()+"\n", fasthttp.StatusConflict)
		return
	}
	defer stop()
	time.Sleep(time.Duration(seconds) * time.Second)
}
