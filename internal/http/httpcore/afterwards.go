package httpcore

import (
	"strings"

	"gateway/internal/sys/errlog"
)

// afterwards is what a request has to do once its handler has returned.
type afterwards struct {
	finishers []func() error
	// inPostAction is set while post_action runs, whose response goes nowhere.
	inPostAction bool
	// IgnoresClient keeps the client's leaving from ending this request's waits, or its subrequests'.
	IgnoresClient bool
	// OnStatus, if set, answers for a subrequest that ends with a status, in place of any error page.
	OnStatus Handler
}

// InPostAction reports whether the response has been sent, and post_action is running.
func (r *Request) InPostAction() bool { return r.inPostAction }

// Finish has fn called after the last write, where it may wait. It is for a body filter
// that cannot pass everything on under Hold. Call it from a header filter.
func (r *Request) Finish(fn func() error) { r.finishers = append(r.finishers, fn) }

func (r *Request) runFinishers() {
	for _, finish := range r.finishers {
		r.aborted = r.aborted || finish() != nil
	}
}

// Abandon is DropUnsent for a filter, which may fail on the last write. It returns ErrAborted.
func (w Writer) Abandon() error {
	ended := w.r.ended
	w.r.ended = false
	w.r.DropUnsent()
	w.r.ended = ended
	return ErrAborted
}

func (r *Request) ignoresClient() bool {
	for ; r.Parent != nil; r = r.Parent {
		if r.IgnoresClient {
			return true
		}
	}
	return r.inPostAction
}

// runPostActions redirects a request that has been answered. As in nginx, it is then logged as the action left it.
func (r *Request) runPostActions() {
	if r.Parent != nil || r.Background || r.Scope.Core.postAction == "" {
		return
	}
	sent, keepAlive := r.output, r.KeepAlive
	r.inPostAction = true
	defer func() { r.output, r.KeepAlive = sent, keepAlive }()
	// An action that inherits the directive is not repeated.
	for last := ""; r.Scope.Core.postAction != "" && r.Scope.Core.postAction != last; {
		if r.uriChanges >= maxURIChanges {
			r.Logf(errlog.Error, "too many internal redirects for post_action")
			return
		}
		last, r.output = r.Scope.Core.postAction, output{headerOnly: true, tunnelled: sent.tunnelled}
		if strings.HasPrefix(last, "/") {
			r.settle(r.Redirect(last, ""))
		} else {
			r.settle(r.RedirectNamed(last))
		}
	}
}
