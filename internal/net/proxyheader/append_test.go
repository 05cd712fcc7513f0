package proxyheader

import (
	"net/netip"
	"testing"
)

// FuzzWrittenHeaderIsReadBack covers both families, and a mix of them.
func FuzzWrittenHeaderIsReadBack(f *testing.F) {
	f.Add("192.0.2.1:1", "192.0.2.2:65535")
	f.Add("[2001:db8::1]:1", "192.0.2.2:2")
	f.Add("[fe80::1%eth0]:0", "[ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff]:65535")
	f.Add("", "192.0.2.2:2")
	plain := func(a netip.AddrPort) netip.AddrPort {
		return netip.AddrPortFrom(a.Addr().WithZone("").Unmap(), a.Port())
	}
	f.Fuzz(func(t *testing.T, from, to string) {
		source, _ := netip.ParseAddrPort(from)
		destination, _ := netip.ParseAddrPort(to)
		line := Append(nil, source, destination)
		want := Header{Length: len(line)}
		if source.IsValid() && destination.IsValid() {
			want.Source, want.Destination = plain(source), plain(destination)
		}
		if got, err := Parse(line); err != nil || got != want {
			t.Errorf("%q gave %+v, %v", line, got, err)
		}
	})
}
