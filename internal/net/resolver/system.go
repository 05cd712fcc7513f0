package resolver

import (
	"cmp"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// Port is the port of a DNS server whose address names none.
const Port = 53

func (e *Env) hostsPath() string      { return cmp.Or(e.HostsFile, "/etc/hosts") }
func (e *Env) resolvConfPath() string { return cmp.Or(e.ResolvConf, "/etc/resolv.conf") }

// LocalServers returns the name servers of a file in resolv.conf's format, or
// of the system's if path is empty.
func (e *Env) LocalServers(path string) ([]netip.AddrPort, error) {
	conf, err := readResolvConf(cmp.Or(path, e.resolvConfPath()))
	return conf.servers, err
}

type resolvConf struct {
	servers []netip.AddrPort
	search  []string
	ndots   int
}

// readResolvConf and readHosts run only when DNS is asked, so reading the file
// each time is cheap, and an edit needs no reload.
func readResolvConf(path string) (resolvConf, error) {
	file, err := dns.ClientConfigFromFile(path)
	if err != nil {
		return resolvConf{}, err
	}
	conf := resolvConf{ndots: file.Ndots}
	for _, server := range file.Servers {
		if addr, err := netip.ParseAddr(server); err == nil {
			conf.servers = append(conf.servers, netip.AddrPortFrom(addr, Port))
		}
	}
	for _, domain := range file.Search {
		if strings.HasPrefix(domain, "#") || strings.HasPrefix(domain, ";") {
			break
		}
		conf.search = append(conf.search, strings.ToLower(strings.Trim(domain, ".")))
	}
	return conf, nil
}

func readHosts(path, name string) []netip.Addr {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	var addrs []netip.Addr
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		for i := 1; i < len(fields); i++ {
			if !strings.EqualFold(strings.TrimSuffix(fields[i], "."), name) {
				continue
			}
			if addr, err := netip.ParseAddr(fields[0]); err == nil {
				addrs = append(addrs, addr.Unmap())
			}
		}
	}
	return addrs
}

// reachable drops the IPv6 addresses on a host without IPv6, unless there are no
// others. Container runtimes write "::1 localhost" into the hosts file regardless.
func (e *Env) reachable(addrs []netip.Addr) []netip.Addr {
	if !slices.ContainsFunc(addrs, netip.Addr.Is4) || !slices.ContainsFunc(addrs, netip.Addr.Is6) || e.hasIPv6() {
		return addrs
	}
	return slices.DeleteFunc(addrs, netip.Addr.Is6)
}

// hasIPv6 judges as the C library does for nginx's AI_ADDRCONFIG: ::1 counts
// only on a host that has nothing but its loopback addresses.
func (e *Env) hasIPv6() bool {
	list := net.InterfaceAddrs
	if e.InterfaceAddrs != nil {
		list = e.InterfaceAddrs
	}
	own, err := list()
	if err != nil {
		return true
	}
	loopback6, other4 := false, false
	for _, addr := range own {
		network, ok := addr.(*net.IPNet)
		switch {
		case !ok:
		case network.IP.To4() != nil:
			other4 = other4 || !network.IP.Equal(net.IPv4(127, 0, 0, 1))
		case network.IP.IsLoopback():
			loopback6 = true
		default:
			return true
		}
	}
	return loopback6 && !other4
}
