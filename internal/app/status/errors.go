package status

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"gateway/internal/sys/errlog"
)

const (
	maxErrors = 30
	// maxErrorLength cuts a message, in bytes.
	maxErrorLength = 400
)

// LoggedError is a message of the error log, with the repeats of it.
type LoggedError struct {
	Time    time.Time `json:"time"`
	Level   string    `json:"level"`
	Message string    `json:"message"`
	Count   int       `json:"count"`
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
	if bytes.HasPrefix(text, []byte("*")) {
		_, text, _ = bytes.Cut(text, []byte(" "))
	}
	text, _, _ = bytes.Cut(text, []byte("\n"))
	text, _, _ = bytes.Cut(text, []byte(", client: "))
	text = text[:min(len(text), maxErrorLength)]

	e.mu.Lock()
	defer e.mu.Unlock()
	entry := LoggedError{Message: string(text)}
	if i := slices.IndexFunc(e.list, func(old LoggedError) bool { return old.Message == entry.Message }); i >= 0 {
		entry = e.list[i]
		e.list = slices.Delete(e.list, i, i+1)
	} else if len(e.list) == maxErrors {
		e.list = slices.Delete(e.list, 0, 1)
	}
	entry.Time, entry.Level = time.Now(), level.String()
	entry.Count++
	e.list = append(e.list, entry)
}

// newestFirst masks the messages here, so that logging does not pay for it.
func (e *recentErrors) newestFirst() []LoggedError {
	e.mu.Lock()
	list := append([]LoggedError{}, e.list...)
	e.mu.Unlock()
	slices.Reverse(list)
	for i := range list {
		list[i].Message = Mask(list[i].Message)
	}
	return list
}

var secrets = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		regexp.MustCompile(`(://)[^/\s]*(@)`),
		regexp.MustCompile(`([?&][^\s?&="]+=)[^\s&"]+()`),
		regexp.MustCompile(`(?i)(\b(?:bearer|basic) )[\w.~+/=-]{8,}()`),
		regexp.MustCompile(`(?i)((?:password|passwd|pwd|secret|token|api[_-]?key|cookie|authorization)["']?\s?[=:]\s*)(?:"[^"]*"?|'[^']*'?|[^\s,;&]+)()`),
	}
})

// Mask hides what looks like a credential: a URL's user and query values, and
// whatever follows a word such as "password=".
func Mask(text string) string {
	for _, secret := range secrets() {
		text = secret.ReplaceAllString(text, "${1}***${2}")
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
