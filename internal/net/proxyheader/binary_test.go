package proxyheader

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"hash/crc32"
	"net/netip"
	"strings"
	"testing"
)

func TestBinaryHeaderSaysWhatWasVerified(t *testing.T) {
	const addresses = "\xc0\x00\x02\x01\xc0\x00\x02\x02\x00\x01\x00\x02"
	ada := []*x509.Certificate{{Subject: pkix.Name{CommonName: "ada"}}}
	for want, handshake := range map[string]TLS{
		"\x01\x00\x00\x00\x01":                {State: &tls.ConnectionState{}, Verified: true},
		"\x07\x00\x00\x00\x01\x22\x00\x03ada": {State: &tls.ConnectionState{PeerCertificates: ada}},
		"\x05\x00\x00\x00\x00\x22\x00\x03ada": {State: &tls.ConnectionState{PeerCertificates: ada, DidResume: true}, Verified: true},
	} {
		got := Client{Source: netip.MustParseAddrPort("192.0.2.1:1"), Destination: netip.MustParseAddrPort("192.0.2.2:2"), TLS: &handshake}.Binary()
		if string(got[12:14]) != "\x21\x11" || string(got[16:28]) != addresses || string(got[31:len(got)-7]) != want {
			t.Errorf("got %q, want the fields %q", got, want)
		}
	}
}

func FuzzBinaryHeaderIsReadBack(f *testing.F) {
	f.Add("192.0.2.1:1", "192.0.2.2:2", "site.test", 1)
	f.Add("[fe80::1%eth0]:1", "192.0.2.2:2", "long", 16000)
	f.Add("", "[::1]:2", "", 0)
	f.Fuzz(func(t *testing.T, from, to, name string, repeats int) {
		source, _ := netip.ParseAddrPort(from)
		destination, _ := netip.ParseAddrPort(to)
		name = strings.Repeat(name[:min(len(name), 8)], min(max(repeats, 0), 16000))
		state := &tls.ConnectionState{ServerName: name, PeerCertificates: []*x509.Certificate{{Subject: pkix.Name{CommonName: name}}}}
		data := Client{Source: source, Destination: destination, TLS: &TLS{State: state}}.Binary()
		h, err := Parse(data)
		if err != nil || h.Length != len(data) {
			t.Fatalf("%d bytes were read as %+v, %v", len(data), h, err)
		}
		if named := source.IsValid() && destination.IsValid(); named != h.Source.IsValid() ||
			named && (h.Source.Addr() != source.Addr().WithZone("").Unmap() || h.Destination.Port() != destination.Port()) {
			t.Errorf("%v to %v was read as %v to %v", source, destination, h.Source, h.Destination)
		}
		sum := binary.BigEndian.Uint32(data[len(data)-4:])
		clear(data[len(data)-4:])
		if sum != crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) {
			t.Error("the checksum is wrong")
		}
	})
}
