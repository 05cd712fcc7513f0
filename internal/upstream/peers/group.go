// Package peers owns upstream groups for any protocol: the upstream block, following DNS,
// health verdicts, and a session's tries of one peer after another. It sends nothing on the
// connections that it makes, and knows no HTTP and no Lua.
package peers

import (
	"strings"
	"sync"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/net/connpool"
	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/sys/ascii"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/backend"
	"gateway/internal/upstream/balance"
)

// Group is an upstream block, or the addresses of a host that a *_pass spells out.
type Group struct {
	Name string

	balancer *balance.Group
	pool     *connpool.Pool[backend.Key, *backend.Conn] // nil if connections are not kept
	results  *results

	method    balance.Method
	methodSet bool
	hashKey   *config.Template
	script    Script
	affinity  Affinity
	// timeWholeReply has LeastTime count a reply's body too.
	timeWholeReply bool

	keepalive, scriptKeepalive int
	reuse                      balance.Reuse
	lifetime                   time.Duration

	members   []balance.Member
	followers []*follower
	checks    []*check
	scope     *config.Scope
}

// A Script chooses a peer before each try. Its error ends the session, and is returned by Tries.Next.
type Script func(s config.Session, choice *balance.Choice) error

// Scripted reports whether a Script chooses the group's peers.
func (u *Group) Scripted() bool { return u.script != nil }

// registry is the upstreams of a configuration.
type registry struct {
	all []*Group
	// blocks is keyed by name, and literal by host and port, both in lower case.
	blocks  map[string]*Group
	literal map[dial.Target]*Group
	// dynamic counts the tries of addresses that variables gave.
	dynamic *results
	// unplaced are the health checks whose upstream is not yet known.
	unplaced   map[*config.Scope][]*check
	background sync.WaitGroup
}

var blocks = config.NewSettings[Group](nil)

// A Family is the upstreams of one top-level block, such as http. Each has names of its own.
type Family struct {
	top, block conf.Context
	port       uint16
	workers    func(*config.Config) int
	registries config.State[registry]
}

// NewFamily returns a family whose upstream blocks stand in top, and are of the context block.
// port is for servers that give none, or 0 if they must. A keepalive pool's size is multiplied by workers.
func NewFamily(top, block conf.Context, port uint16, workers func(*config.Config) int) *Family {
	return &Family{top, block, port, workers, config.NewState[registry]()}
}

// Directives returns the upstream block, and the directives inside it that every protocol has.
func (f *Family) Directives() []config.Directive {
	in := f.block
	return []config.Directive{
		{Name: "upstream", In: f.top, Args: conf.Takes(1), Block: true, Repeat: true, Set: f.setUpstream},
		{
			Name: "server", In: in, Args: conf.AtLeast(1), Repeat: true, Set: f.setServer,
			Note: "With resolve, a name follows DNS, as in nginx 1.27.3; service= is refused.",
		},
		method(in, "least_conn", conf.Takes(0), always(balance.LeastConn)),
		config.Noted(method(in, "least_time", conf.Between(1, 2), parseLeastTime), conf.Partial, "inflight has no effect: a time counts once it is known. In a stream, first_byte is taken as connect."),
		method(in, "hash", conf.Between(1, 2), parseHash),
		method(in, "random", conf.Between(0, 2), parseRandom),
		config.Noted(config.NoEffect("zone", in, conf.Between(1, 2)), conf.NoEffect, "The workers always share an upstream's state."),
	}
}

// HTTPDirectives returns those that nginx has only in http's upstream blocks.
func (f *Family) HTTPDirectives() []config.Directive {
	in := f.block
	return []config.Directive{
		method(in, "ip_hash", conf.Takes(0), always(balance.IPHash)),
		{
			Name: "keepalive", In: in, Args: conf.Between(1, 2), Set: setKeepalive,
			Note: "The workers share one pool, of this size times worker_processes. local has no effect: locations share connections that they would make alike.",
		},
		blocks.Number("keepalive_requests", in, "1000", func(u *Group) *int { return &u.reuse.Requests }),
		blocks.Duration("keepalive_timeout", in, "60s", func(u *Group) *time.Duration { return &u.reuse.Idle }),
		blocks.Duration("keepalive_time", in, "1h", func(u *Group) *time.Duration { return &u.lifetime }),
		blocks.Number("balancer_keepalive", in, "30", func(u *Group) *int { return &u.scriptKeepalive }),
	}
}

type methodParser func(*config.Loader, *conf.Node) (balance.Method, error)

func method(in conf.Context, name string, args conf.Arity, parse methodParser) config.Directive {
	return config.Directive{Name: name, In: in, Args: args, Repeat: true, Set: func(l *config.Loader, n *conf.Node) (err error) {
		redefine(l, n).method, err = parse(l, n)
		return err
	}}
}

func always(m balance.Method) methodParser {
	return func(*config.Loader, *conf.Node) (balance.Method, error) { return m, nil }
}

func (f *Family) setUpstream(l *config.Loader, n *conf.Node) error {
	reg, key := f.registries.Of(l.Config), ascii.Lower(n.Args[0])
	if reg.blocks[key] != nil {
		return n.Errorf(`duplicate upstream "%s"`, n.Args[0])
	}
	// No directive of an outer block sets these settings, so they can be taken already.
	scope := l.Enter(n, f.block, nil)
	u := blocks.Of(scope)
	u.Name, u.scope = n.Args[0], scope
	if reg.blocks == nil {
		reg.blocks = map[string]*Group{}
	}
	reg.blocks[key], reg.all = u, append(reg.all, u)
	for _, inner := range n.Block {
		if inner.Name == "server" {
			return nil
		}
	}
	return &conf.Error{Pos: n.End, Message: "no servers are inside upstream"}
}

// redefine returns the upstream whose balancing method n sets.
func redefine(l *config.Loader, n *conf.Node) *Group {
	u := blocks.Of(l.Scope)
	if u.methodSet || u.keepalive > 0 {
		l.Logf(errlog.Warn, n.Pos, "load balancing method redefined")
	}
	u.methodSet, u.method, u.script = true, balance.RoundRobin, nil
	return u
}

// SetScript makes a script the balancing method of the upstream block that n stands in.
func SetScript(l *config.Loader, n *conf.Node, script Script) { redefine(l, n).script = script }

func parseHash(l *config.Loader, n *conf.Node) (_ balance.Method, err error) {
	blocks.Of(l.Scope).hashKey, err = l.Template(n.Args[0])
	switch {
	case len(n.Args) == 1:
		return balance.Hash, err
	case n.Args[1] != "consistent":
		return 0, n.BadParameter(n.Args[1])
	}
	return balance.ConsistentHash, err
}

func parseRandom(_ *config.Loader, n *conf.Node) (balance.Method, error) {
	for i, arg := range n.Args {
		if arg != [...]string{"two", "least_conn"}[i] {
			return 0, n.BadParameter(arg)
		}
	}
	if len(n.Args) == 0 {
		return balance.Random, nil
	}
	return balance.RandomTwo, nil
}

func setKeepalive(l *config.Loader, n *conf.Node) error {
	size, ok := conf.ParseNumber(n.Args[0])
	if !ok || size > 1<<30 {
		return n.Errorf(`invalid value "%s" in "keepalive" directive`, n.Args[0])
	}
	if len(n.Args) == 2 && n.Args[1] != "local" {
		return n.BadParameter(n.Args[1])
	}
	blocks.Of(l.Scope).keepalive = int(size)
	return nil
}

func (f *Family) setServer(l *config.Loader, n *conf.Node) error {
	u, server := blocks.Of(l.Scope), balance.NewServer(n.Args[0])
	follow := false
	for _, arg := range n.Args[1:] {
		if arg == "resolve" {
			follow = true
		} else if !setServerParameter(server, arg) {
			return n.BadParameter(arg)
		}
	}
	if server.Backup && !u.method.TakesBackup() {
		return n.Errorf(`balancing method does not support parameter "backup"`)
	}
	address, problem := ParseAddress(server.Name, f.port)
	if problem == "" && address.Port == 0 && address.Addr.Path == "" {
		problem = "no port"
	}
	if problem != "" {
		return n.Errorf(`%s in upstream "%s"`, problem, server.Name)
	}
	if follow && address.Name != "" {
		u.members = append(u.members, balance.Member{Server: server})
		u.followers = append(u.followers, &follower{server: server, address: address, pos: n.Pos, recheck: make(signal, 1)})
		return nil
	}
	addrs, found := lookUpAtLoad(l, address)
	if !found {
		return n.Errorf(`host not found in upstream "%s"`, server.Name)
	}
	u.members = append(u.members, balance.Member{Server: server, Addrs: addrs})
	return nil
}

// maxWeight keeps the ring of a consistent hash, and sums of weights, within bounds.
const maxWeight = 1 << 20

func setServerParameter(server *balance.Server, arg string) (ok bool) {
	name, value, hasValue := strings.Cut(arg, "=")
	number, ok := conf.ParseNumber(value)
	switch name {
	case "weight":
		server.Weight, ok = int(number), ok && number > 0 && number <= maxWeight
	case "max_conns":
		server.MaxConns = int(number)
	case "max_fails":
		server.MaxFails = int(number)
	case "fail_timeout":
		server.FailTimeout, ok = conf.ParseDuration(value)
	case "backup":
		server.Backup, ok = true, !hasValue
	case "drain":
		server.Drain, ok = true, !hasValue
	case "route":
		server.Route, ok = value, value != "" && len(value) <= 32
	case "down":
		server.Down, ok = true, !hasValue
	default:
		return false
	}
	return ok
}

// lookUpAtLoad resolves a name with the system's settings.
func lookUpAtLoad(l *config.Loader, address dial.Target) (addrs []netio.Addr, found bool) {
	if address.Name == "" {
		return []netio.Addr{address.Addr}, true
	}
	ips, err := l.Scope.Names().Env.LookupAtLoad(address.Name)
	return withPort(ips, address.Port), err == nil
}
