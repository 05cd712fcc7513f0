// Package accesslog is ngx_http_log_module: log_format and access_log. It owns
// the formats, and the batching of lines on their way to a file. Files are
// opened and reopened by the configuration, not here.
package accesslog

import (
	"io"
	"strings"
	"sync"
	"syscall"

	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/modules/static"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/wholelines"
)

const (
	defaultPath = "logs/access.log"
	combined    = `$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"`
)

type settings struct {
	logs []*log
	off  bool
}

// state is what one configuration's logs share.
type state struct {
	formats map[string]*format
	batches map[*errlog.File]*batch
	usual   *log
}

// log is one access_log directive.
type log struct {
	format    *format
	condition *httpcore.Template
	// Either sink is set, or path, which has variables.
	sink io.Writer
	path *httpcore.Template
}

var (
	key    = httpcore.NewSettings[settings](nil)
	shared = httpcore.NewState[state]()
	lines  = sync.Pool{New: func() any { return new([]byte) }}
)

// Module returns the module.
func Module() *httpcore.Module {
	return &httpcore.Module{
		Name: "log",
		Directives: []httpcore.Directive{
			{Name: "log_format", In: conf.HTTP, Args: conf.AtLeast(2), Repeat: true, Set: setFormat},
			{
				Name: "access_log", In: conf.AnyHTTP | conf.LocationIf | conf.LimitExcept, Args: conf.AtLeast(1),
				Repeat: true, Set: setAccessLog,
			},
			httpcore.NoEffect("open_log_file_cache", conf.AnyHTTP, conf.Between(1, 4)),
		},
		Attach: attach,
	}
}

func stateOf(l *httpcore.Loader) *state {
	s := shared.Of(l.Config)
	if s.formats == nil {
		s.formats = map[string]*format{"combined": {}}
		s.batches = map[*errlog.File]*batch{}
	}
	return s
}

// formatNamed returns a format, or nil. The built-in one is compiled only if it is
// used, since a variable that the configuration refers to keeps its first value.
func formatNamed(l *httpcore.Loader, name string) *format {
	f := stateOf(l).formats[name]
	if name == "combined" && f.parts == nil {
		text, _ := l.Template(combined) // a constant that compiles
		f.parts = text.Parts
	}
	return f
}

func attach(l *httpcore.Loader, s *httpcore.Scope) error {
	c := key.Of(s)
	if c.off || s.Kind == conf.HTTP {
		return nil
	}
	logs := c.logs
	if logs == nil {
		st := stateOf(l)
		if st.usual == nil {
			sink, err := openBatch(l, defaultPath, buffering{})
			if err != nil {
				return err
			}
			st.usual = &log{format: formatNamed(l, "combined"), sink: sink}
		}
		logs = []*log{st.usual}
	}
	for _, one := range logs {
		s.OnLog(one.record)
	}
	return nil
}

func setAccessLog(l *httpcore.Loader, n *conf.Node) error {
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

func (one *log) open(l *httpcore.Loader, n *conf.Node, buffer buffering) (err error) {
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
		l.Config.AddHooks(httpcore.Hooks{Close: func() { _ = syslog.Close() }})
	case variable && buffer.size > 0:
		return n.Errorf("buffered logs cannot have variables in name")
	case variable:
		one.path, err = l.Template(target)
	default:
		one.sink, err = openBatch(l, target, buffer)
	}
	return err
}

func (one *log) record(r *httpcore.Request) {
	if one.condition != nil && !httpcore.AnyTrue(r, one.condition) {
		return
	}
	const keptLine = 16 << 10
	line, _ := lines.Get().(*[]byte)
	*line = one.format.appendLine((*line)[:0], r)
	if one.path != nil {
		appendToFile(r, r.Scope.Config.Path(one.path.Eval(r)), *line)
	} else if _, err := one.sink.Write(*line); err != nil {
		r.Logf(errlog.Warn, "send() to syslog failed %s", errlog.Errno(err))
	}
	if cap(*line) <= keptLine {
		lines.Put(line)
	}
}

// rootExists is the test by which nginx keeps clients from making a log for every
// name that they send, as with `root /sites/$host` and `access_log logs/$host.log`.
func rootExists(r *httpcore.Request) bool {
	root := r.DocumentRoot()
	info, err := static.Stat(r, root)
	if err == nil && !info.IsDir() {
		err = syscall.ENOTDIR
	}
	if err != nil {
		r.Logf(errlog.Error, `testing "%s" existence failed %s`, httphead.EscapeValue(root), errlog.Errno(err))
	}
	return err == nil
}

// appendToFile opens the file for each line, as the serving user, as nginx does.
func appendToFile(r *httpcore.Request, path string, line []byte) {
	if r.Scope.RootVaries() && !rootExists(r) {
		return
	}
	file, err := static.OpenToAppend(r, path)
	if err != nil {
		r.Logf(errlog.Crit, `open() "%s" failed %s`, path, errlog.Errno(err))
		return
	}
	if _, err := wholelines.New(file).Write(line); err != nil {
		r.Logf(errlog.Alert, `write() to "%s" failed %s`, path, errlog.Errno(err))
	}
	_ = file.Close() // the write has been checked
}
