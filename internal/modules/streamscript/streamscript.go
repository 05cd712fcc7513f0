// Package streamscript is ngx_stream_set_module and ngx_stream_return_module: the two steps
// that a stream server can take without a peer or Lua.
package streamscript

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/stream/streamcore"
	"gateway/internal/sys/errlog"
)

type assignment struct {
	variable config.Var
	value    *config.Template
}

var assignments = config.NewSettings[[]assignment](nil)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{
		Name: "stream_set", Protocol: conf.Stream,
		Directives: []config.Directive{
			{Name: "set", In: conf.StreamServer, Args: conf.Takes(2), Repeat: true, Set: setSet},
			{Name: "return", In: conf.StreamServer, Args: conf.Takes(1), Set: setReturn},
		},
		Attach: func(_ *config.Loader, s *config.Scope) error {
			for _, a := range *assignments.Of(s) {
				streamcore.ScopeOf(s).Handle(streamcore.PreAccess, func(session *streamcore.Session) streamcore.Status {
					a.variable.Set(session, a.value.Eval(session))
					return streamcore.Next
				})
			}
			return nil
		},
	}
}

// Define declares a "$name" that can be assigned to, and until then has what get gives, if that is not nil.
func Define(l *config.Loader, target string, get func(config.Session) (string, bool)) (config.Var, error) {
	name, ok := strings.CutPrefix(target, "$")
	if !ok {
		return config.Var{}, fmt.Errorf(`invalid variable name "%s"`, target)
	}
	return l.Define(config.Variable[config.Session]{Name: name, Weak: true, Get: get})
}

func setSet(l *config.Loader, n *conf.Node) error {
	variable, err := Define(l, n.Args[0], func(config.Session) (string, bool) { return "", true })
	if err != nil {
		return err
	}
	value, err := l.Template(n.Args[1])
	list := assignments.Of(l.Scope)
	*list = append(*list, assignment{variable, value})
	return err
}

// returnTimeout is nginx's limit on each wait to send the text.
const returnTimeout = 5 * time.Second

func setReturn(l *config.Loader, n *conf.Node) error {
	text, err := l.Template(n.Args[0])
	streamcore.ScopeOf(l.Scope).Content = func(s *streamcore.Session) streamcore.Status {
		s.Action = "returning text"
		data := text.Append(nil, s)
		if len(data) == 0 {
			return streamcore.OK
		}
		if s.Socket != nil {
			s.Socket.SetWriteTimeout(returnTimeout)
		}
		_, err := s.Write(data)
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			s.Logf(errlog.Info, "send() failed %s", errlog.Errno(err))
			return streamcore.ServerError
		}
		return streamcore.OK
	}
	return err
}
