package dev

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"gateway/internal/app/status"
	"gateway/internal/http/httpcore"
	"gateway/internal/sys/errlog"
)

// Bounds on what is kept for the page.
const (
	maxRequests = 50
	maxSteps    = 60
	maxCommands = 4 // named of one pipeline
	maxLogLines = 20
	maxText     = 200
	maxMessage  = 400
	maxTarget   = 2000
)

const cutShort = "closed the connection before the response was whole"

// trace implements httpcore.Trace.
type trace struct {
	session *Session
	sources *sources

	mu         sync.Mutex
	steps      []step
	log        []status.LogLine
	redisCalls int
	cut        bool // the main response
	// failure is the last uncaught Lua error, and phase where it was raised.
	failure, phase string
}

type step struct {
	kind, name, failure string
	start               time.Time
	took                time.Duration
	note                string
	status              int
	// request and phase are set for a handler, and passed once it can no longer be the one that ends the request.
	request *httpcore.Request
	phase   string
	passed  bool
}

// add needs the lock. A body filter runs once for each chunk, and is shown once.
// Many calls do not crowd out the phases and failures that follow them.
func (t *trace) add(s step) {
	s.took, s.failure = time.Since(s.start), status.Excerpt(s.failure)
	if last := len(t.steps) - 1; last >= 0 && s.name == "body_filter_by_lua" && t.steps[last].name == s.name {
		t.steps[last].took += s.took
		t.steps[last].failure = cmp.Or(t.steps[last].failure, s.failure)
	} else if len(t.steps) < maxSteps || len(t.steps) < 2*maxSteps && (s.request != nil && !s.request.IsSubrequest() || s.failure != "" || s.passed) {
		t.steps = append(t.steps, s)
	}
}

func stepName(r *httpcore.Request, name string) string {
	if r.IsSubrequest() {
		return name + " in subrequest " + maskTarget(r.URI)
	}
	return name
}

func (t *trace) Handler(r *httpcore.Request, phase string, start time.Time, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := step{kind: "lua", name: stepName(r, phase+"_by_lua"), start: start, request: r, phase: phase}
	if failure != nil {
		s.failure = status.Headline(t.session.terminal.relative(failure.Error()))
		if !r.IsSubrequest() {
			t.failure, t.phase = failure.Error(), s.name
		}
	}
	t.add(s)
}

func (t *trace) Content(r *httpcore.Request, start time.Time) {
	name, script := "content", stepName(r, "content_by_lua")
	if peer := upstreamOf(r); peer != "" {
		name += " from " + peer
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.ContainsFunc(t.steps, func(s step) bool { return s.name == script && !s.start.Before(start) }) {
		t.add(step{kind: "content", name: stepName(r, name), start: start, request: r, phase: httpcore.Content.String()})
	}
}

func upstreamOf(r *httpcore.Request) (peers string) {
	if v, ok := r.Scope.Var("upstream_addr"); ok {
		peers, _ = v.Get(r)
	}
	return peers
}

// Ended marks the step that gave the result, or adds one for a module that has none.
func (t *trace) Ended(r *httpcore.Request, phase httpcore.Phase, result httpcore.Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := -1
	for i, s := range t.steps {
		if s.request == r && s.phase == phase.String() && !s.passed {
			last = i
		}
		t.steps[i].passed = s.passed || s.request == r
	}
	code := max(int(result), 0)
	if code == 0 {
		code = r.FinalStatus()
	}
	note := "ended the request with " + strconv.Itoa(code)
	switch {
	case result == httpcore.Restart:
		code, note = 0, "redirected to "+maskTarget(r.URI)
	case result == httpcore.Abort || result > 0 && r.HeaderSent():
		code, note = 0, cutShort
		t.cut = t.cut || !r.IsSubrequest()
	case phase == httpcore.Content && code < 400:
		return
	case r.IsSubrequest():
		note = "ended the subrequest with " + strconv.Itoa(code)
	}
	if last < 0 {
		t.add(step{kind: "content", name: stepName(r, phase.String()+" phase"), start: time.Now(), passed: true, note: note, status: code})
	} else {
		t.steps[last].note, t.steps[last].status = note, code
	}
}

func (t *trace) Logged(r *httpcore.Request, level errlog.Level, message string) {
	message = status.Headline(t.session.terminal.relative(message))
	if r.Action != "" {
		message += " while " + r.Action
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// Errors still get in when lesser lines have filled it.
	if len(t.log) < maxLogLines || level <= errlog.Error && len(t.log) < 2*maxLogLines {
		t.log = append(t.log, status.LogLine{Level: level.String(), Message: status.Excerpt(message)})
	}
}

// finished prints a request's line, and keeps the request for the page.
func (s *Session) finished(r *httpcore.Request) {
	t, ok := r.Trace().(*trace)
	if !ok {
		return
	}
	took := time.Since(r.Start)
	// An error page may have changed r.Method.
	method, _, _ := strings.Cut(cmp.Or(r.Line, r.Method, "-"), " ")
	request := status.TracedRequest{
		Start: r.Start, Method: shorten(method, maxText), Host: shorten(r.Host, maxText), Target: maskTarget(r.RequestURI),
		Status: r.FinalStatus(), Duration: took.Seconds(), Steps: []status.Step{},
	}
	var notes []string
	if peers := upstreamOf(r); peers != "" {
		notes = append(notes, "→ "+peers)
	}
	t.mu.Lock()
	for _, s := range t.steps {
		request.Steps = append(request.Steps, status.Step{
			Kind: s.kind, Name: s.name, Failure: s.failure, Note: s.note, Status: s.status, Offset: s.start.Sub(r.Start).Seconds(), Duration: s.took.Seconds(),
		})
	}
	request.Log = append([]status.LogLine{}, t.log...)
	if t.cut {
		request.Error = cutShort
	}
	if t.redisCalls > 0 {
		notes = append(notes, plural(t.redisCalls, "Redis call"))
	}
	if t.failure != "" {
		notes = append(notes, "error in "+t.phase) // The status may have been sent before it.
		request.Error = status.Excerpt(status.Headline(s.terminal.relative(t.failure)))
	}
	t.mu.Unlock()
	slices.SortStableFunc(request.Steps, func(a, b status.Step) int { return cmp.Compare(a.Offset, b.Offset) })
	if r.Host != "" && r.Host != "localhost" && r.Host != r.Conn.Local.Addr().String() {
		notes = append(notes, "host "+request.Host)
	}
	s.requests.add(request)
	s.terminal.request(request.Status, request.Method+" "+shorten(r.RequestURI, maxText), took, notes)
}

var pathParameter = regexp.MustCompile(`(;[^;/=]*=)[^;/]*`)

// maskTarget keeps the names of a target's arguments and path parameters, since a value may be a token.
func maskTarget(target string) string {
	path, query, found := strings.Cut(shorten(target, maxTarget), "?")
	path = pathParameter.ReplaceAllString(path, "${1}***")
	if !found {
		return path
	}
	arguments := strings.Split(query, "&")
	for i, argument := range arguments {
		if name, _, found := strings.Cut(argument, "="); found {
			arguments[i] = name + "=***"
		}
	}
	return path + "?" + strings.Join(arguments, "&")
}

// requestLog keeps the last requests.
type requestLog struct {
	mu    sync.Mutex
	count uint64
	list  []status.TracedRequest
}

func (l *requestLog) add(request status.TracedRequest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.count++
	request.ID = l.count
	l.list = prepend(l.list, request, maxRequests)
}

func (l *requestLog) newestFirst() []status.TracedRequest {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]status.TracedRequest{}, l.list...)
}
