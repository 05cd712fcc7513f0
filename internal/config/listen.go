package config

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"gateway/internal/config/nginxconf"
	"gateway/internal/sys/hostio"
)

// ListenAddresses parses the first argument of a listen directive, whose port may be a range.
// With a defaultPort of "", the argument must have a port.
func ListenAddresses(n *nginxconf.Node, defaultPort string) ([]hostio.ListenSpec, error) {
	text := n.Args[0]
	bad := func(what string) error { return n.Errorf(`%s in "%s" of the "listen" directive`, what, text) }
	if path, ok := strings.CutPrefix(text, "unix:"); ok {
		if path == "" {
			return nil, bad("no path in the unix domain socket")
		}
		return []hostio.ListenSpec{{Path: path}}, nil
	}
	host, portText := text, defaultPort
	if colon := strings.LastIndexByte(text, ':'); colon > strings.LastIndexByte(text, ']') {
		host, portText = text[:colon], text[colon+1:]
	} else if strings.Trim(text, "0123456789-") == "" && text != "" {
		host, portText = "*", text
	}
	firstText, lastText, isRange := strings.Cut(portText, "-")
	if !isRange {
		lastText = firstText
	}
	first, firstOK := nginxconf.ParseNumber(firstText)
	last, lastOK := nginxconf.ParseNumber(lastText)
	switch {
	case !firstOK || !lastOK || min(first, last) < 1 || max(first, last) > 65535:
		return nil, bad("invalid port")
	case last < first:
		return nil, bad("invalid port range")
	}
	ips, problem := lookupListenHost(host)
	if problem != "" {
		return nil, bad(problem)
	}
	var specs []hostio.ListenSpec
	for i, ip := range ips {
		ips[i] = ip.Unmap()
		for port := first; port <= last && !slices.Contains(ips[:i], ips[i]); port++ {
			specs = append(specs, hostio.ListenSpec{Addr: netip.AddrPortFrom(ips[i], uint16(port))})
		}
	}
	return specs, nil
}

func lookupListenHost(host string) (ips []netip.Addr, problem string) {
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil && ip.Is6() == strings.HasPrefix(host, "[") {
		return []netip.Addr{ip}, ""
	}
	switch {
	case host == "*":
		return []netip.Addr{netip.IPv4Unspecified()}, ""
	case host == "":
		return nil, "no host"
	case host[0] == '[':
		return nil, "invalid IPv6 address"
	}
	ips, err := net.DefaultResolver.LookupNetIP(context.Background(), "ip", host)
	if err != nil {
		return nil, "host not found"
	}
	return ips, ""
}

// ListenOption applies a parameter of listen that is about the socket, whatever it serves.
func ListenOption(spec *hostio.ListenSpec, n *nginxconf.Node, arg string) error {
	name, value, _ := strings.Cut(arg, "=")
	sizes := map[string]*int{
		"backlog": &spec.Backlog, "rcvbuf": &spec.ReceiveBuffer, "sndbuf": &spec.SendBuffer, "fastopen": new(int),
	}
	switch {
	case arg == "bind", arg == "deferred", arg == "multipath": // a Multipath TCP client falls back by itself
	case arg == "reuseport":
		spec.ReusePort = true
	case arg == "transparent":
		spec.Transparent = true
	case arg == "ipv6only=on", arg == "ipv6only=off":
		spec.DualStack = value == "off"
	case sizes[name] != nil:
		size, ok := nginxconf.ParseSize(value)
		if !ok || size == 0 {
			return n.Errorf(`invalid %s "%s"`, name, arg)
		}
		*sizes[name] = int(size)
	case name == "so_keepalive":
		if !parseKeepAlive(spec, value) {
			return n.Errorf(`invalid so_keepalive value: "%s"`, value)
		}
	default:
		return n.BadParameter(arg)
	}
	return nil
}

func parseKeepAlive(spec *hostio.ListenSpec, value string) bool {
	spec.KeepAlive = value != "off"
	if value == "on" || value == "off" {
		return true
	}
	parts := append(strings.SplitN(value, ":", 3), "", "")
	for i, field := range []*time.Duration{&spec.KeepIdle, &spec.KeepInterval} {
		var ok bool
		*field, ok = nginxconf.ParseDuration(parts[i])
		if !ok && parts[i] != "" {
			return false
		}
	}
	count, ok := nginxconf.ParseNumber(parts[2])
	spec.KeepCount = int(count)
	return (ok || parts[2] == "") && strings.Trim(value, ":") != ""
}
