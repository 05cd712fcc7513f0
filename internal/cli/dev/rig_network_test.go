package dev

import (
	"net/netip"
	"testing"

	"gateway/internal/net/netio"
)

func TestARigReachesOnlyWhatItWasGiven(t *testing.T) {
	addr := netip.MustParseAddrPort
	n := newNetwork(Options{Hosts: map[string][]netip.Addr{"db.internal": {netip.MustParseAddr("192.0.2.5")}}})
	n.redis = &movableRedis{names: []string{RedisName}}
	n.setListeners([]Listener{{Asked: addr("0.0.0.0:80"), Addr: addr("127.0.0.1:4000")}})
	undo, err := n.Lead("192.0.2.9:80", addr("127.0.0.1:5000"))
	if err != nil {
		t.Fatal(err)
	}
	n.allowed = []netio.Addr{{IP: addr("127.0.0.1:3001")}, {IP: addr("127.0.0.1:4000")}, {IP: addr("127.0.0.1:5000")}}
	reached := func(from string) netip.AddrPort {
		if to, ok := (&Rig{Network: n}).destination(netio.Addr{IP: addr(from)}, false); ok {
			return to.IP
		}
		return refusing
	}
	for from, want := range map[string]netip.AddrPort{
		"192.0.2.1:80":          refusing,
		"[2001:db8::1]:80":      refusing,
		"[::ffff:192.0.2.1]:80": refusing,
		"127.63.128.1:80":       refusing,
		"192.0.2.9:81":          refusing,
		"192.0.2.9:80":          addr("127.0.0.1:5000"),
		"192.0.2.5:5432":        addr("192.0.2.5:5432"),
		"127.0.0.1:80":          addr("127.0.0.1:4000"),
		"127.0.0.1:3000":        refusing,
		"127.0.0.1:0":           refusing,
		"0.0.0.0:3000":          refusing,
		"127.0.0.1:3001":        addr("127.0.0.1:3001"),
	} {
		if got := reached(from); got != want {
			t.Errorf("%s leads to %s, want %s", from, got, want)
		}
	}
	undo()
	if got := reached("192.0.2.9:80"); got != refusing {
		t.Errorf("a stub that has gone leads to %s", got)
	}
	for _, target := range []string{"localhost", RedisName, "a:b", "", "http://a"} {
		if _, err := n.Lead(target, refusing); err == nil {
			t.Errorf("%q was taken", target)
		}
	}
}
