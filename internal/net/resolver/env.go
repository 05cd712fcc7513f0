// Package resolver turns host names into addresses at run time: nginx's
// resolver, plus search domains, stale answers and early second looks. It owns
// the DNS client and its cache. It knows nothing of Lua, HTTP, configuration
// syntax or the connections that use its answers.
package resolver

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// An Env is what all resolvers of a process share. It outlives reloads, so that
// a reload during a DNS outage keeps the last good answers. The zero value uses
// the real clock and the system's files. Set the fields before the first use.
type Env struct {
	// Now replaces the clock that answers expire by.
	Now func() time.Time
	// HostsFile and ResolvConf replace /etc/hosts and /etc/resolv.conf.
	HostsFile, ResolvConf string
	// InterfaceAddrs replaces net.InterfaceAddrs.
	InterfaceAddrs func() ([]net.Addr, error)
	// Servers, if any, are asked in place of those of every resolver.
	Servers []netip.AddrPort
	// Redirect, if set, maps the address that a caller means to the one that is
	// really dialled. Pools and logs keep the address that was meant.
	Redirect func(netip.AddrPort) netip.AddrPort
	// Fallback makes a scope with no resolver use the system's settings, where
	// nginx reports "no resolver defined".
	Fallback bool
	// AtLoad, if set, is asked in place of LookupAtLoad, which it is given as lookup.
	AtLoad func(name string, lookup func(string) ([]netip.Addr, error)) ([]netip.Addr, error)

	notice   atomic.Pointer[func(string)]
	outcomes [outcomeCount]atomic.Uint64
	changes  atomic.Uint64

	sockets sockets
	homes   homes

	mu        sync.Mutex
	resolvers []*Resolver
}

// Config holds the arguments of one resolver directive.
type Config struct {
	// Servers are asked in turn. There must be at least one.
	Servers []netip.AddrPort
	// Valid overrides the TTL of answers, unless it is zero.
	Valid time.Duration
	// NoIPv4 and NoIPv6 leave out A and AAAA queries.
	NoIPv4, NoIPv6 bool
	// HostsFirst looks in the hosts file before DNS, as the C library does.
	HostsFirst bool
}

func (c Config) equal(o Config) bool {
	return slices.Equal(c.Servers, o.Servers) && c.Valid == o.Valid &&
		c.NoIPv4 == o.NoIPv4 && c.NoIPv6 == o.NoIPv6 && c.HostsFirst == o.HostsFirst
}

// Resolver returns the resolver for cfg. One that an earlier configuration made
// is used again, and looks each name up afresh, as nginx does after a reload.
func (e *Env) Resolver(cfg Config) *Resolver {
	if len(e.Servers) > 0 {
		cfg.Servers = e.Servers
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, r := range e.resolvers {
		if r.cfg.equal(cfg) {
			r.doubtAll()
			return r
		}
	}
	r := newResolver(e, cfg)
	e.resolvers = append(e.resolvers, r)
	return r
}

// System returns the resolver that the system's own settings describe.
func (e *Env) System() *Resolver {
	conf, _ := readResolvConf(e.resolvConfPath()) // without the file, the C library asks this host
	if len(conf.servers) == 0 {
		conf.servers = []netip.AddrPort{netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), Port)}
	}
	return e.Resolver(Config{Servers: conf.servers, HostsFirst: true})
}

// Defaults returns the settings of a scope that has no resolver directives.
func (e *Env) Defaults() Settings {
	s := Settings{Env: e, Timeout: 30 * time.Second, Follow: true, Search: true, Stale: time.Minute, ReportMoves: true}
	if e.Fallback {
		s.Resolver = e.System()
	}
	return s
}

// LookupAtLoad resolves a name that a configuration spells out. Like nginx, it
// uses the system's settings and not a resolver directive.
func (e *Env) LookupAtLoad(name string) ([]netip.Addr, error) {
	if e.AtLoad != nil {
		return e.AtLoad(name, e.lookupAtLoad)
	}
	return e.lookupAtLoad(name)
}

func (e *Env) lookupAtLoad(name string) ([]netip.Addr, error) {
	s := e.Defaults()
	if len(e.Servers) > 0 {
		s.Resolver = e.System()
		answer, err := s.Lookup(context.Background(), name)
		if err != nil {
			return nil, err
		}
		return e.reachable(slices.Clone(answer.Addrs)), nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.Timeout)
	defer cancel()
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	for i, a := range addrs {
		addrs[i] = a.Unmap()
	}
	return e.reachable(addrs), err
}

// Route returns the address to dial in order to reach addr.
func (e *Env) Route(addr netip.AddrPort) netip.AddrPort {
	if e == nil || e.Redirect == nil {
		return addr
	}
	return e.Redirect(addr)
}

// SetLog names the function that receives notices about changed addresses and
// stale answers. It may be called at any time.
func (e *Env) SetLog(notice func(message string)) { e.notice.Store(&notice) }

func (e *Env) noticef(format string, args ...any) {
	if log := e.notice.Load(); log != nil {
		(*log)(fmt.Sprintf(format, args...))
	}
}

func (e *Env) now() time.Time {
	if e.Now != nil {
		return e.Now()
	}
	return time.Now()
}
