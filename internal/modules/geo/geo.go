// Package geo is ngx_http_geo_module: variables whose value is looked up by an
// address. It reads no database but the configuration.
package geo

import (
	"net/netip"
	"slices"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/net/cidr"
	"gateway/internal/sys/errlog"
)

// Module returns the module.
func Module() *config.Module {
	return &config.Module{Name: "geo", Directives: []config.Directive{
		{Name: "geo", In: conf.HTTP | conf.Stream, Args: conf.Between(1, 2), Block: true, Repeat: true, Set: setGeo},
	}}
}

// forwarded is a session whose client may be a proxy that names its own.
type forwarded interface{ ForwardedFor() string }

type table struct {
	source    *config.Var // nil for the client's address
	proxies   cidr.List
	recursive bool
	volatile  bool
	fallback  string

	networks map[netip.Prefix]string
	lengths  []int // of the networks, longest first

	ranged bool
	ranges []*addressRange // in the order written
	index  rangeIndex
}

func setGeo(l *config.Loader, n *conf.Node) error {
	t := &table{networks: map[netip.Prefix]string{}}
	if len(n.Args) == 2 {
		name, ok := strings.CutPrefix(n.Args[0], "$")
		if !ok {
			return n.Errorf(`invalid variable name "%s"`, name)
		}
		t.source = l.Var(name)
	}
	for _, entry := range n.Block {
		if err := t.add(l, entry); err != nil {
			return err
		}
	}
	t.index, t.ranges = indexRanges(t.ranges), nil
	for network := range t.networks {
		t.lengths = append(t.lengths, network.Bits())
	}
	slices.SortFunc(t.lengths, func(a, b int) int { return b - a })
	t.lengths = slices.Clone(slices.Compact(t.lengths))
	return l.DefineComputed(n, n.Args[len(n.Args)-1], !t.volatile, t.lookup)
}

func (t *table) add(l *config.Loader, entry *conf.Node) error {
	switch bare := len(entry.Args) == 0; {
	case entry.HasBlock:
		return entry.Errorf(`unexpected "{"`)
	case l.Scope.Protocol == conf.Stream && (entry.Name == "proxy" || entry.Name == "proxy_recursive"):
		return entry.Errorf(`"%s" is not allowed in a stream's "geo" block: there is no X-Forwarded-For`, entry.Name)
	case bare && entry.Name == "ranges":
		t.ranged = true
		if len(t.networks) > 0 {
			return entry.Errorf(`the "ranges" directive must be the first directive inside "geo" block`)
		}
	case bare && entry.Name == "proxy_recursive":
		t.recursive = true
	case bare && entry.Name == "volatile":
		t.volatile = true
	case len(entry.Args) != 1:
		return entry.Errorf("invalid number of the geo parameters")
	case entry.Name == "default":
		t.fallback = entry.Args[0]
	case t.ranged && entry.Name != "proxy":
		r, err := parseRange(entry)
		t.ranges = append(t.ranges, r)
		return err
	default:
		return t.addNetwork(l, entry)
	}
	return nil
}

func (t *table) addNetwork(l *config.Loader, entry *conf.Node) error {
	text := entry.Name
	if text == "proxy" || text == "delete" {
		text = entry.Args[0]
	}
	network, ok := l.Network(entry, text)
	switch old, known := t.networks[network]; {
	case !ok:
		return entry.Errorf(`invalid network "%s"`, text)
	case entry.Name == "proxy":
		t.proxies = append(t.proxies, network)
	case entry.Name == "delete":
		delete(t.networks, network)
		if !known {
			l.Logf(errlog.Warn, entry.Pos, `no network "%s" to delete`, text)
		}
	default:
		t.networks[network] = entry.Args[0]
		if known {
			l.Logf(errlog.Warn, entry.Pos, `duplicate network "%s", value: "%s", old value: "%s"`, text, entry.Args[0], old)
		}
	}
	return nil
}

// address is what to look up. As in nginx, a bad one counts as 255.255.255.255.
func (t *table) address(s config.Session) netip.Addr {
	addr := s.ClientAddr()
	if t.source != nil {
		text, _ := t.source.Get(s)
		addr, _ = netip.ParseAddr(text)
	}
	if request, ok := s.(forwarded); ok && t.proxies.Contains(addr) {
		if client, ok := t.proxies.Forwarded(request.ForwardedFor(), t.recursive); ok {
			addr = client.Addr()
		}
	}
	if !addr.IsValid() {
		return netip.AddrFrom4([4]byte{255, 255, 255, 255})
	}
	return addr.Unmap()
}

func (t *table) lookup(s config.Session) string {
	addr := t.address(s)
	if value, ok := t.index.find(addr); ok {
		return value
	}
	for _, bits := range t.lengths {
		network, _ := addr.Prefix(bits) // too long for IPv4 gives a prefix that is no key
		if value, ok := t.networks[network]; ok {
			return value
		}
	}
	return t.fallback
}
