package dev

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"gateway/internal/sys/errlog"
	"gateway/internal/sys/version"
)

// logHead is the time, level, process and connection that start a line of the error log.
var logHead = regexp.MustCompile(`^[^\[]*\[\w*\] \d+#\d+: (?:\*\d+ )?`)

// logSink is every error log of the configuration.
type logSink struct{ *Session }

// WriteLog implements errlog.Sink.
func (s logSink) WriteLog(level errlog.Level, line []byte) {
	message := strings.TrimSuffix(string(line[len(logHead.Find(line)):]), "\n")
	if level == errlog.Warn && s.warnings.repeats(message, s.latest.Load()) {
		return
	}
	if message != "gateway "+version.String()+" started" { // Announce says so.
		s.log(level, message)
	}
}

// warningFilter shows once what every worker warns of.
type warningFilter struct {
	mu    sync.Mutex
	load  *sources
	shown map[string]time.Time
}

// repeats is true of a worker's start and of a library's global variable for the
// rest of a load, and of a timer while the other workers run it too.
func (f *warningFilter) repeats(message string, load *sources) bool {
	const together, maxShown = 250 * time.Millisecond, 1000
	text, phase, _ := strings.Cut(requestContext.ReplaceAllString(message, ""), ", context: ")
	once := strings.HasPrefix(phase, "init_worker") || strings.Contains(text, "_G write guard")
	if !once && phase != "ngx.timer" {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.load != load || f.shown == nil || len(f.shown) > maxShown {
		f.load, f.shown = load, map[string]time.Time{}
	}
	if at, seen := f.shown[text]; seen && (once || time.Since(at) < together) {
		return true
	}
	f.shown[text] = time.Now()
	return false
}

// console takes what goes wrong before there is an error log.
type console struct{ *Session }

func (c console) Write(line []byte) (int, error) {
	name, message, _ := strings.Cut(strings.TrimPrefix(string(line), "nginx: ["), "] ")
	message = strings.TrimSuffix(message, "\n")
	c.terminal.mu.Lock()
	logged := c.terminal.last == message
	c.terminal.mu.Unlock()
	if level, _ := errlog.ParseLevel(name); !logged {
		c.log(level, message)
	}
	return len(line), nil
}

// log shows the source with a refused configuration and with an uncaught Lua error.
func (s *Session) log(level errlog.Level, message string) {
	var source *excerpt
	switch serving := s.serving.Load(); {
	case level == errlog.Emerg:
		source = s.latest.Load().locate(message)
		if source == nil {
			source = locateInConfig(message)
		}
	case !strings.Contains(message, "\nstack traceback:") && !strings.HasPrefix(message, "failed to load ") && !strings.HasPrefix(message, "init_"):
	case serving == nil || strings.HasPrefix(message, "init_"):
		source = s.latest.Load().locate(message)
	default:
		source = serving.locate(message)
	}
	s.terminal.log(level, message, source)
}
