// Package luahttp joins a Lua task to an HTTP request: it runs a phase's
// handler, turns its end into the phase's result, and gives scripts their
// output, request bodies and subrequests. Whatever may wait on the network does
// so without the worker's lock. It converts no Lua values; ngxhttp does that.
package luahttp

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"gateway/internal/config"
	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/sys/errlog"
)

// Options are the lua_* flags of a block.
type Options struct {
	NeedRequestBody      bool
	TransformUnderscores bool
	HTTP10Buffering      bool
	CheckClientAbort     bool
	UseDefaultType       bool
}

// Settings is the key to Options.
var Settings = config.NewSettings[Options](nil)

// Exchange is a request as its scripts see it, up to an internal redirect.
// Methods that take a task are for bindings, which hold the worker's lock.
type Exchange struct {
	Request *httpcore.Request
	// Worker runs all of the request's Lua.
	Worker *luart.Worker
	// Args are the arguments of the running set_by_lua.
	Args []string
	// Chunk is what the running body filter has been given.
	Chunk Chunk

	// holder is the task that is calling the core with the lock held, if one is.
	holder *luart.Task
	verdict
	output
	builder   *bodyBuilder
	filtering *filterSpan
	// reading is set while a script reads from the client, and after such a read has failed.
	reading atomic.Bool
}

// Options returns the flags in force.
func (x *Exchange) Options() *Options { return Settings.Of(x.Request.Block()) }

// Run calls a handler for the request. A filter reached from a script's own
// output runs inside that script's turn.
func (x *Exchange) Run(call *luart.Call) luart.Result {
	trace := x.Request.Trace()
	if trace == nil {
		return x.run(call)
	}
	start := time.Now()
	var failure error
	end := x.run(call)
	if end.Err != nil {
		failure = end.Err
	}
	trace.Handler(x.Request, call.Phase.Name, start, failure)
	return end
}

func (x *Exchange) run(call *luart.Call) luart.Result {
	if x.Request.Span() != nil {
		return x.runInSpan(call)
	}
	return x.runInWorker(call)
}

func (x *Exchange) runInWorker(call *luart.Call) luart.Result {
	call.Log, call.Source = x.Request.Scope.Log, x.Request
	holder := x.holder
	if holder == nil {
		return x.Worker.Run(call)
	}
	x.holder = nil
	defer func() { x.holder = holder }()
	return holder.RunNested(call)
}

// Handle runs a handler that may wait and respond, and returns its phase's
// result. jumped reports that it asked for another location with ngx.req.set_uri.
func (x *Exchange) Handle(call *luart.Call) (result httpcore.Result, jumped bool) {
	r, options := x.Request, x.Options()
	if options.NeedRequestBody {
		if err := x.readBody((*httpcore.BodyReader).Read); err != nil {
			return httpcore.Outcome(err), false
		}
	}
	x.verdict = verdict{}
	defer x.sender.wait()
	var end luart.Result
	if options.CheckClientAbort || r.IsSubrequest() {
		end = x.runWatched(*call, options.CheckClientAbort)
	} else {
		end = x.Run(call)
	}
	x.sender.wait()
	// To nginx, a script that ends well after a filter replaced its response is an error of the connection.
	if r.Captured && call.Phase == Content && end.Outcome == luart.Returned && errors.Is(x.failure, httpcore.ErrResponded) {
		r.CloseMain()
	}
	if end.Outcome == luart.Exited {
		result, jumped = x.carryOut(call.Phase), x.kind == jump
	} else {
		result = x.ended(call.Phase, end)
	}
	if r.HeaderSent() && (result == httpcore.Abort || result > 0) {
		r.DropUnsent()
	}
	return result, jumped
}

func (x *Exchange) ended(phase *luart.Phase, end luart.Result) httpcore.Result {
	switch {
	case end.Outcome == luart.Returned:
		return x.passOn(phase)
	case end.Outcome == luart.Aborted:
		return httpcore.Status(httpcore.StatusClientClosed)
	case end.Outcome == luart.Failed || end.Err.Cause == nil:
		return httpcore.Status(500)
	case errors.Is(end.Err.Cause, fs.ErrNotExist):
		return httpcore.Status(404)
	}
	return httpcore.Status(503)
}

// passOn is the result of a handler with no status to give. One that has begun
// a response ends the request, whatever its phase.
func (x *Exchange) passOn(phase *luart.Phase) httpcore.Result {
	switch {
	case phase == Content || x.HeadersSent() || x.buffering:
		return x.finish()
	case phase == Access:
		return httpcore.Allow
	}
	return httpcore.Next
}

// watcher stops a task whose request is given up, or whose client leaves.
type watcher struct {
	exchange    *Exchange
	task        luart.Ref
	clientAbort bool
}

func (x *Exchange) runWatched(call luart.Call, clientAbort bool) luart.Result {
	w := &watcher{exchange: x, clientAbort: clientAbort}
	call.Begin = w.begin
	defer x.Request.Unwatch(w)
	return x.Run(&call)
}

func (w *watcher) begin(t *luart.Task) {
	w.task = t.Ref()
	w.exchange.Request.Watch(w, w.clientAbort)
}

// Interrupt implements httpcore.Interrupter.
func (w *watcher) Interrupt() {
	if w.exchange.Request.Interrupted() {
		w.task.Abort()
	} else if !w.exchange.reading.Load() {
		w.task.ClientGone()
	}
}

// ReadClient reads from the client for a script's socket, without the lock. If
// the client leaves meanwhile, the script learns of it from the read, as in
// nginx, and lua_check_client_abort leaves it alone.
func (x *Exchange) ReadClient(from io.Reader, p []byte) (int, error) {
	x.reading.Store(true)
	n, err := from.Read(p)
	if n > 0 || errors.Is(err, httpcore.ErrClientTimeout) || errors.Is(err, os.ErrDeadlineExceeded) ||
		errors.Is(err, io.EOF) && !x.rawSocket {
		x.reading.Store(false)
	}
	return n, err
}

func (x *Exchange) logError(format string, args ...any) {
	x.Request.Logf(errlog.Error, format, args...)
}
