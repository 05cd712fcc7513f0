// Package upstream is ngx_http_upstream_module, and all that proxy_pass and grpc_pass
// share: their settings, the choice of a peer, the retry loop, passing the reply on, and
// the $upstream_* variables. It knows no wire format, which a Protocol supplies, and no Lua.
package upstream

import (
	"strings"
	"sync"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/net/connpool"
	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/sys/ascii"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/backend"
	"gateway/internal/upstream/balance"
)

// Upstream is an upstream block, or the addresses of a host that a *_pass spells out.
type Upstream struct {
	Name string

	group   *balance.Group
	pool    *connpool.Pool[backend.Key, *backend.Conn] // nil if connections are not kept
	results *results

	method    balance.Method
	methodSet bool
	hashKey   *config.Template
	chooser   Chooser

	keepalive, scriptKeepalive int
	reuse                      balance.Reuse
	lifetime                   time.Duration

	members   []balance.Member
	followers []*follower
	checks    []*healthCheck
	scope     *config.Scope
}

// Chooser is a script that runs before each try. It returns Next to go on, or how the request ends.
type Chooser func(r *httpcore.Request, choice *balance.Choice) httpcore.Result

// registry is the upstreams of a configuration.
type registry struct {
	all []*Upstream
	// blocks is keyed by name, and literal by host and port, both in lower case.
	blocks  map[string]*Upstream
	literal map[dial.Target]*Upstream
	// dynamic counts the tries of addresses that variables gave.
	dynamic *results
	tls     map[tlsSettings]*tlsClient
	// unplaced are the health checks whose upstream is not yet known.
	unplaced   map[*config.Scope][]*healthCheck
	background sync.WaitGroup
}

var (
	registries = config.NewState[registry]()
	blocks     = config.NewSettings[Upstream](nil)
)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{Name: "upstream", Protocol: conf.HTTP, Directives: directives(), Variables: variables(), Finish: finish}
}

func directives() []config.Directive {
	const in = conf.Upstream
	method := func(name string, args conf.Arity, parse func(*config.Loader, *conf.Node) (balance.Method, error)) config.Directive {
		return config.Directive{Name: name, In: in, Args: args, Repeat: true, Set: func(l *config.Loader, n *conf.Node) (err error) {
			redefine(l, n).method, err = parse(l, n)
			return err
		}}
	}
	always := func(m balance.Method) func(*config.Loader, *conf.Node) (balance.Method, error) {
		return func(*config.Loader, *conf.Node) (balance.Method, error) { return m, nil }
	}
	return []config.Directive{
		{Name: "upstream", In: conf.HTTP, Args: conf.Takes(1), Block: true, Repeat: true, Set: setUpstream},
		{
			Name: "server", In: in, Args: conf.AtLeast(1), Repeat: true, Set: setServer,
			Note: "With resolve, a name follows DNS, as in nginx 1.27.3; service= is refused.",
		},
		{
			Name: "health_check", In: conf.Location, Args: conf.AtLeast(0), Repeat: true, Set: setHealthCheck, Support: conf.Extension,
			Note: "As in NGINX Plus, without match= and type=grpc.",
		},
		method("least_conn", conf.Takes(0), always(balance.LeastConn)),
		method("ip_hash", conf.Takes(0), always(balance.IPHash)),
		method("hash", conf.Between(1, 2), parseHash),
		method("random", conf.Between(0, 2), parseRandom),
		{
			Name: "keepalive", In: in, Args: conf.Takes(1), Set: setKeepalive,
			Note: "The workers share one pool, of this size times worker_processes.",
		},
		blocks.Number("keepalive_requests", in, "1000", func(u *Upstream) *int { return &u.reuse.Requests }),
		blocks.Duration("keepalive_timeout", in, "60s", func(u *Upstream) *time.Duration { return &u.reuse.Idle }),
		blocks.Duration("keepalive_time", in, "1h", func(u *Upstream) *time.Duration { return &u.lifetime }),
		blocks.Number("balancer_keepalive", in, "30", func(u *Upstream) *int { return &u.scriptKeepalive }),
		config.Noted(config.NoEffect("zone", in, conf.Between(1, 2)), conf.NoEffect, "The workers always share an upstream's state."),
	}
}

func setUpstream(l *config.Loader, n *conf.Node) error {
	reg, key := registries.Of(l.Config), ascii.Lower(n.Args[0])
	if reg.blocks[key] != nil {
		return n.Errorf(`duplicate upstream "%s"`, n.Args[0])
	}
	// No directive of an outer block sets these settings, so they can be taken already.
	scope := l.Enter(n, conf.Upstream, nil)
	u := blocks.Of(scope)
	u.Name, u.scope = n.Args[0], scope
	if reg.blocks == nil {
		reg.blocks = map[string]*Upstream{}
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
func redefine(l *config.Loader, n *conf.Node) *Upstream {
	u := blocks.Of(l.Scope)
	if u.methodSet || u.keepalive > 0 {
		l.Logf(errlog.Warn, n.Pos, "load balancing method redefined")
	}
	u.methodSet, u.method, u.chooser = true, balance.RoundRobin, nil
	return u
}

// SetChooser makes a script the balancing method of the upstream block that n stands in.
func SetChooser(l *config.Loader, n *conf.Node, chooser Chooser) { redefine(l, n).chooser = chooser }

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
	if !ok || size == 0 || size > 1<<30 {
		return n.Errorf(`invalid value "%s" in "keepalive" directive`, n.Args[0])
	}
	blocks.Of(l.Scope).keepalive = int(size)
	return nil
}

func setServer(l *config.Loader, n *conf.Node) error {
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
	address, problem := parseAddress(server.Name, 80)
	if problem != "" {
		return n.Errorf(`%s in upstream "%s"`, problem, server.Name)
	}
	if follow && address.Name != "" {
		u.members = append(u.members, balance.Member{Server: server})
		u.followers = append(u.followers, &follower{server: server, address: address, pos: n.Pos, doubted: httpcore.NewSignal()})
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
