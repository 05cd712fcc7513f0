package config

import (
	"net/netip"
	"strings"

	"gateway/internal/config/nginxconf"
	"gateway/internal/net/cidr"
	"gateway/internal/sys/errlog"
)

// Network parses an address or network of n, and warns as nginx does of bits beyond its mask.
func (l *Loader) Network(n *nginxconf.Node, text string) (netip.Prefix, bool) {
	network, exact, ok := cidr.Parse(text)
	if ok && !exact {
		l.Logf(errlog.Warn, n.Pos, "low address bits of %s are meaningless", text)
	}
	return network, ok
}

// DefineComputed defines the "$name" of a map or its like.
func (l *Loader) DefineComputed(n *nginxconf.Node, target string, cache bool, get func(Session) string) error {
	name, ok := strings.CutPrefix(target, "$")
	if !ok {
		return n.Errorf(`invalid variable name "%s"`, target)
	}
	_, err := l.Define(Variable[Session]{Name: name, CacheIfUsed: cache, Get: func(s Session) (string, bool) { return get(s), true }})
	return err
}
