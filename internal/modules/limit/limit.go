// Package limit is ngx_http_limit_req_module and the two limit_conn modules,
// which share the syntax of their zones. It owns the counts in those zones, and
// hands them from each configuration to the next.
package limit

import (
	"math/bits"
	"strings"
	"sync"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/sys/errlog"
)

const minZoneSize = 32 << 10

// family is one of the modules.
type family struct {
	name     string // "limit_req" or "limit_conn"
	settings *config.Settings[settings]
	// outcome is $limit_req_status or $limit_conn_status, kept by the main
	// request. Once there is one, redirects and subrequests are not counted again.
	outcome httpcore.Local[string]
}

type settings struct {
	rules  []rule
	dryRun bool
	status int
	level  int // among info, notice, warn and error
}

// rule is a limit_req or limit_conn directive.
type rule struct {
	node     *conf.Node
	zoneName string
	zone     *zone
	// burst and delay are in thousandths of a request.
	burst, delay int64
	connections  int64
}

// zone is a limit_req_zone or limit_conn_zone directive.
type zone struct {
	name   string
	family *family
	key    *config.Template
	size   int64
	rate   int64 // in thousandths of a request a second
	*counts
}

// counts is the part of a zone that outlives a reload.
type counts struct {
	used    int64
	open    map[string]int64
	buckets bucketTable
}

type state struct {
	zones map[string]*zone
	// mu guards every zone, so that a request is counted in all of its zones or in none.
	mu *sync.Mutex
}

var shared = config.NewState[state]()

func newFamily(name string) *family {
	return &family{name, config.NewSettings[settings](nil), httpcore.NewLastingLocal[string]()}
}

// The outcomes.
var (
	passed, delayed, rejected     = "PASSED", "DELAYED", "REJECTED"
	delayedDryRun, rejectedDryRun = "DELAYED_DRY_RUN", "REJECTED_DRY_RUN"
)

func (f *family) module(zoneArgs, ruleArgs conf.Arity, parse func(*conf.Node) (rule, error),
	handle func(*settings, *httpcore.Request) httpcore.Result,
) *config.Module {
	rows := f.settings
	return &config.Module{
		Name: f.name, Protocol: conf.HTTP,
		Directives: append(f.directives(conf.HTTP, conf.AnyHTTP, zoneArgs, ruleArgs, parse),
			config.Directive{Name: f.name + "_status", In: conf.AnyHTTP, Args: conf.Takes(1), Default: "503", Set: f.setStatus}),
		Variables: config.Variables[*httpcore.Request]{{Name: f.name + "_status", Get: func(r *httpcore.Request) (string, bool) {
			if outcome := f.outcomeOf(r); outcome != nil {
				return *outcome, true
			}
			return "", false
		}}},
		Attach: func(l *config.Loader, s *config.Scope) error {
			c := rows.Of(s)
			if c.rules == nil {
				return nil
			}
			httpcore.ScopeOf(s).Handle(httpcore.PreAccess, func(r *httpcore.Request) httpcore.Result {
				if f.outcomeOf(r) != nil {
					return httpcore.Next
				}
				return handle(c, r)
			})
			return f.findZones(l, c)
		},
	}
}

// directives returns those that streams have too. Zones stand in top.
func (f *family) directives(top, in conf.Context, zoneArgs, ruleArgs conf.Arity, parse func(*conf.Node) (rule, error)) []config.Directive {
	return []config.Directive{
		{Name: f.name + "_zone", In: top, Args: zoneArgs, Repeat: true, Set: f.setZone},
		{Name: f.name, In: in, Args: ruleArgs, Repeat: true, Set: func(l *config.Loader, n *conf.Node) error {
			u, err := parse(n)
			if err != nil {
				return err
			}
			return f.addRule(l, n, u)
		}},
		f.settings.Flag(f.name+"_dry_run", in, "off", func(c *settings) *bool { return &c.dryRun }),
		f.settings.Choice(f.name+"_log_level", in, "error", func(c *settings) *int { return &c.level }, "info", "notice", "warn", "error"),
	}
}

func lockOf(s config.Session) *sync.Mutex { return shared.Of(s.Block().Config).mu }

func (f *family) outcomeOf(r *httpcore.Request) *string {
	if mu := lockOf(r); mu != nil {
		mu.Lock()
		defer mu.Unlock()
	}
	return f.outcome.Get(r.Main)
}

func (c *settings) logLevel() errlog.Level { return errlog.Info - errlog.Level(c.level) }

func (c *settings) dryRunNote() string {
	if c.dryRun {
		return ", dry run,"
	}
	return ""
}

// refusal is the outcome and the result of a request that is over a limit.
func (c *settings) refusal() (*string, httpcore.Result) {
	if c.dryRun {
		return &rejectedDryRun, httpcore.Next
	}
	return &rejected, httpcore.Status(c.status)
}

func (f *family) setStatus(l *config.Loader, n *conf.Node) error {
	status, err := n.Number(0)
	if err == nil && (status < 400 || status > 599) {
		return n.Errorf("value must be between 400 and 599")
	}
	f.settings.Of(l.Scope).status = status
	return err
}

func (f *family) addRule(l *config.Loader, n *conf.Node, u rule) error {
	c := f.settings.Of(l.Scope)
	if l.First(n) {
		c.rules = nil
	}
	for _, other := range c.rules {
		if other.zoneName == u.zoneName {
			return n.Fails("is duplicate")
		}
	}
	u.node = n
	c.rules = append(c.rules, u)
	return nil
}

// findZones waits for the end of the load, since a zone may follow its use.
func (f *family) findZones(l *config.Loader, c *settings) error {
	for i := range c.rules {
		u := &c.rules[i]
		u.zone = shared.Of(l.Config).zones[u.zoneName]
		if u.zone == nil {
			return u.node.Errorf(`zero size shared memory zone "%s"`, u.zoneName)
		}
		if u.zone.family != f {
			return u.node.Errorf(`the shared memory zone "%s" is already declared for a different use`, u.zoneName)
		}
	}
	return nil
}

func (f *family) setZone(l *config.Loader, n *conf.Node) (err error) {
	z := &zone{family: f, rate: 1000}
	z.key, err = l.Template(n.Args[0])
	if err != nil {
		return err
	}
	for _, arg := range n.Args[1:] {
		var ok bool
		switch name, value, _ := strings.Cut(arg, "="); {
		case name == "zone":
			z.name, value, _ = strings.Cut(value, ":")
			z.size, ok = conf.ParseSize(value)
			if !ok {
				return n.Errorf(`invalid zone size "%s"`, arg)
			}
			if z.size < minZoneSize {
				return n.Errorf(`zone "%s" is too small`, arg)
			}
		case name == "rate" && f == requests:
			z.rate, ok = parseRate(value)
			if !ok {
				return n.Errorf(`invalid rate "%s"`, arg)
			}
		default:
			return n.BadParameter(arg)
		}
	}
	if z.name == "" {
		return n.Errorf(`"%s" must have "zone" parameter`, n.Name)
	}
	return z.register(l, n)
}

// register adds the zone, with the counts of the one that it replaces.
func (z *zone) register(l *config.Loader, n *conf.Node) error {
	s, before := shared.Of(l.Config), new(state)
	if l.Previous != nil {
		before = shared.Of(l.Previous)
	}
	if s.zones == nil {
		s.zones, s.mu = map[string]*zone{}, before.mu
		if s.mu == nil {
			s.mu = new(sync.Mutex)
		}
	}
	if other := s.zones[z.name]; other != nil {
		return n.Errorf(`%s "%s" is already bound to key "%s"`, n.Name, z.name, other.key.Source)
	}
	s.zones[z.name] = z
	if old := before.zones[z.name]; old != nil && old.family == z.family && old.key.Source == z.key.Source {
		z.counts = old.counts
	} else {
		z.counts = &counts{open: map[string]int64{}}
	}
	return nil
}

// keysOf evaluates each rule's key. An empty one is not limited.
func (c *settings) keysOf(r config.Session, longest int, keys []string) []string {
	for _, u := range c.rules {
		key := u.zone.key.Eval(r)
		if len(key) > longest {
			r.Logf(errlog.Error, `the value of the "%s" key is more than %d bytes: "%s"`,
				u.zone.key.Source, longest, httphead.EscapeValue(key[:64]))
			key = ""
		}
		keys = append(keys, key)
	}
	return keys
}

// cost is what nginx's allocator takes for an entry, so that a zone of a given
// size holds as many keys here as there.
func cost(overhead int, key string) int64 { return 1 << bits.Len(uint(overhead+len(key)-1)) }
