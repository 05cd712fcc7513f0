// Package echo is OpenResty's echo module: content made of text, pauses and
// subrequests. It owns the order in which their output is sent.
package echo

import (
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
)

type settings struct {
	content, before, after []command
	status                 int
}

// command is one directive, with its leading options taken out.
type command struct {
	name      string
	run       func(j *job, c *command) httpcore.Result
	args      []*config.Template
	noNewline bool
}

var key = config.NewSettings[settings](nil)

const contexts = conf.Location | conf.LocationIf

// Module returns the module.
func Module() *config.Module {
	none, one, some := conf.Takes(0), conf.Takes(1), conf.AtLeast(0)
	return &config.Module{
		Name: "echo", Protocol: conf.HTTP,
		Directives: []config.Directive{
			contentRow("echo", some, (*job).echo),
			contentRow("echo_duplicate", conf.AtLeast(2), (*job).duplicate),
			contentRow("echo_flush", none, (*job).flush),
			contentRow("echo_sleep", one, (*job).sleep),
			config.Noted(contentRow("echo_blocking_sleep", one, (*job).sleep), conf.Partial, "other requests go on"),
			contentRow("echo_reset_timer", none, (*job).resetTimer),
			contentRow("echo_read_request_body", none, (*job).readBody),
			contentRow("echo_request_body", none, (*job).echoBody),
			contentRow("echo_location", conf.Between(1, 2), (*job).location),
			contentRow("echo_location_async", conf.Between(1, 2), (*job).location),
			contentRow("echo_subrequest", conf.AtLeast(2), (*job).subrequest),
			contentRow("echo_subrequest_async", conf.AtLeast(2), (*job).subrequest),
			contentRow("echo_foreach_split", conf.AtLeast(2), (*job).foreach),
			contentRow("echo_end", none, (*job).end),
			contentRow("echo_exec", conf.Between(1, 2), (*job).exec),
			{Name: "echo_before_body", In: contexts, Args: some, Repeat: true, Set: setAround},
			{Name: "echo_after_body", In: contexts, Args: some, Repeat: true, Set: setAround},
			key.Number("echo_status", contexts, "200", func(c *settings) *int { return &c.status }),
			config.Refused("echo_abort_parent", contexts, "OpenResty's own module does not run it either"),
		},
		Variables: variables(),
		Attach: func(_ *config.Loader, s *config.Scope) error {
			if c := key.Of(s); c.before != nil || c.after != nil {
				httpcore.ScopeOf(s).AddFilter(httpcore.FilterEcho, c.surround)
			}
			return nil
		},
	}
}

func contentRow(name string, args conf.Arity, run func(*job, *command) httpcore.Result) config.Directive {
	return config.Directive{Name: name, In: contexts, Args: args, Repeat: true, Set: func(l *config.Loader, n *conf.Node) error {
		c := key.Of(l.Scope)
		if owner := &loading.Of(l.Config).owner; *owner != l.Scope {
			*owner, c.content = l.Scope, nil
		}
		cmd, err := parseCommand(l, n)
		if err == nil && len(cmd.args) < args.Min {
			return n.Fails(`has too few arguments: put "--" before one that starts with "-"`)
		}
		cmd.run = run
		c.content = append(c.content, cmd)
		httpcore.ScopeOf(l.Scope).Content = serveContent
		return err
	}}
}

func serveContent(r *httpcore.Request) httpcore.Result {
	if c := key.Of(r.Block()); c.content != nil {
		return c.serve(r)
	}
	return httpcore.Next
}

// loading remembers the block whose commands are being read: the first of
// them, whatever its name, drops those that were inherited.
var loading = config.NewState[struct{ owner *config.Scope }]()

func parseCommand(l *config.Loader, n *conf.Node) (command, error) {
	cmd, args := command{name: n.Name}, n.Args
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && !strings.Contains(args[0], "$") {
		option := args[0]
		args = args[1:]
		if option[1] == '-' {
			break
		}
		cmd.noNewline = cmd.noNewline || option == "-n"
	}
	for _, arg := range args {
		text, err := l.Template(arg)
		if err != nil {
			return cmd, err
		}
		cmd.args = append(cmd.args, text)
	}
	return cmd, nil
}

// appendLine appends the arguments as the shell's echo prints them.
func (c *command) appendLine(line []byte, r *httpcore.Request) []byte {
	for i, arg := range c.args {
		if i > 0 {
			line = append(line, ' ')
		}
		line = arg.Append(line, r)
	}
	if c.noNewline {
		return line
	}
	return append(line, '\n')
}
