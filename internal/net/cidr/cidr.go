// Package cidr parses networks as nginx's configuration writes them, and finds
// a client's address behind trusted proxies. It does no I/O.
package cidr

import (
	"net/netip"
	"slices"
	"strings"
)

// Parse reads an address or a network. exact is false if bits beyond the mask were set.
func Parse(text string) (network netip.Prefix, exact, ok bool) {
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		return netip.PrefixFrom(addr, addr.BitLen()), true, true
	}
	network, err := netip.ParsePrefix(text)
	return network.Masked(), network == network.Masked(), err == nil
}

// List is a set of networks.
type List []netip.Prefix

// Contains reports whether addr, or the IPv4 address that it maps, is in one of them.
func (list List) Contains(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return slices.ContainsFunc(list, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// Forwarded reads a list such as X-Forwarded-For, which a trusted proxy sent. It
// returns the last address or, with recursive, the last that is not trusted.
func (list List) Forwarded(header string, recursive bool) (client netip.AddrPort, found bool) {
	for {
		header = strings.TrimRight(header, " ,")
		cut := strings.LastIndexAny(header, " ,") + 1
		hop, err := netip.ParseAddrPort(header[cut:])
		if err != nil {
			addr, err := netip.ParseAddr(header[cut:])
			if err != nil {
				return client, found
			}
			hop = netip.AddrPortFrom(addr, 0)
		}
		// A zone is free text, which must not reach $remote_addr.
		if hop.Addr().Zone() != "" {
			return client, found
		}
		if !recursive || !list.Contains(hop.Addr()) {
			return hop, true
		}
		client, found, header = hop, true, header[:cut]
	}
}
