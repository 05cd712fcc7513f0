// Package otel is ngx_otel_module, and tracing by the OTEL_* variables. It owns the OpenTelemetry
// SDK, which it starts only if spans have somewhere to go, and the spans of requests and timer runs.
// The spans below those are added where the work is done, through package tracing.
package otel

import (
	"errors"

	"go.opentelemetry.io/otel/attribute"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/ngx/api"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/tracing"
)

// The values of otel_trace_context are sets of these.
const (
	extract = 1 << iota
	inject
)

type settings struct {
	// trace is nil where otel_trace is not in force, and the environment decides.
	trace, name *config.Template
	context     int
	contextSet  bool
	attributes  []spanAttribute
}

type spanAttribute struct {
	name  string
	value *config.Template
}

// service is the tracing of one configuration.
type service struct {
	environment
	// exporter is the otel_exporter block, or nil.
	exporter    *exporterBlock
	serviceName string
	resource    []attribute.KeyValue
	// byLocation is set if any directive has a say in what is traced. As in nginx,
	// that is then decided in a request's first location.
	byLocation bool
	tracers
}

var (
	key      = config.NewSettings[settings](nil)
	services = config.NewState[service]()
)

// Module returns the module.
func Module() *config.Module {
	one, two := conf.Takes(1), conf.Takes(2)
	return &config.Module{Name: "otel", Protocol: conf.HTTP, Variables: variables(), Attach: attach, Finish: finish, Directives: []config.Directive{
		{Name: "otel_exporter", In: conf.HTTP, Block: true, Set: setExporter, Note: "See [tracing](tracing.md)."},
		{Name: "otel_service_name", In: conf.HTTP, Args: one, Set: func(l *config.Loader, n *conf.Node) error {
			services.Of(l.Config).serviceName = n.Args[0]
			return nil
		}},
		{Name: "otel_resource_attr", In: conf.HTTP, Args: two, Repeat: true, Set: func(l *config.Loader, n *conf.Node) error {
			s := services.Of(l.Config)
			s.resource = append(s.resource, attribute.String(n.Args[0], n.Args[1]))
			return nil
		}},
		{Name: "otel_trace", In: conf.AnyHTTP, Args: one, Set: func(l *config.Loader, n *conf.Node) (err error) {
			services.Of(l.Config).byLocation = true
			key.Of(l.Scope).trace, err = l.Template(n.Args[0])
			return err
		}},
		{Name: "otel_trace_context", In: conf.AnyHTTP, Args: one, Set: func(l *config.Loader, n *conf.Node) (err error) {
			c := key.Of(l.Scope)
			services.Of(l.Config).byLocation, c.contextSet = true, true
			c.context, err = n.Choice(0, "ignore", "extract", "inject", "propagate")
			return err
		}},
		key.Template("otel_span_name", conf.AnyHTTP, "", func(c *settings) **config.Template { return &c.name }),
		{Name: "otel_span_attr", In: conf.AnyHTTP, Args: two, Repeat: true, Set: setSpanAttribute},
	}}
}

func setSpanAttribute(l *config.Loader, n *conf.Node) error {
	c := key.Of(l.Scope)
	if l.First(n) {
		c.attributes = nil
	}
	value, err := l.Template(n.Args[1])
	c.attributes = append(c.attributes, spanAttribute{tracing.Clean(n.Args[0]), value})
	return err
}

// serviceOf is for after the directives have been applied.
func serviceOf(l *config.Loader) *service {
	s := services.Of(l.Config)
	if !s.read {
		s.environment = readEnvironment(s.exporter != nil, l.Config.Host.ReadFile)
		if s.warning != "" {
			l.Config.Log.Logf(errlog.Warn, "%s", s.warning)
		}
	}
	return s
}

func attach(l *config.Loader, scope *config.Scope) error {
	s, c := serviceOf(l), key.Of(scope)
	if c.trace != nil && s.exporter == nil && !s.automatic && !s.disabled && !c.isConstant("off") {
		return errors.New(`"otel_exporter" block is missing`)
	}
	switch block := httpcore.ScopeOf(scope); {
	case s.automatic && !s.byLocation:
		block.HandleFirst(httpcore.PostRead, s.begin)
	case s.automatic || c.trace != nil || c.context != 0:
		block.HandleFirst(httpcore.Rewrite, s.begin)
	}
	switch timers := ngxapi.TimerSpans.Of(scope); {
	case s.exports() && (c.isConstant("on") || c.isConstant("1")):
		*timers = func() *tracing.Span { return s.beginTimer(s.always, s.propagation(c)) }
	case s.automatic && c.trace == nil:
		*timers = func() *tracing.Span { return s.beginTimer(s.sampled, s.propagation(c)) }
	default:
		*timers = nil
	}
	return nil
}

func (c *settings) isConstant(word string) bool { return c.trace != nil && c.trace.Source == word }

func finish(l *config.Loader) error {
	s, cfg := serviceOf(l), l.Config
	if !s.exports() {
		return nil
	}
	if stream := cfg.Block(conf.Stream); stream != nil && s.automatic {
		*ngxapi.TimerSpans.Of(stream) = func() *tracing.Span { return s.beginTimer(s.sampled, s.context) }
	}
	httpcore.ServiceOf(cfg).Observe(s.end)
	cfg.AddHooks(config.Hooks{Init: func() error { return s.open(cfg.Main.Log) }, Close: s.close})
	return nil
}

// exports reports whether spans have somewhere to go.
func (s *service) exports() bool { return s.automatic || s.exporter != nil && !s.disabled }

// propagation returns the otel_trace_context in force.
func (s *service) propagation(c *settings) int {
	if c.contextSet {
		return c.context
	}
	return s.context
}
