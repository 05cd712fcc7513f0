package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
)

// Loader applies directives to a configuration. All of a block's own directives
// are applied, in order, before any of those in its nested blocks.
type Loader struct {
	Config *Config
	// Previous is the configuration being replaced, or nil. Take from it what
	// outlives a reload, and keep no reference to it.
	Previous *Config
	// Scope is the block whose directive is being applied.
	Scope *Scope

	rows    map[string][]*Directive
	node    *nginxconf.Node
	seen    map[string]int
	nested  []nestedBlock
	scopes  []*Scope
	noticed map[string]bool
	// tables has each protocol's variables, and variables those in force.
	tables    map[nginxconf.Context]*variableTable
	variables *variableTable
	// references are resolved after the load, since a variable may be used before it is defined.
	references []reference
	failures   []error
	failed     map[string]bool
}

type nestedBlock struct {
	scope *Scope
	nodes []*nginxconf.Node
	begin func(*Scope)
}

// Load builds a configuration from the modules. It goes on past a
// mistake, and its error joins every one that it found.
func Load(tree []*nginxconf.Node, modules []*Module, options Options, previous *Config) (*Config, error) {
	if options.Stats == nil {
		options.Stats = new(Stats)
	}
	c := &Config{Options: options, state: make([]atomic.Value, stateKeys.Load()), files: map[string]*errlog.File{}}
	l := &Loader{
		Config: c, Previous: previous, rows: map[string][]*Directive{}, tables: map[nginxconf.Context]*variableTable{},
		noticed: map[string]bool{}, failed: map[string]bool{},
	}
	c.Main, c.blocks = l.newScope(nginxconf.Main, nginxconf.Pos{}), map[nginxconf.Context]*Scope{}
	l.Scope = c.Main
	c.seedNames(previous)
	for _, step := range []func(){
		func() { l.register(modules) },
		func() { l.applyBlock(c.Main, tree) },
		func() { l.attach(modules) },
		func() { l.finish(modules) },
		l.resolveVariables,
	} {
		step()
		if len(l.failures) > 0 {
			c.Close()
			// Variables that do not exist are part of what -t must list.
			l.resolveVariables()
			return nil, l.failure(tree)
		}
	}
	return c, nil
}

func (l *Loader) register(modules []*Module) {
	for _, module := range modules {
		if module.Protocol == 0 && (module.Attach != nil || module.Variables != nil) {
			l.fail(fmt.Errorf(`the module "%s" names no protocol`, module.Name))
		}
		l.variables = l.table(module.Protocol)
		if module.Variables != nil {
			for _, v := range module.Variables.All() {
				l.variables.add(v)
			}
		}
		for i := range module.Directives {
			row := &module.Directives[i]
			l.rows[row.Name] = append(l.rows[row.Name], row)
			if row.Default != "" && row.Set != nil {
				l.node = &nginxconf.Node{Name: row.Name, Args: strings.Fields(row.Default)}
				l.fail(row.Set(l, l.node))
			}
		}
	}
}

// fail records err, at the directive in hand if it has no place of its own.
func (l *Loader) fail(err error) {
	var placed *nginxconf.Error
	if err != nil && l.node != nil && !errors.As(err, &placed) {
		err = &nginxconf.Error{Pos: l.node.Pos, Message: err.Error()}
	}
	if err != nil && len(l.failures) < maxFailures && !l.failed[err.Error()] {
		l.failed[err.Error()] = true
		l.failures = append(l.failures, err)
	}
}

func (l *Loader) applyBlock(s *Scope, nodes []*nginxconf.Node) {
	l.Scope, l.variables, l.seen, l.nested = s, s.variables, map[string]int{}, nil
	for _, n := range nodes {
		l.node = n
		if len(l.failures) < maxFailures {
			l.fail(l.explain(n, l.apply(n)))
		}
	}
	l.node = nil
	nested := l.nested
	// As in nginx, a main context that logs only to syslog keeps the default file too.
	if s.Parent == nil && !slices.ContainsFunc(nodes, namesErrorFile) {
		l.fail(l.addErrorLog(cmp.Or(l.Config.ErrorLog, "logs/error.log"), errlog.Error, ""))
	}
	for _, block := range nested {
		block.scope.Log = s.Log
		if block.begin != nil {
			block.begin(block.scope)
		}
		if block.scope.Kind&(nginxconf.Upstream|nginxconf.StreamUpstream) == 0 {
			l.scopes = append(l.scopes, block.scope)
		}
		l.applyBlock(block.scope, block.nodes)
	}
}

func (l *Loader) apply(n *nginxconf.Node) error {
	rows := l.rowsNamed(n.Name)
	if len(rows) == 0 {
		return n.Errorf(`unknown directive "%s"`, n.Name)
	}
	i := slices.IndexFunc(rows, func(row *Directive) bool { return row.In&l.Scope.Kind != 0 })
	if i < 0 {
		return n.Fails("is not allowed here")
	}
	row := rows[i]
	l.seen[n.Name]++
	switch {
	case row.Support == nginxconf.Refused:
		return n.Fails("is not supported: " + row.Note)
	case n.HasBlock && !row.Block:
		return n.Errorf(`directive "%s" is not terminated by ";"`, n.Name)
	case !n.HasBlock && row.Block:
		return n.Errorf(`directive "%s" has no opening "{"`, n.Name)
	case len(n.Args) < row.Args.Min || len(n.Args) > row.Args.Max:
		return n.Errorf(`invalid number of arguments in "%s" directive`, n.Name)
	case !row.Repeat && row.Set != nil && l.seen[n.Name] > 1:
		return n.Fails("is duplicate")
	case row.Support == nginxconf.Unhonoured && !l.noticed[n.Name]:
		l.noticed[n.Name] = true
		l.Logf(errlog.Notice, n.Pos, `"%s" directive has no effect: %s`, n.Name, row.Note)
	}
	if row.Set == nil {
		return nil
	}
	return row.Set(l, n)
}

func (l *Loader) attach(modules []*Module) {
	for _, s := range l.scopes {
		l.Scope, l.variables, l.node = s, s.variables, &nginxconf.Node{Pos: s.Pos}
		for rank, module := range modules {
			if module.Attach != nil && module.Protocol == s.Protocol {
				s.Rank = rank
				l.fail(module.Attach(l, s))
			}
		}
	}
	l.node = nil
}

func (l *Loader) finish(modules []*Module) {
	l.Scope = l.Config.Main
	for _, module := range modules {
		if module.Finish != nil {
			l.variables = l.table(module.Protocol)
			l.fail(module.Finish(l))
		}
	}
}

// Enter makes the scope of a block directive. The block's directives are applied
// after the rest of the current block's, so its settings must not be touched
// before begin, which may be nil, is called. Attach and Finish come later still.
func (l *Loader) Enter(n *nginxconf.Node, kind nginxconf.Context, begin func(*Scope)) *Scope {
	s := l.newScope(kind, n.Pos)
	if l.Scope == l.Config.Main {
		l.Config.blocks[kind] = s
	}
	l.nested = append(l.nested, nestedBlock{s, n.Block, begin})
	return s
}

// First reports whether n is the first directive of its name in this block. A
// list's setter then drops what it inherited, as nginx's lists do.
func (l *Loader) First(n *nginxconf.Node) bool { return l.seen[n.Name] <= 1 }

// Seen reports whether this block has had a directive of that name, the one in hand included.
func (l *Loader) Seen(name string) bool { return l.seen[name] > 0 }

// Logf writes a warning or notice about a place in the configuration.
func (l *Loader) Logf(level errlog.Level, pos nginxconf.Pos, format string, args ...any) {
	l.Config.Log.Logf(level, "%s in %s", fmt.Sprintf(format, args...), pos)
}

func namesErrorFile(n *nginxconf.Node) bool {
	return n.Name == "error_log" && len(n.Args) > 0 && !strings.HasPrefix(n.Args[0], "syslog:")
}

// addErrorLog takes a format of "text" or "json", or "" to leave it to the environment.
func (l *Loader) addErrorLog(target string, level errlog.Level, format string) error {
	json, err := errlog.JSONByDefault()
	if err != nil {
		return err
	}
	if format != "" {
		json = format == "json"
	}
	sink, err := l.Config.LogSink(target)
	if err != nil {
		return err
	}
	switch sink.(type) {
	case *errlog.File, *errlog.Syslog:
	default:
		json = false // The sink of Options.Sink, such as a terminal, reads the text.
	}
	if l.Scope.Log == nil && l.Config.Errors != nil {
		l.Scope.Log = errlog.New(errlog.Target{Sink: l.Config.Errors, Level: min(level, errlog.Error)})
	}
	l.Scope.Log = l.Scope.Log.With(errlog.Target{Sink: sink, Level: level, JSON: json})
	return nil
}

// ErrorLog is the row of error_log, for a protocol's core to list with its contexts.
func ErrorLog(in nginxconf.Context) Directive {
	return Directive{Name: "error_log", In: in, Args: nginxconf.AtLeast(1), Repeat: true, Set: setErrorLog}
}

func setErrorLog(l *Loader, n *nginxconf.Node) error {
	level, format := errlog.Error, ""
	for _, name := range n.Args[1:] {
		if name == "text" || name == "json" {
			format = name
			continue
		}
		var ok bool
		if strings.HasPrefix(name, "debug_") {
			name = "debug"
		}
		level, ok = errlog.ParseLevel(name)
		if !ok {
			return n.Errorf(`invalid log level "%s"`, name)
		}
	}
	if l.First(n) {
		l.Scope.Log = nil
	}
	return l.addErrorLog(n.Args[0], level, format)
}
