package httpcore

import (
	"cmp"
	"math"
	"slices"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
)

// Scope is HTTP's part of a block. A request holds it directly, and so needs no lookup.
type Scope struct {
	*config.Scope
	// Server is the server block around it, or nil.
	Server *VirtualServer
	// Location is the location block around it, or nil.
	Location *Location
	Core     Core
	// Content, if set, answers the request in place of the content phase's
	// handlers. It stays in force when the request enters an if that has none, so it
	// must take its settings from the request's scope. A limit_except has none,
	// unless the module's Attach gives it one, as for proxy_pass.
	Content Handler

	service   *Service
	handlers  [phaseCount][]rankedHandler
	filters   []rankedFilter
	loggers   []func(*Request)
	locations *locationTable
}

var scopes = config.NewSettings(func(s *Scope, block *config.Scope) {
	*s = Scope{Scope: block, Server: s.Server, Location: s.Location, Core: s.Core, service: ServiceOf(block.Config)}
})

// ScopeOf returns HTTP's part of a block.
func ScopeOf(s *config.Scope) *Scope { return scopes.Of(s) }

// Service is HTTP's part of a configuration.
type Service struct {
	// Sockets are the sockets to listen on.
	Sockets []*Socket
	// NewTrace, if set before Start, is called as each client request begins.
	NewTrace func() Trace

	listens   inbound.Listens[*VirtualServer]
	observers []func(*Request)
}

var services = config.NewState[Service]()

// ServiceOf returns HTTP's part of a configuration.
func ServiceOf(c *config.Config) *Service { return services.Of(c) }

// Observe has fn called at the end of every main request, after its logs. Call it before Start.
func (s *Service) Observe(fn func(*Request)) { s.observers = append(s.observers, fn) }

type rankedHandler struct {
	rank int
	run  Handler
}

type rankedFilter struct {
	order FilterOrder
	run   HeaderFilter
}

// Handle adds a handler to a phase of this block. Call it from Attach.
// PostRead and ServerRewrite run in the server's scope. So do the later phases
// of a request that no location matches.
func (s *Scope) Handle(phase Phase, h Handler) {
	s.addHandler(phase, rankedHandler{s.Rank, h})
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
