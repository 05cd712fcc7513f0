package httpcore

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"

	"gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
)

// Scope is one block of the configuration, with all that is in force inside it.
type Scope struct {
	Config *Config
	Parent *Scope
	Kind   nginxconf.Context
	Pos    nginxconf.Pos
	// Server is the server block around it, or nil.
	Server *VirtualServer
	// Location is the location block around it, or nil.
	Location *Location
	Log      *errlog.Logger
	Core     Core
	// Content, if set, answers the request in place of the content phase's
	// handlers. It stays in force when the request enters an if that has none, so it
	// must take its settings from the request's scope. A limit_except has none,
	// unless the module's Attach gives it one, as for proxy_pass.
	Content Handler

	settings  []atomic.Value
	rank      int // of the module being attached
	handlers  [phaseCount][]rankedHandler
	filters   []rankedFilter
	loggers   []func(*Request)
	locations *locationTable
}

type rankedHandler struct {
	rank int
	run  Handler
}

type rankedFilter struct {
	order FilterOrder
	run   HeaderFilter
}

func newScope(c *Config, parent *Scope, kind nginxconf.Context, pos nginxconf.Pos) *Scope {
	s := &Scope{Config: c, Parent: parent, Kind: kind, Pos: pos, settings: make([]atomic.Value, settingsKeys.Load())}
	if parent != nil {
		s.Server, s.Location = parent.Server, parent.Location
	}
	return s
}

func (s *Scope) inherit() {
	s.Log, s.Core = s.Parent.Log, s.Parent.Core
}

// Anonymous reports whether the block is an if or a limit_except, which keep
// things that a nested location does not, such as proxy_pass.
func (s *Scope) Anonymous() bool {
	return s.Kind&(nginxconf.ServerIf|nginxconf.LocationIf|nginxconf.LimitExcept) != 0
}

// Handle adds a handler to a phase of this block. Call it from Attach.
// PostRead and ServerRewrite run in the server's scope. So do the later phases
// of a request that no location matches.
func (s *Scope) Handle(phase Phase, h Handler) {
	s.addHandler(phase, rankedHandler{s.rank, h})
}

func (s *Scope) addHandler(phase Phase, h rankedHandler) {
	s.handlers[phase] = append(s.handlers[phase], h)
	slices.SortStableFunc(s.handlers[phase], func(a, b rankedHandler) int { return cmp.Compare(a.rank, b.rank) })
}

// HandleLast is Handle for a handler that runs after those of every module.
func (s *Scope) HandleLast(phase Phase, h Handler) {
	s.addHandler(phase, rankedHandler{math.MaxInt, h})
}

// HandleFirst is Handle for a handler that runs before those of every module.
func (s *Scope) HandleFirst(phase Phase, h Handler) {
	s.addHandler(phase, rankedHandler{0, h})
}

// AddFilter adds a header filter to this block. Call it from Attach.
func (s *Scope) AddFilter(order FilterOrder, f HeaderFilter) {
	s.filters = append(s.filters, rankedFilter{order, f})
	slices.SortStableFunc(s.filters, func(a, b rankedFilter) int { return int(a.order) - int(b.order) })
}

// OnLog adds to the log phase of this block. Call it from Attach.
func (s *Scope) OnLog(fn func(*Request)) { s.loggers = append(s.loggers, fn) }
