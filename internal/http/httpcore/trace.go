package httpcore

import (
	"time"

	"gateway/internal/sys/errlog"
)

// Trace follows one client request and its subrequests, for `gateway dev`. Its
// methods may be called from several goroutines. Each step is reported as it ends.
type Trace interface {
	// Handler reports a script's run in a phase. failure is its uncaught error, or nil.
	Handler(r *Request, phase string, start time.Time, failure error)
	// Content reports the content phase, whichever module answered.
	Content(r *Request, start time.Time)
	// Ended reports the result with which a phase ended the request, or sent it elsewhere.
	Ended(r *Request, phase Phase, result Result)
	// Logged reports a message of the error log about the request.
	Logged(r *Request, level errlog.Level, message string)
	// Redis reports bytes that a script sent, which are ignored unless they are Redis
	// commands. failure is "" or the error that the script got. replies has "nil", an error
	// or "" for each command, if they are known. It must not keep sent.
	Redis(sent []byte, start time.Time, failure string, replies []string)
	// HTTP reports a script's call. status is 0 if it failed, or if the reply is not known.
	HTTP(method, url string, start time.Time, status int, failure string)
	// ErrorPage returns HTML to send in place of a 500's page, or "".
	ErrorPage(r *Request) string
}

// Trace returns what follows the request, which is nil unless Service.NewTrace is set.
func (r *Request) Trace() Trace { return r.Main.trace }

func (r *Request) traceContent() Result {
	start := time.Now()
	result := r.runContent()
	r.Main.trace.Content(r, start)
	r.Main.trace.Ended(r, Content, result)
	return result
}

// Logged implements errlog.Witness.
func (r *Request) Logged(level errlog.Level, message string) {
	if r.Main != nil && r.Main.trace != nil {
		r.Main.trace.Logged(r, level, message)
	}
}

// String names a phase as the *_by_lua directives do.
func (p Phase) String() string {
	return [phaseCount]string{"post_read", "server_rewrite", "find_location", "rewrite", "pre_access", "access", "pre_content", "content"}[p]
}

// tracedPage is the trace's page for a status, or "". A subrequest's would land
// in the middle of another response.
func (r *Request) tracedPage(status int) string {
	if r.trace == nil || status != 500 {
		return ""
	}
	return r.trace.ErrorPage(r)
}
