// Package headersmore is OpenResty's headers-more module. It sets and clears
// the headers of requests and responses, built-in ones included. It never
// touches a body.
package headersmore

import (
	"slices"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/sys/errlog"
)

// A block's commands run after those that it inherits.
type settings struct{ input, output []*command }

type command struct {
	edits    []edit
	types    []string
	statuses []int
	// add is -a, and existing is -r: only a header that is present is replaced.
	add, existing bool
}

// edit sets a header, or with an empty value clears it.
type edit struct {
	name     string
	wildcard bool // name is a prefix
	value    *config.Template
}

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	row := func(name, options string) config.Directive {
		return config.Directive{
			Name: name, In: conf.AnyHTTP | conf.LocationIf, Args: conf.AtLeast(1), Repeat: true,
			Set: func(l *config.Loader, n *conf.Node) error { return setCommand(l, n, options) },
		}
	}
	return &config.Module{
		Name: "headers_more", Protocol: conf.HTTP,
		Directives: []config.Directive{
			row("more_set_headers", "tsa"), row("more_clear_headers", "ts"),
			row("more_set_input_headers", "tr"), row("more_clear_input_headers", "tr"),
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			c := key.Of(s)
			if c.input != nil {
				httpcore.ScopeOf(s).Handle(httpcore.Rewrite, c.editRequest)
			}
			if c.output != nil {
				httpcore.ScopeOf(s).AddFilter(httpcore.FilterHeadersMore, c.editResponse)
			}
			return nil
		},
	}
}

func setCommand(l *config.Loader, n *conf.Node, options string) (err error) {
	cmd := new(command)
	for args := n.Args; len(args) > 0 && err == nil; args = args[1:] {
		switch arg := args[0]; {
		case arg == "":
		case arg[0] != '-':
			err = cmd.parseEdit(l, n, arg)
		case len(arg) != 2 || !strings.Contains(options, arg[1:]):
			err = n.Errorf(`%s: invalid option name: "%s"`, n.Name, arg)
		case arg == "-a":
			cmd.add = true
		case arg == "-r":
			cmd.existing = true
		case len(args) == 1:
			err = n.Errorf("%s: option %s takes an argument.", n.Name, arg)
		default:
			args = args[1:]
			err = cmd.parseCondition(n, arg, args[0])
		}
	}
	list := &key.Of(l.Scope).output
	if strings.Contains(n.Name, "_input_") {
		list = &key.Of(l.Scope).input
	}
	*list = append(slices.Clip(*list), cmd)
	return err
}

func (cmd *command) parseCondition(n *conf.Node, option, list string) error {
	if option == "-t" {
		cmd.types = append(cmd.types, strings.Fields(strings.ReplaceAll(list, ";", " "))...)
		return nil
	}
	for word := range strings.FieldsSeq(list) {
		status, ok := conf.ParseNumber(word)
		if !ok {
			return n.Errorf(`%s: invalid digit found in the status code list "%s"`, n.Name, list)
		}
		cmd.statuses = append(cmd.statuses, int(status))
	}
	return nil
}

func (cmd *command) parseEdit(l *config.Loader, n *conf.Node, arg string) (err error) {
	const separators = ": \t\r\n"
	name, value := strings.TrimLeft(arg, separators[1:]), ""
	if end := strings.IndexAny(name, separators); end >= 0 {
		name, value = name[:end], strings.TrimLeft(name[end:], separators)
	}
	if strings.HasPrefix(n.Name, "more_clear_") {
		value = ""
	}
	var e edit
	e.name, e.wildcard = strings.CutSuffix(name, "*")
	switch {
	case name == "":
		return n.Errorf("%s: no key found in the header argument: %s", n.Name, arg)
	case e.name == "":
		return n.Errorf("%s: wildcard key too short: %s", n.Name, arg)
	}
	e.value, err = l.Template(value)
	cmd.edits = append(cmd.edits, e)
	return err
}

// targets lists the headers that the edit applies to.
func (e *edit) targets(headers httphead.Fields, names []string) []string {
	if !e.wildcard {
		return append(names, e.name)
	}
	for _, field := range headers {
		if httphead.HasPrefixFold(field.Name, e.name) {
			names = append(names, field.Name)
		}
	}
	return names
}

// apply makes the edits through set, and reports whether every value suited its header.
func (cmd *command) apply(r *httpcore.Request, headers *httphead.Fields,
	set func(r *httpcore.Request, name, value string, replace bool) error,
) bool {
	var room [4]string
	for i := range cmd.edits {
		e := &cmd.edits[i]
		value := e.value.Eval(r)
		for _, name := range e.targets(*headers, room[:0]) {
			if cmd.existing && !headers.Has(name) {
				continue
			}
			if err := set(r, name, value, !cmd.add); err != nil {
				r.Logf(errlog.Error, `%v "%s"`, err, name)
				return false
			}
		}
	}
	return true
}

func (c *settings) editRequest(r *httpcore.Request) httpcore.Result {
	for _, cmd := range c.input {
		if cmd.types != nil && !slices.Contains(cmd.types, r.Headers.Get("Content-Type")) {
			continue
		}
		if !cmd.apply(r, &r.Headers, (*httpcore.Request).SetRequestHeader) {
			return httpcore.Status(500)
		}
	}
	return httpcore.Next
}

func (c *settings) editResponse(r *httpcore.Request) httpcore.Result {
	for _, cmd := range c.output {
		if cmd.types != nil && !slices.Contains(cmd.types, r.Out.LastMediaType()) ||
			cmd.statuses != nil && !slices.Contains(cmd.statuses, r.Out.Status) {
			continue
		}
		if !cmd.apply(r, &r.Out.Headers, setResponseHeader) {
			return httpcore.Abort
		}
	}
	return httpcore.Next
}

func setResponseHeader(r *httpcore.Request, name, value string, replace bool) error {
	switch {
	case httphead.EqualFold(name, "Content-Type"):
		r.Out.SetTypeAndCharset(httphead.EscapeValue(value))
		return nil
	case httphead.EqualFold(name, "Location") && value != "":
		r.Out.Headers.Del(name)
		r.Out.SetLocation(httphead.EscapeValue(value)) // a path is made absolute, unlike a script's
		return nil
	case httphead.EqualFold(name, "Accept-Ranges") && value == "":
		r.Out.AllowRanges = false
	}
	return r.SetResponseHeader(name, value, replace)
}
