package httpcore

import (
	"runtime/debug"

	"gateway/internal/http/uri"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/tracing"
)

// Phase is a step of a request at which modules have handlers.
type Phase uint8

// The phases, in order. Subrequests skip PostRead and Access.
const (
	PostRead Phase = iota
	ServerRewrite
	findConfig
	Rewrite
	PreAccess
	Access
	PreContent
	Content
	phaseCount
)

// Handler is a module's step in a phase.
type Handler func(r *Request) Result

// Result tells the phase loop how to go on.
type Result int

const (
	// Next has no opinion: the next handler runs.
	Next Result = -iota
	// Allow ends the phase. In Access under `satisfy all` it is the same as Next.
	Allow
	// Done means that the response has been sent; the core ends its body if need be.
	Done
	// Abort gives the request up and closes the connection, leaving the response cut short.
	Abort
	// Restart is what Redirect and RedirectNamed return, for the handler to pass on.
	Restart
)

// nginx's own statuses.
const (
	StatusClose          = 444
	StatusHeaderTooLarge = 494
	StatusCertificate    = 495
	StatusNoCertificate  = 496
	StatusPlainToTLS     = 497
	StatusClientClosed   = 499
	maxURIChanges        = 10
)

// Status ends the request with that status, through error_page or with nginx's
// own page. Headers already in r.Out are sent with it.
func Status(code int) Result { return Result(code) }

// progress is where a request stands in its phases.
type progress struct {
	phase      Phase
	rematch    bool
	uriChanges int
	// content is the Content of the location, or of the last if that had one.
	content Handler
	// inErrorPage stops error_page from recursing.
	inErrorPage bool
	aborted     bool
	// redirected is set after an internal redirect.
	redirected            bool
	keepsHead, closesMain bool
	// refusal is what an access handler answered under `satisfy any`. It stands,
	// through internal redirects too, until a handler allows the request.
	refusal Result
	// trace and span are set on a main request only.
	trace Trace
	span  *tracing.Span
}

// Serve takes the request through its phases, logs it, and cleans up. It
// reports whether the response is whole; if not, the transport must cut it short.
func (r *Request) Serve() bool { return r.serve(Restart) }

// Refuse is Serve for a request that the transport found fault with.
func (r *Request) Refuse(status int) bool { return r.serve(Status(status)) }

func (r *Request) serve(result Result) bool {
	if newTrace := r.Scope.service.NewTrace; newTrace != nil && r.Parent == nil && !r.Background {
		r.trace = newTrace()
	}
	r.guard(func() { r.conclude(r.settle(result)) })
	r.guard(r.runPostActions)
	r.guard(r.log)
	for i := len(r.cleanups) - 1; i >= 0; i-- {
		r.guard(func() { r.cleanups[i].Clean(r) })
	}
	if r.retained {
		r.over.Store(true)
		r.interruptOrphans()
	}
	return !r.aborted
}

// settle follows redirects and error pages until the request is Done or aborted.
func (r *Request) settle(result Result) Result {
	for result != Done && result != Abort {
		if result == Restart {
			result = r.runPhases()
		} else {
			result = r.specialResponse(int(result))
		}
	}
	return result
}

// guard confines a fault in a module to its request.
func (r *Request) guard(step func()) {
	defer func() {
		if fault := recover(); fault != nil {
			r.aborted = true
			r.Logf(errlog.Alert, "internal error: %v\n%s", fault, debug.Stack())
		}
	}()
	step()
}

func (r *Request) conclude(result Result) {
	switch {
	case result == Abort || !r.headerSent:
		r.aborted = true
	case !r.ended && !r.hijacked:
		r.aborted = r.Write(nil, Last) != nil
	}
	r.runFinishers()
	if r.Captured && r.keepsHead && r.Out.Status != 304 {
		r.DefaultType(r)
	}
	if r.headerSent && !r.unsentDropped && r.Drain() != nil {
		r.aborted = true
	}
	r.aborted = r.aborted || r.filterAborted
}

func (r *Request) log() {
	if (r.Parent != nil || r.Background) && !r.Scope.Core.LogSubrequest {
		return
	}
	r.Action = "logging request"
	for _, logger := range r.Scope.loggers {
		logger(r)
	}
	if r.Parent == nil && !r.Background {
		for _, observer := range r.Scope.service.observers {
			observer(r)
		}
	}
}

func (r *Request) runPhases() Result {
	for {
		var result Result
		phase := r.phase // A redirect changes it.
		switch phase {
		case findConfig:
			result = r.findConfig()
		case Access:
			result = r.runAccess()
		case Content:
			if r.Main.trace != nil {
				return r.traceContent()
			}
			return r.runContent()
		default:
			result = r.runHandlers()
		}
		if result != Next && result != Allow {
			if r.Main.trace != nil {
				r.Main.trace.Ended(r, phase, result)
			}
			return result
		}
		if r.phase != Rewrite || !r.rematch {
			r.phase++
			continue
		}
		if !r.countURIChange(`processing "` + r.URI + `"`) {
			return Status(500)
		}
		r.Scope, r.phase = r.Scope.Server.Scope, findConfig
	}
}

func (r *Request) countURIChange(doing string) bool {
	r.uriChanges++
	if r.uriChanges > maxURIChanges {
		r.Logf(errlog.Error, "rewrite or internal redirection cycle while %s", doing)
		return false
	}
	return true
}

// runHandlers runs the current phase. When a handler enters another scope, as
// an if does, the modules after it carry on with that scope's handlers.
func (r *Request) runHandlers() Result {
	for done := -1; ; {
		scope := r.Scope
		for _, h := range scope.handlers[r.phase] {
			if h.rank <= done {
				continue
			}
			if result := h.run(r); result != Next {
				return result
			}
			if r.Scope != scope {
				done = h.rank
				break
			}
		}
		if r.Scope == scope {
			return Next
		}
	}
}

func (r *Request) findConfig() Result {
	r.rematch = false
	r.Scope = r.Scope.Server.Scope
	outcome := r.findLocation()
	if outcome == foundError {
		return Status(500)
	}
	if r.Scope.Core.Internal && !r.Internal {
		return Status(404)
	}
	r.EnterScope(r.Scope)
	if r.refuseLength() {
		return Status(413)
	}
	if outcome == foundRedirect {
		target := uri.Escape(r.Scope.Location.Name, uri.Path)
		if r.Args != "" {
			target += "?" + r.Args
		}
		r.Out.SetLocation(target)
		return Status(301)
	}
	return Next
}

// SatisfyAny reports whether `satisfy any` is in force. An access handler then
// need not log a refusal, since another may yet allow the request.
func (r *Request) SatisfyAny() bool { return r.Scope.Core.satisfyAny == 1 }

func (r *Request) runAccess() Result {
	if r.Parent != nil {
		return Next
	}
	for _, h := range r.Scope.handlers[Access] {
		switch result := h.run(r); {
		case result == Next, result == Allow && !r.SatisfyAny():
		case result == Allow:
			r.refusal = Next
			r.Out.dropLastChallenge()
			return Next
		case r.SatisfyAny() && (result == Status(401) || result == Status(403)) && !r.headerSent:
			if r.refusal != Status(401) {
				r.refusal = result
			}
		default:
			return r.delayRefusal(result)
		}
	}
	refusal := r.refusal
	r.refusal = Next
	if refusal == Status(403) {
		r.Logf(errlog.Error, "access forbidden by rule")
	}
	return r.delayRefusal(refusal)
}

func (r *Request) delayRefusal(result Result) Result {
	if delay := r.Scope.Core.authDelay; delay > 0 && result == Status(401) {
		if err := r.Sleep(delay, true); err != nil {
			return Outcome(err)
		}
	}
	return result
}

func (r *Request) runContent() Result {
	result := Next
	if r.content != nil {
		result = r.content(r)
	}
	if result == Next {
		result = r.runHandlers()
	}
	switch {
	case result == Allow:
		return Done
	case result != Next:
		return result
	case r.NamesFolder():
		if path, ok := r.Filename(); ok {
			r.Logf(errlog.Error, `directory index of "%s" is forbidden`, path)
		}
		return Status(403)
	}
	r.Logf(errlog.Error, "no handler found")
	return Status(404)
}

// Redirect is an internal redirect to a decoded URI. The handler must return its result.
func (r *Request) Redirect(path, args string) Result {
	if !r.countURIChange(`internally redirecting to "` + path + `"`) {
		return Status(500)
	}
	r.URI, r.Args, r.argsSet = path, args, false
	r.Rewritten, r.LocationStale, r.AddURIToAlias = true, false, false
	r.Scope = r.Scope.Server.Scope
	return r.restart(ServerRewrite)
}

// RedirectNamed is an internal redirect to a location such as "@name". The handler must return its result.
func (r *Request) RedirectNamed(name string) Result {
	if !r.countURIChange(`redirect to named location "` + name + `"`) {
		return Status(500)
	}
	if r.URI == "" {
		r.Logf(errlog.Error, `empty URI in redirect to named location "%s"`, name)
		return Status(500)
	}
	table := r.Scope.Server.Scope.locations
	if table == nil || table.named[name] == nil {
		r.Logf(errlog.Error, `could not find named location "%s"`, name)
		return Status(500)
	}
	r.EnterScope(table.named[name].Scope)
	return r.restart(Rewrite)
}

func (r *Request) restart(phase Phase) Result {
	r.Internal, r.rematch, r.phase, r.Action = true, false, phase, ""
	r.redirected = true
	for i := range r.locals {
		if !r.locals[i].lasting {
			r.locals[i].value = nil
		}
	}
	return Restart
}
