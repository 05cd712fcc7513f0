package resolver

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// hostsTTL is the life of an answer from the hosts file, which has no TTL.
	hostsTTL = 5 * time.Second
	// writtenWait is how long the name as written is waited for before the search
	// starts beside it. It is the C library's timeout.
	writtenWait = 5 * time.Second
)

// families is a set of address families.
type families uint8

const (
	ipv4 families = 1 << iota
	ipv6
	bothFamilies = ipv4 | ipv6
)

func familyOf(addr netip.Addr) families {
	if addr.Is4() {
		return ipv4
	}
	return ipv6
}

// A result is what DNS or the hosts file said about a name.
type result struct {
	addrs   []netip.Addr
	ttl     time.Duration
	source  string
	alias   string // the target of a CNAME that came without addresses
	code    Code
	denied  bool     // NXDOMAIN, as opposed to a name that only lacks addresses
	settled families // those whose query was answered, with or without addresses
}

// unsettled returns the addresses of old that res says nothing about.
func (res result) unsettled(old *Answer) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(old.Addrs), func(a netip.Addr) bool { return res.settled&familyOf(a) != 0 })
}

// homes remembers the full name under which each short name was found. It
// outlasts the cache and reloads: a namesake in another domain is somebody
// else's server, and would be sent this one's password.
type homes struct {
	mu     sync.Mutex
	byName map[string]string
}

func (h *homes) get(key string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byName[key]
}

func (h *homes) set(key, home string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byName == nil {
		h.byName = map[string]string{}
	}
	if len(h.byName) < maxNames {
		h.byName[key] = home
	}
}

// homeKey tells apart resolvers whose servers may give a name different meanings.
func (r *Resolver) homeKey(name string) string { return fmt.Sprint(name, r.cfg.Servers) }

// search tries name as written, then the hosts file and the search domains.
// Old is the previous answer, or nil.
func (r *Resolver) search(ctx context.Context, name string, search bool, old *Answer) result {
	if r.cfg.HostsFirst {
		if res := r.fromHosts(name); res.code == 0 {
			return res
		}
	}
	if !search {
		return r.resolve(ctx, name)
	}
	source := ""
	if old != nil {
		source = old.source
	}
	candidates, known := r.candidates(name)
	home := r.env.homes.get(r.homeKey(name))
	switch {
	case home != "" && (!known || slices.Contains(candidates, home)):
		if res := r.fromHosts(name); res.code == 0 {
			return res
		}
		return r.resolve(ctx, home)
	case source == name:
		written := r.resolve(ctx, name)
		if written.code == NotFound {
			if res := r.fromHosts(name); res.code == 0 {
				return res
			}
		}
		return written
	}
	return r.discover(ctx, name, candidates)
}

// candidates lists name under each search domain. It reports false if
// resolv.conf cannot be read.
func (r *Resolver) candidates(name string) (full []string, known bool) {
	conf, err := readResolvConf(r.env.resolvConfPath())
	if strings.Count(name, ".") < conf.ndots {
		for _, domain := range conf.search {
			if validName(name + "." + domain) {
				full = append(full, name+"."+domain)
			}
		}
	}
	return full, err == nil
}

// discover looks everywhere for a name that has no home yet. A cluster's DNS
// passes a short name on to servers outside, so the search must not depend on
// their verdict.
func (r *Resolver) discover(ctx context.Context, name string, candidates []string) result {
	deadline, _ := ctx.Deadline()
	patience := time.NewTimer(min(writtenWait, time.Until(deadline)/3))
	defer patience.Stop()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var written result
	done := make(chan struct{})
	go func() {
		defer close(done)
		written = r.resolve(ctx, name)
		if written.code == 0 {
			stop()
		}
	}()
	select {
	case <-done:
		if written.code == 0 {
			return written
		}
	case <-patience.C:
	}
	if res := r.fromHosts(name); res.code == 0 {
		return res
	}
	for _, candidate := range candidates {
		res := r.resolve(ctx, candidate)
		if ctx.Err() != nil {
			break
		}
		switch res.code {
		case 0:
			r.env.homes.set(r.homeKey(name), candidate)
			return res
		case NotFound, Refused: // the server does not have the name, or does not serve the domain
		default:
			// This domain may have the name, so one in a later domain may be a namesake.
			<-done
			if written.code != 0 {
				written.settled = 0 // so an earlier answer is not withdrawn
			}
			return written
		}
	}
	<-done
	return written
}

func (r *Resolver) fromHosts(name string) result {
	addrs := slices.DeleteFunc(readHosts(r.env.hostsPath(), name), func(a netip.Addr) bool {
		return a.Is4() && r.cfg.NoIPv4 || a.Is6() && r.cfg.NoIPv6
	})
	if len(addrs) == 0 {
		return result{code: NotFound}
	}
	return result{addrs: addrs, ttl: hostsTTL, source: r.env.hostsPath(), settled: bothFamilies}
}

func sortAddrs(addrs []netip.Addr) []netip.Addr {
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs)
}

func formatAddrs(addrs []netip.Addr) string {
	texts := make([]string, len(addrs))
	for i, a := range addrs {
		texts[i] = a.String()
	}
	return strings.Join(texts, " ")
}
