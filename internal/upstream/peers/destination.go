package peers

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"gateway/internal/config"
	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/sys/ascii"
	"gateway/internal/upstream/balance"
)

// Destination is the host of a *_pass directive.
type Destination struct {
	// Host is as it was written, without the port. HasPort tells whether one followed it.
	Host    string
	HasPort bool
	Dial    dial.Target
	// Group is set by Bind or Find. It is nil if variables gave an address that no group has.
	Group *Group

	dynamic *results // counts the tries if there is no group
}

// Bind gives d the upstream block of its name, or else a group of the addresses that it has now.
func (f *Family) Bind(l *config.Loader, d *Destination) error {
	reg, key := f.registries.Of(l.Config), literalKey(d.Dial)
	block := reg.block(d)
	if block != nil && d.HasPort {
		return fmt.Errorf(`upstream "%s" may not have port %d`, block.Name, d.Dial.Port)
	}
	d.Group = cmp.Or(block, reg.literal[key])
	if d.Group != nil {
		return nil
	}
	addrs, found := lookUpAtLoad(l, d.Dial)
	if !found {
		return errors.New(`host not found in upstream "` + d.Host + `"`)
	}
	d.Group = &Group{Name: key.String(), scope: l.Scope, members: []balance.Member{{Server: balance.NewServer(key.String()), Addrs: addrs}}}
	if reg.literal == nil {
		reg.literal = map[dial.Target]*Group{}
	}
	reg.literal[key], reg.all = d.Group, append(reg.all, d.Group)
	return nil
}

// Find is Bind for a host that variables gave. As in nginx, a name is sought among the
// groups before DNS is asked.
func (f *Family) Find(cfg *config.Config, d *Destination) {
	reg := f.registries.Of(cfg)
	d.Group, d.dynamic = nil, reg.dynamic
	if !d.HasPort {
		d.Group = reg.block(d)
	}
	if d.Group == nil {
		d.Group = reg.literal[literalKey(d.Dial)]
	}
}

func (reg *registry) block(d *Destination) *Group {
	if d.Dial.Addr.Path != "" {
		return nil
	}
	return reg.blocks[ascii.Lower(d.Host)]
}

func literalKey(address dial.Target) dial.Target {
	address.Name = ascii.Lower(address.Name)
	return address
}

// WithoutPort returns the host of host:port.
func WithoutPort(authority string) string {
	if colon := strings.LastIndexByte(authority, ':'); colon > strings.LastIndexByte(authority, ']') {
		return authority[:colon]
	}
	return authority
}

// ParseAddress returns what is wrong, if anything, in nginx's words.
func ParseAddress(text string, usualPort uint16) (address dial.Target, problem string) {
	if !dial.IsUnix(text) && !strings.HasPrefix(text, "[") && strings.Count(text, ":") > 1 {
		return address, "invalid port"
	}
	if !dial.IsUnix(text) && strings.ContainsFunc(text, func(c rune) bool { return c <= ' ' }) {
		return address, "invalid host"
	}
	return dial.ReadTarget(text, usualPort)
}

func withPort(ips []netip.Addr, port uint16) []netio.Addr {
	addrs := make([]netio.Addr, len(ips))
	for i, ip := range ips {
		addrs[i].IP = netip.AddrPortFrom(ip, port)
	}
	return addrs
}
