// Package accesslog is nginx's log modules: log_format and access_log. It owns
// the formats, and the batching of lines on their way to a file. Files are
// opened and reopened by the configuration, not here. Only http.go and stream.go know a protocol.
package accesslog

import (
	"io"
	"os"
	"strings"
	"sync"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/wholelines"
)

type settings struct {
	logs []*log
	off  bool
}

// state is what one configuration's logs share.
type state struct {
	formats map[formatName]*format
	batches map[*errlog.File]*batch
	usual   *log
}

// formatName names a format. Each protocol has its own, as it has its own variables.
type formatName struct {
	protocol conf.Context
	name     string
}

// log is one access_log directive.
type log struct {
	format    *format
	condition *config.Template
	// Either sink is set, or path, which has variables.
	sink io.Writer
	path *config.Template
}

var (
	key    = config.NewSettings[settings](nil)
	shared = config.NewState[state]()
	lines  = sync.Pool{New: func() any { return new([]byte) }}
)

func stateOf(l *config.Loader) *state {
	s := shared.Of(l.Config)
	if s.formats == nil {
		s.formats = map[formatName]*format{combinedName: {}}
		s.batches = map[*errlog.File]*batch{}
	}
	return s
}

// formatNamed returns a format, or nil. The built-in one is compiled only if it is
// used, since a variable that the configuration refers to keeps its first value.
func formatNamed(l *config.Loader, name string) *format {
	id := formatName{l.Scope.Protocol, name}
	f := stateOf(l).formats[id]
	if id == combinedName && f.parts == nil {
		text, _ := l.Template(combined) // a constant that compiles
		f.parts = text.Parts
	}
	return f
}

func setAccessLog(l *config.Loader, n *conf.Node) error {
	c, target := key.Of(l.Scope), n.Args[0]
	if l.First(n) {
		*c = settings{}
	}
	if target == "off" {
		c.off = true
		if len(n.Args) > 1 {
			return n.BadParameter(n.Args[1])
		}
		return nil
	}
	name := "combined"
	if len(n.Args) > 1 {
		name = n.Args[1]
	}
	one := &log{format: formatNamed(l, name)}
	if one.format == nil {
		return n.Errorf(`unknown log format "%s"`, name)
	}
	var buffer buffering
	for _, arg := range n.Args[min(2, len(n.Args)):] {
		var err error
		if condition, ok := strings.CutPrefix(arg, "if="); ok {
			one.condition, err = l.Template(condition)
		} else {
			err = buffer.parse(n, arg)
		}
		if err != nil {
			return err
		}
	}
	c.logs = append(c.logs, one)
	return one.open(l, n, buffer)
}

func (one *log) open(l *config.Loader, n *conf.Node, buffer buffering) (err error) {
	target := n.Args[0]
	parameters, toSyslog := strings.CutPrefix(target, "syslog:")
	switch variable := strings.Contains(target, "$"); {
	case buffer.flush > 0 && buffer.size == 0:
		return n.Errorf(`no buffer is defined for access_log "%s"`, target)
	case toSyslog && buffer.size > 0:
		return n.Errorf("logs to syslog cannot be buffered")
	case toSyslog:
		syslog, err := errlog.ParseSyslog(parameters)
		if err != nil {
			return err
		}
		one.sink = syslog
		l.Config.AddHooks(config.Hooks{Close: func() { _ = syslog.Close() }})
	case variable && buffer.size > 0:
		return n.Errorf("buffered logs cannot have variables in name")
	case variable:
		one.path, err = l.Template(target)
	default:
		one.sink, err = openBatch(l, target, buffer)
	}
	return err
}

// opener opens a log whose path has variables. With neither a file nor an error, the line is skipped.
type opener func(s config.Session, path string) (*os.File, error)

func (one *log) record(s config.Session, open opener) {
	if one.condition != nil && !config.AnyTrue(s, one.condition) {
		return
	}
	const keptLine = 16 << 10
	line, _ := lines.Get().(*[]byte)
	*line = one.format.appendLine((*line)[:0], s)
	if one.path != nil {
		appendToFile(s, s.Block().Config.Path(one.path.Eval(s)), *line, open)
	} else if _, err := one.sink.Write(*line); err != nil {
		s.Logf(errlog.Warn, "send() to syslog failed %s", errlog.Errno(err))
	}
	if cap(*line) <= keptLine {
		lines.Put(line)
	}
}

// appendToFile opens the file for each line, as the serving user, as nginx does.
func appendToFile(s config.Session, path string, line []byte, open opener) {
	file, err := open(s, path)
	if err != nil {
		s.Logf(errlog.Crit, `open() "%s" failed %s`, path, errlog.Errno(err))
	}
	if file == nil {
		return
	}
	if _, err := wholelines.New(file).Write(line); err != nil {
		s.Logf(errlog.Alert, `write() to "%s" failed %s`, path, errlog.Errno(err))
	}
	_ = file.Close() // the write has been checked
}
