package resolver

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// hostsTTL is the life of an answer from the hosts file, which has no TTL.
const hostsTTL = 5 * time.Second

// A result is what DNS or the hosts file said about a name.
type result struct {
	addrs  []netip.Addr
	ttl    time.Duration
	source string
	alias  string // the target of a CNAME that came without addresses
	code   Code
	denied bool // NXDOMAIN, as opposed to a name that only lacks addresses
}

// search tries name as written, then the hosts file and the search domains.
// Old is the previous answer, or nil.
func (r *Resolver) search(ctx context.Context, name string, search bool, old *Answer) result {
	if r.cfg.HostsFirst {
		if res := r.fromHosts(name); res.code == 0 {
			return res
		}
	}
	written := r.resolve(ctx, name)
	// Many stub servers refuse a bare label, which the C library never sends first.
	missing := written.code == NotFound || r.cfg.HostsFirst && written.code != 0 && !strings.Contains(name, ".")
	if !search || !missing {
		return written
	}
	if res := r.fromHosts(name); res.code == 0 {
		return res
	}
	conf, _ := readResolvConf(r.env.resolvConfPath()) // no file means no search domains
	if strings.Count(name, ".") >= conf.ndots {
		return written
	}
	for _, domain := range conf.search {
		candidate := name + "." + domain
		if !validName(candidate) {
			continue
		}
		res := r.resolve(ctx, candidate)
		if res.code == 0 {
			return res
		}
		// A passing failure must not send the caller to a namesake in a later domain.
		if res.code != NotFound && old != nil && old.source == candidate {
			return res
		}
		written.denied = written.denied && res.denied
	}
	return written
}

func (r *Resolver) fromHosts(name string) result {
	addrs := slices.DeleteFunc(readHosts(r.env.hostsPath(), name), func(a netip.Addr) bool {
		return a.Is4() && r.cfg.NoIPv4 || a.Is6() && r.cfg.NoIPv6
	})
	if len(addrs) == 0 {
		return result{code: NotFound}
	}
	return result{addrs: addrs, ttl: hostsTTL, source: r.env.hostsPath()}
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
