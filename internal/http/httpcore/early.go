package httpcore

import (
	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httphead"
)

// earlyRows are the directives that move something ahead of its usual time.
func earlyRows() []config.Directive {
	return []config.Directive{
		conditionsRow("client_body_early_read", inServer, func(c *Core) *[]*config.Template { return &c.earlyRead }),
		conditionsRow("early_hints", anywhere, func(c *Core) *[]*config.Template { return &c.earlyHints }),
	}
}

func conditionsRow(name string, in conf.Context, field func(*Core) *[]*config.Template) config.Directive {
	return config.Directive{Name: name, In: in, Args: conf.AtLeast(1), Repeat: true, Set: func(l *config.Loader, n *conf.Node) error {
		list := field(core(l.Scope))
		if l.First(n) {
			*list = nil
		}
		for _, arg := range n.Args {
			condition, err := l.Template(arg)
			if err != nil {
				return err
			}
			*list = append(*list, condition)
		}
		return nil
	}}
}

// readEarly reads the body before any phase, within the server's limits.
func readEarly(r *Request) Result {
	if !config.AnyTrue(r, r.Scope.Core.earlyRead...) {
		return Next
	}
	if r.refuseLength() {
		return Status(413)
	}
	if err := r.ReadBody(); err != nil {
		return Outcome(err)
	}
	return Next
}

// Hinter is a Stream that can send "103 Early Hints".
type Hinter interface {
	WriteHints(fields httphead.Fields) error
}

// SendHints passes on an upstream's "103 Early Hints", where early_hints allows it.
func (r *Request) SendHints(fields httphead.Fields) error {
	stream, able := r.stream.(Hinter)
	if !able || len(fields) == 0 || r.Parent != nil || r.Version < HTTP11 || !config.AnyTrue(r, r.Scope.Core.earlyHints...) {
		return nil
	}
	return stream.WriteHints(fields)
}
