// Package errlog writes error logs in nginx's format or in JSON, and keeps log files open
// across rotation. It knows nothing of configuration, HTTP or Lua.
package errlog

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// Level is a severity. The numbers are nginx's, which Lua sees as ngx.ERR and so on.
type Level int8

// The levels, most severe first.
const (
	Stderr Level = iota
	Emerg
	Alert
	Crit
	Error
	Warn
	Notice
	Info
	Debug
)

var levelNames = [...]string{"", "emerg", "alert", "crit", "error", "warn", "notice", "info", "debug"}

func (l Level) String() string { return levelNames[l] }

// ParseLevel returns the level that error_log calls name.
func ParseLevel(name string) (Level, bool) {
	for level := Emerg; level <= Debug; level++ {
		if levelNames[level] == name {
			return level, true
		}
	}
	return 0, false
}

// MaxLine is the longest line written, as in OpenResty; the rest is cut.
const MaxLine = 4096

// Sink receives whole lines, each ending in a newline. It must be safe for
// concurrent use and must not keep line.
type Sink interface {
	WriteLog(level Level, line []byte)
}

// Target is one error_log directive.
type Target struct {
	Sink  Sink
	Level Level
	// JSON has each line written as an object.
	JSON bool
}

// Source is what a line is about: a request, a connection or a timer.
type Source interface {
	// LogNumber is the connection number, printed as "*N"; 0 prints nothing.
	LogNumber() uint64
	// AppendLogContext appends the line's tail, such as ", client: ...".
	AppendLogContext(line []byte) []byte
}

// Witness is a Source that wants to know of the messages that are written about it.
type Witness interface {
	Logged(level Level, message string)
}

// Logger writes to a fixed set of targets. A nil Logger discards everything.
type Logger struct {
	targets []Target
	level   Level
}

// New returns a logger for the targets.
func New(targets ...Target) *Logger {
	l := &Logger{targets: targets}
	for _, target := range targets {
		l.level = max(l.level, target.Level)
	}
	return l
}

// With returns a logger that also writes to target.
func (l *Logger) With(target Target) *Logger {
	if l == nil {
		return New(target)
	}
	return New(append(l.targets[:len(l.targets):len(l.targets)], target)...)
}

// Level is the least severe level that some target takes.
func (l *Logger) Level() Level {
	if l == nil {
		return Stderr
	}
	return l.level
}

// Enabled reports whether a line of that level would be written.
func (l *Logger) Enabled(level Level) bool { return l != nil && level <= l.level }

// Logf writes a line that is about no request.
func (l *Logger) Logf(level Level, format string, args ...any) {
	if l.Enabled(level) {
		l.write(level, level, nil, fmt.Sprintf(format, args...))
	}
}

// Log writes message with the context of source, which may be nil.
func (l *Logger) Log(level Level, source Source, message string) {
	if l.Enabled(level) {
		l.write(level, level, source, message)
	}
}

// LogAs writes a line tagged with level to every target that takes threshold,
// for warnings that must show at the default log level.
func (l *Logger) LogAs(level, threshold Level, source Source, message string) {
	if l.Enabled(threshold) {
		l.write(level, threshold, source, message)
	}
}

var (
	pid   = int64(os.Getpid())
	lines = sync.Pool{New: func() any { return new([MaxLine]byte) }}
)

func (l *Logger) write(level, threshold Level, source Source, message string) {
	written[level].Add(1)
	storage := lines.Get().(*[MaxLine]byte)
	defer lines.Put(storage)
	line := time.Now().AppendFormat(storage[:0], "2006/01/02 15:04:05 [")
	line = append(append(line, level.String()...), "] "...)
	line = append(strconv.AppendInt(line, pid, 10), '#')
	line = append(strconv.AppendInt(line, pid, 10), ": "...)
	if source != nil && source.LogNumber() != 0 {
		line = append(strconv.AppendUint(append(line, '*'), source.LogNumber(), 10), ' ')
	}
	line = append(line, message[:min(len(message), MaxLine-len(line))]...)
	if source != nil && level != Debug {
		line = source.AppendLogContext(line)
	}
	line = append(line[:min(len(line), MaxLine-1)], '\n')
	for _, target := range l.targets {
		switch {
		case threshold > target.Level:
		case target.JSON:
			deliver(target.Sink, level, source, jsonLine(level, source, message))
		default:
			deliver(target.Sink, level, source, line)
		}
	}
	if witness, ok := source.(Witness); ok {
		witness.Logged(level, message)
	}
}

// Errno describes err as nginx does after "failed": "(111: Connection refused)".
// An error with no system number is given in its own words.
func Errno(err error) string {
	var errno syscall.Errno
	if !errors.As(err, &errno) {
		return "(" + err.Error() + ")"
	}
	return "(" + strconv.Itoa(int(errno)) + ": " + Strerror(errno) + ")"
}

// Strerror is C's text for errno, which Go gives with a lower-case first letter.
func Strerror(errno syscall.Errno) string {
	text := []byte(errno.Error())
	if text[0]-'a' < 26 {
		text[0] -= 'a' - 'A'
	}
	return string(text)
}
