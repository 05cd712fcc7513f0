package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	conf "gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
)

// session is the least that a protocol needs to read variables.
type session struct {
	Values
	scope  *Scope
	logged []string
}

func (s *session) Block() *Scope          { return s.scope }
func (s *session) ClientAddr() netip.Addr { return netip.Addr{} }

func (s *session) Logf(_ errlog.Level, format string, args ...any) {
	s.logged = append(s.logged, fmt.Sprintf(format, args...))
}

func newSession(scope *Scope) *session {
	s := &session{scope: scope}
	s.Begin(scope)
	return s
}

// protocol is a core with a block, servers that say a template, and the variables $protocol and $NAME_only.
type protocol struct {
	*Module
	attached []*Scope
}

var said = NewSettings[*Template](nil)

func newProtocol(name string, top, server conf.Context) *protocol {
	p := new(protocol)
	get := func(*session) (string, bool) { return name, true }
	p.Module = &Module{
		Name: name, Protocol: top,
		Directives: []Directive{
			blockRow(name, conf.Main, top),
			blockRow("server", top, server),
			said.Template("say", server, "", func(t **Template) **Template { return t }),
		},
		Variables: Variables[*session]{{Name: "protocol", Get: get}, {Name: name + "_only", Get: get}},
		Attach: func(_ *Loader, s *Scope) error {
			p.attached = append(p.attached, s)
			return nil
		},
	}
	return p
}

// say evaluates the template of the last server.
func (p *protocol) say() (string, *session) {
	s := newSession(p.attached[len(p.attached)-1])
	return (*said.Of(s.scope)).Eval(s), s
}

// define is written once for both protocols, as map is.
var define = &Module{Name: "define", Directives: []Directive{{
	Name: "define", In: conf.HTTP | conf.Stream, Args: conf.Takes(2), Repeat: true,
	Set: func(l *Loader, n *conf.Node) error {
		value, err := l.Template(n.Args[1])
		if err != nil {
			return err
		}
		return l.DefineComputed(n, n.Args[0], true, value.Eval)
	},
}}}

func protocols() (http, stream *protocol) {
	return newProtocol("http", conf.HTTP, conf.Server), newProtocol("stream", conf.Stream, conf.StreamServer)
}

func TestProtocolsShareNamesButNotBlocksOrVariables(t *testing.T) {
	http, stream := protocols()
	c := load(t, `http { server { say "$x $http_only"; } define $x a-$protocol; }
		stream { define $x b-$protocol; server { say "$x $stream_only"; } }`, http.Module, stream.Module, define)
	for p, want := range map[*protocol]string{http: "a-http http", stream: "b-stream stream"} {
		if got, _ := p.say(); got != want {
			t.Errorf("%s says %q, want %q", p.Name, got, want)
		}
		if len(p.attached) != 2 || p.attached[0] != c.Block(p.Protocol) || p.attached[1].Parent != p.attached[0] {
			t.Errorf("%s was attached to %v", p.Name, p.attached)
		}
	}
}

func TestAnotherProtocolsVariableIsUnknown(t *testing.T) {
	http, stream := protocols()
	_, err := tryLoad(t, "http { define $x 1; }\nstream { server { say $x$http_only; } }", http.Module, stream.Module, define)
	want := "unknown \"x\" variable in test.conf:2\nunknown \"http_only\" variable in test.conf:2"
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestVariablesThatDefineEachOtherEnd(t *testing.T) {
	http, _ := protocols()
	load(t, `http { define $a $b; define $b $a; server { say $a; } }`, http.Module, define)
	if got, s := http.say(); got != "" || len(s.logged) != 1 || !strings.Contains(s.logged[0], "cycle while evaluating") {
		t.Errorf("got %q, and logged %q", got, s.logged)
	}
}

func TestStoredValuesAreSharedCopiedOrEmptied(t *testing.T) {
	http, _ := protocols()
	scope := load(t, `http { define $x start; }`, http.Module, define).Block(conf.HTTP)
	x, _ := scope.Var("X")
	parent, sharing, copied, reused := newSession(scope), newSession(scope), newSession(scope), newSession(scope)
	x.Set(parent, "first")
	sharing.ShareValues(&parent.Values)
	copied.CopyValues(&parent.Values)
	x.Set(sharing, "second")
	x.Set(reused, "stale")
	reused.Values = reused.Emptied()
	reused.Begin(scope)
	var got []string
	for _, s := range []*session{parent, copied, reused} {
		value, _ := x.Get(s)
		got = append(got, value)
	}
	if want := []string{"second", "first", "start"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReadingVariablesAllocatesNothing(t *testing.T) {
	http, _ := protocols()
	load(t, `http { define $x 1; server { say "$protocol and ${x}"; } }`, http.Module, define)
	_, s := http.say()
	template, line := *said.Of(s.scope), make([]byte, 0, 64)
	if n := testing.AllocsPerRun(10, func() { line = template.Append(line[:0], s) }); n != 0 || string(line) != "http and 1" {
		t.Errorf("%q took %v allocations", line, n)
	}
}
