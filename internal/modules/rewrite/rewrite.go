// Package rewrite is ngx_http_rewrite_module: set, return, rewrite, if and
// break. It owns the script that a server or location runs in its rewrite
// phase, to which other modules may add steps. It does not seek locations.
package rewrite

import (
	"fmt"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/sys/errlog"
)

// Contexts are the blocks in which a step of the script may stand.
const Contexts = conf.Server | conf.ServerIf | conf.Location | conf.LocationIf

// stop is what a step returns to end the script without ending the request.
const stop = httpcore.Allow

type settings struct {
	script                 script
	log, warnUninitialized bool
}

var key = config.NewSettings(func(c *settings, _ *config.Scope) { c.script = nil })

// Module returns the module.
func Module() *config.Module {
	const anywhere = conf.HTTP | Contexts
	return &config.Module{
		Name: "rewrite", Protocol: conf.HTTP,
		Directives: []config.Directive{
			{Name: "set", In: Contexts, Args: conf.Takes(2), Repeat: true, Set: setSet},
			{Name: "return", In: Contexts, Args: conf.Between(1, 2), Repeat: true, Set: setReturn},
			{Name: "rewrite", In: Contexts, Args: conf.Between(2, 3), Repeat: true, Set: setRewrite},
			{Name: "if", In: conf.Server | conf.Location, Args: conf.AtLeast(1), Block: true, Repeat: true, Set: setIf},
			{Name: "break", In: Contexts, Repeat: true, Set: setBreak},
			key.Flag("rewrite_log", anywhere, "off", func(c *settings) *bool { return &c.log }),
			key.Flag("uninitialized_variable_warn", anywhere, "on", func(c *settings) *bool { return &c.warnUninitialized }),
		},
		Attach: attach,
	}
}

func attach(_ *config.Loader, s *config.Scope) error {
	steps := key.Of(s).script
	if len(steps) == 0 || s.Anonymous() {
		return nil
	}
	phase := httpcore.Rewrite
	if s.Kind == conf.Server {
		phase = httpcore.ServerRewrite
	}
	httpcore.ScopeOf(s).Handle(phase, func(r *httpcore.Request) httpcore.Result {
		rewrittenBy.Set(r, nil)
		if result := steps.run(r); result != stop {
			return result
		}
		return httpcore.Next
	})
	return nil
}

type script []step

// step is a run of constant assignments, which need no call each, and then a handler.
type step struct {
	constants []constant
	run       httpcore.Handler
}

type constant struct {
	variable config.Var
	value    string
}

func (s script) run(r *httpcore.Request) httpcore.Result {
	for i := range s {
		for _, c := range s[i].constants {
			c.variable.Set(r, c.value)
		}
		if run := s[i].run; run != nil {
			if result := run(r); result != httpcore.Next {
				return result
			}
		}
	}
	return httpcore.Next
}

// openStep returns the last step of the current block, or a new one if that has its handler.
func openStep(l *config.Loader) *step {
	c := key.Of(l.Scope)
	if len(c.script) == 0 || c.script[len(c.script)-1].run != nil {
		c.script = append(c.script, step{})
	}
	return &c.script[len(c.script)-1]
}

// Add appends a step to the script of the block in hand. Call it from the setter
// of a directive whose contexts are within Contexts. The step returns Next to go
// on, or a result that ends the request.
func Add(l *config.Loader, run httpcore.Handler) { openStep(l).run = run }

// Define declares the "$name" that a step assigns to. Until then it reads as
// empty, with nginx's warning.
func Define(l *config.Loader, target string) (v config.Var, err error) {
	name, ok := strings.CutPrefix(target, "$")
	if !ok {
		return v, fmt.Errorf(`invalid variable name "%s"`, target)
	}
	v, err = l.Define(config.Variable[config.Session]{Name: name, Weak: true, Get: func(r config.Session) (string, bool) {
		if key.Of(r.Block()).warnUninitialized {
			r.Logf(errlog.Warn, `using uninitialized "%s" variable`, v.Name())
		}
		v.Set(r, "") // so that a request is warned of once
		return "", true
	}})
	return v, err
}

// rewrittenBy is the last rewrite directive that matched in the running script.
var rewrittenBy = httpcore.NewLocal[rule]()

// Value evaluates an argument of a step. As in nginx, $1 to $9 are escaped again
// until a rewrite directive of the script has matched.
func Value(r *httpcore.Request, t *config.Template) string {
	if rewrittenBy.Get(r) != nil {
		return t.Eval(r)
	}
	return escapeCaptures(r, t)
}

func setSet(l *config.Loader, n *conf.Node) error {
	variable, err := Define(l, n.Args[0])
	if err != nil {
		return err
	}
	value, err := l.Template(n.Args[1])
	if err != nil {
		return err
	}
	if text, ok := value.Constant(); ok {
		last := openStep(l)
		last.constants = append(last.constants, constant{variable, text})
		return nil
	}
	Add(l, func(r *httpcore.Request) httpcore.Result {
		variable.Set(r, Value(r, value))
		return httpcore.Next
	})
	return nil
}

func setBreak(l *config.Loader, _ *conf.Node) error {
	Add(l, func(r *httpcore.Request) httpcore.Result {
		r.Break()
		return stop
	})
	return nil
}

// match runs a pattern of rewrite or if. Earlier captures are lost either way.
func match(r *httpcore.Request, re *config.Regex, subject string) (bool, error) {
	r.ClearCaptures()
	matched, err := re.Exec(r, subject)
	if err == nil && r.Scope.Log.Enabled(errlog.Notice) && key.Of(r.Block()).log {
		verb := "does not match"
		if matched {
			verb = "matches"
		}
		r.Logf(errlog.Notice, `"%s" %s "%s"`, re, verb, httphead.EscapeValue(subject))
	}
	return matched, err
}
