package inbound

import (
	"cmp"
	"net/netip"
	"os"
	"strconv"
	"time"

	"gateway/internal/config"
)

// PortText is the port of an address, or "" if it has none.
func PortText(addr netip.AddrPort) string {
	if addr.Port() == 0 {
		return ""
	}
	return strconv.Itoa(int(addr.Port()))
}

// Variables returns those of the connection, the process and the clock.
func Variables[S Session]() config.Variables[S] {
	always := func(name string, get func(S) string) config.Variable[S] {
		return config.Variable[S]{Name: name, Get: func(s S) (string, bool) { return get(s), true }}
	}
	ofClient := func(name string, get func(netip.AddrPort, string) string) config.Variable[S] {
		return config.Variable[S]{Name: name, CacheIfUsed: true, Get: func(s S) (string, bool) { return get(s.Client()), true }}
	}
	ofProxy := func(name string, get func(*ProxyHeader) string) config.Variable[S] {
		return config.Variable[S]{Name: name, Get: func(s S) (value string, found bool) {
			if header := s.Connection().Proxy; header != nil {
				value = get(header)
			}
			return value, value != ""
		}}
	}
	clock := func(name, layout string) config.Variable[S] {
		return config.Variable[S]{Name: name, Append: func(dst []byte, _ S) ([]byte, bool) { return time.Now().AppendFormat(dst, layout), true }}
	}
	host, pid := hostname(), strconv.Itoa(os.Getpid())
	return config.Variables[S]{
		ofClient("remote_addr", func(_ netip.AddrPort, text string) string { return text }),
		ofClient("remote_port", func(addr netip.AddrPort, _ string) string { return PortText(addr) }),
		ofClient("binary_remote_addr", func(addr netip.AddrPort, text string) string { return cmp.Or(string(addr.Addr().AsSlice()), text) }),
		always("server_addr", func(s S) string { return s.Connection().LocalText }),
		always("server_port", func(s S) string { return PortText(s.Connection().Local) }),
		ofProxy("proxy_protocol_addr", func(p *ProxyHeader) string { return p.Source.Addr().String() }),
		ofProxy("proxy_protocol_port", func(p *ProxyHeader) string { return PortText(p.Source) }),
		ofProxy("proxy_protocol_server_addr", func(p *ProxyHeader) string { return p.Destination.Addr().String() }),
		ofProxy("proxy_protocol_server_port", func(p *ProxyHeader) string { return PortText(p.Destination) }),
		{Name: "proxy_protocol_tlv_", Prefix: func(s S, name string) (string, bool) {
			if header := s.Connection().Proxy; header != nil {
				return header.TLVs.Get(name)
			}
			return "", false
		}},
		{Name: "connection", Append: func(dst []byte, s S) ([]byte, bool) { return strconv.AppendUint(dst, s.Connection().Number, 10), true }},
		always("nginx_version", func(S) string { return config.Version }),
		always("hostname", func(S) string { return host }),
		// A later module's variable of the same name replaces this one: with Lua, each worker has its own.
		always("pid", func(S) string { return pid }),
		{Name: "msec", Append: func(dst []byte, _ S) ([]byte, bool) {
			return config.AppendSeconds(dst, time.Duration(time.Now().UnixNano())), true
		}},
		clock("time_iso8601", "2006-01-02T15:04:05-07:00"),
		clock("time_local", "02/Jan/2006:15:04:05 -0700"),
	}
}
