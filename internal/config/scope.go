package config

import (
	"sync/atomic"

	"gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
)

// Scope is one block of the configuration, with all that is in force inside it.
type Scope struct {
	Config *Config
	Parent *Scope
	// Kind is the block's own context, and Protocol that of the top-level block around it.
	Kind, Protocol nginxconf.Context
	Pos            nginxconf.Pos
	Log            *errlog.Logger
	// Rank is the place in the module list of the module whose Attach is running.
	Rank int

	settings  []atomic.Value
	variables *variableTable
}

func (l *Loader) newScope(kind nginxconf.Context, pos nginxconf.Pos) *Scope {
	s := &Scope{Config: l.Config, Parent: l.Scope, Kind: kind, Protocol: kind, Pos: pos}
	if s.Parent != l.Config.Main {
		s.Protocol = s.Parent.Protocol
	}
	s.settings, s.variables = make([]atomic.Value, settingsKeys.Load()), l.table(s.Protocol)
	return s
}

// Anonymous reports whether the block is an if or a limit_except, which keep
// things that a nested location does not, such as proxy_pass.
func (s *Scope) Anonymous() bool {
	return s.Kind&(nginxconf.ServerIf|nginxconf.LocationIf|nginxconf.LimitExcept) != 0
}
