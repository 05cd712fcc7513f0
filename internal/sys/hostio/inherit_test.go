package hostio

import (
	"net/netip"
	"path/filepath"
	"testing"
)

func TestAnInheritedSocketIsKnownByItsAddressAndKind(t *testing.T) {
	t.Parallel()
	loopback := netip.MustParseAddrPort("127.0.0.1:0")
	for _, spec := range []ListenSpec{{Addr: loopback}, {Addr: loopback, Datagram: true}, {Path: filepath.Join(t.TempDir(), "s")}} {
		file, err := Direct{}.Listen(spec)
		if err != nil {
			t.Fatal(err)
		}
		got, err := SpecOf(int(file.Fd()))
		if spec.Path == "" {
			spec.Addr = netip.AddrPortFrom(loopback.Addr(), got.Addr.Port())
		}
		if err != nil || got.Key() != spec.Key() || spec.Adopt(int(file.Fd())) != nil {
			t.Errorf("%s came back as %s, %v", spec.Key(), got.Key(), err)
		}
		_ = file.Close()
	}
	if (ListenSpec{Addr: loopback}).Key() == (ListenSpec{Addr: loopback, Datagram: true}).Key() {
		t.Error("TCP and UDP have one key")
	}
}
