package dev

import (
	"bufio"
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"gateway/internal/app/status"
	"gateway/internal/http/httpcore"
)

// Bounds on what is kept for the page.
const (
	maxRequests = 50
	maxSteps    = 60
	maxCommands = 4 // named of one pipeline
	maxText     = 200
)

// trace implements httpcore.Trace.
type trace struct {
	session *Session
	sources *sources

	mu         sync.Mutex
	steps      []step
	redisCalls int
	// failure is the last uncaught Lua error, and phase where it was raised.
	failure, phase string
}

type step struct {
	kind, name, failure string
	start               time.Time
	took                time.Duration
}

// add needs the lock. A body filter runs once for each chunk, and is shown once.
func (t *trace) add(s step) {
	s.took, s.failure = time.Since(s.start), status.Mask(shorten(s.failure, maxText))
	if last := len(t.steps) - 1; last >= 0 && s.name == "body_filter_by_lua" && t.steps[last].name == s.name {
		t.steps[last].took += s.took
		t.steps[last].failure = s.failure
	} else if len(t.steps) < maxSteps {
		t.steps = append(t.steps, s)
	}
}

func stepName(r *httpcore.Request, name string) string {
	if r.IsSubrequest() {
		return name + " in subrequest " + shorten(r.URI, maxText)
	}
	return name
}

func (t *trace) Handler(r *httpcore.Request, phase string, start time.Time, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := step{kind: "lua", name: stepName(r, phase+"_by_lua"), start: start}
	if failure != nil {
		s.failure, _, _ = strings.Cut(t.session.terminal.relative(failure.Error()), "\n")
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
		t.add(step{kind: "content", name: stepName(r, name), start: start})
	}
}

func upstreamOf(r *httpcore.Request) (peers string) {
	if v, ok := r.Scope.Var("upstream_addr"); ok {
		peers, _ = v.Get(r)
	}
	return peers
}

func (t *trace) Redis(sent []byte, start time.Time, failure string) {
	commands := describeCommands(sent)
	if len(commands) == 0 {
		return
	}
	name := strings.Join(commands[:min(len(commands), maxCommands)], "; ")
	if len(commands) > maxCommands {
		name += "; " + plural(len(commands)-maxCommands, "other")
	}
	// Redis quotes the arguments of a command that it does not know.
	failure, _, _ = strings.Cut(failure, ", with args")
	t.mu.Lock()
	defer t.mu.Unlock()
	if !strings.HasPrefix(name, "connect ") {
		t.redisCalls++
	}
	t.add(step{kind: "redis", name: name, start: start, failure: failure})
}

// keyless are the commands whose first argument is a secret or a value.
var keyless = []string{"AUTH", "HELLO", "ECHO", "PING", "EVAL", "EVAL_RO"}

// describeCommands gives each command's name and key, and never a value.
func describeCommands(sent []byte) (commands []string) {
	for in := bufio.NewReader(bytes.NewReader(sent)); ; {
		if first, _ := in.Peek(1); string(first) != "*" {
			return commands
		}
		words, err := readCommand(in)
		if err != nil || len(words) == 0 {
			return commands
		}
		text := strings.ToUpper(words[0])
		if text == "CONNECT" {
			text = "connect"
		}
		if len(words) > 1 && !slices.Contains(keyless, text) {
			text += " " + words[1]
		}
		commands = append(commands, printable(shorten(text, maxText)))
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
		Start: r.Start, Method: shorten(method, maxText), Host: shorten(r.Host, maxText), Target: maskQuery(shorten(r.RequestURI, maxText)),
		Status: r.FinalStatus(), Duration: took.Seconds(), Steps: []status.Step{},
	}
	var notes []string
	if peers := upstreamOf(r); peers != "" {
		notes = append(notes, "→ "+peers)
	}
	t.mu.Lock()
	for _, s := range t.steps {
		request.Steps = append(request.Steps, status.Step{
			Kind: s.kind, Name: s.name, Failure: s.failure, Offset: s.start.Sub(r.Start).Seconds(), Duration: s.took.Seconds(),
		})
	}
	if t.redisCalls > 0 {
		notes = append(notes, plural(t.redisCalls, "Redis call"))
	}
	if t.failure != "" {
		notes = append(notes, "error in "+t.phase) // The status may have been sent before it.
	}
	t.mu.Unlock()
	slices.SortStableFunc(request.Steps, func(a, b status.Step) int { return cmp.Compare(a.Offset, b.Offset) })
	if r.Host != "" && r.Host != "localhost" && r.Host != r.Conn.Local.Addr().String() {
		notes = append(notes, "host "+request.Host)
	}
	s.requests.add(request)
	s.terminal.request(request.Status, request.Method+" "+shorten(r.RequestURI, maxText), took, notes)
}

// maskQuery keeps the names of a target's arguments, since a value may be a token.
func maskQuery(target string) string {
	path, query, found := strings.Cut(target, "?")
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
