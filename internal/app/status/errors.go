package status

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"time"

	"gateway/internal/sys/errlog"
)

const maxErrors = 30

// LoggedError is a message of the error log, with the repeats of it.
type LoggedError struct {
	Time    time.Time `json:"time"`
	Level   string    `json:"level"`
	Message string    `json:"message"`
	Count   int       `json:"count"`

	origin origin
}

// origin tells the errors that get a banner from the rest.
type origin int

const (
	elsewhere origin = iota
	inLoad
	inWorkerStart
)

func originOf(level errlog.Level, text []byte, aboutRequest bool) origin {
	switch {
	case level <= errlog.Error && (bytes.HasPrefix(text, []byte("init_worker_by_lua")) || bytes.HasSuffix(text, []byte(", context: init_worker_by_lua*\n"))):
		return inWorkerStart
	case !aboutRequest && (level == errlog.Emerg || bytes.HasPrefix(text, []byte("init_by_lua"))):
		return inLoad
	}
	return elsewhere
}

// identity is the same for a message and its repeats. The watchdog's differ in their line and time.
func identity(message string) string {
	if strings.HasPrefix(message, "lua handler has not returned: ") {
		message, _, _ = strings.Cut(message, ", at: ")
	}
	return message
}

// Headline returns a message's first line, and the second too if the first only leads up to it, as require's does.
func Headline(message string) string {
	first, rest, _ := strings.Cut(message, "\n")
	if strings.HasSuffix(first, ":") && strings.HasPrefix(rest, "\t") {
		second, _, _ := strings.Cut(rest[1:], "\n")
		return first + " " + second
	}
	return first
}

// recentErrors keeps the latest distinct messages, oldest first.
type recentErrors struct {
	mu   sync.Mutex
	list []LoggedError
}

// Errors returns the sink from which the page learns of errors.
func (m *Monitor) Errors() errlog.Sink { return &m.errors }

// WriteLog implements errlog.Sink. It keeps a message's first line, without the
// request's context, whose URL and referrer may hold a token.
func (e *recentErrors) WriteLog(level errlog.Level, line []byte) {
	_, text, _ := bytes.Cut(line, []byte(": "))
	aboutRequest := bytes.HasPrefix(text, []byte("*"))
	if aboutRequest {
		_, text, _ = bytes.Cut(text, []byte(" "))
	}
	entry := LoggedError{Time: time.Now(), Level: level.String(), Count: 1, origin: originOf(level, text, aboutRequest)}
	text, _, _ = bytes.Cut(text, []byte(", client: "))
	entry.Message = Headline(string(text[:min(len(text), maxMasked)]))
	same := identity(entry.Message)

	e.mu.Lock()
	defer e.mu.Unlock()
	if i := slices.IndexFunc(e.list, func(old LoggedError) bool { return identity(old.Message) == same }); i >= 0 {
		entry.Count += e.list[i].Count
		e.list = slices.Delete(e.list, i, i+1)
	} else if len(e.list) == maxErrors {
		e.list = slices.Delete(e.list, 0, 1)
	}
	e.list = append(e.list, entry)
}

// from returns the first few messages of an origin that were logged since a time.
func (e *recentErrors) from(o origin, since time.Time) (messages []string) {
	const most = 5
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, entry := range e.list {
		if entry.origin == o && !entry.Time.Before(since) && len(messages) < most {
			messages = append(messages, Excerpt(entry.Message))
		}
	}
	return messages
}

// newestFirst masks the messages here, so that logging does not pay for it.
func (e *recentErrors) newestFirst() []LoggedError {
	e.mu.Lock()
	list := append([]LoggedError{}, e.list...)
	e.mu.Unlock()
	slices.Reverse(list)
	for i := range list {
		list[i].Message = Excerpt(list[i].Message)
	}
	return list
}
