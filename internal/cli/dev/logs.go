package dev

import (
	"regexp"
	"strings"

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
	if message != "gateway "+version.String()+" started" { // Announce says so.
		s.log(level, message)
	}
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
