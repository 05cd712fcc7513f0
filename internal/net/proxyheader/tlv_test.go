package proxyheader

import (
	"math/rand/v2"
	"testing"
)

func TestTLVs(t *testing.T) {
	const fields = "\x01\x00\x02h2" + "\x20\x00\x0b\x01\x00\x00\x01\x00\x22\x00\x03bob" + "\xea\x00\x01v" + "\x02\x00\x09cut"
	header, err := Parse([]byte(binarySignature + "\x21\x11\x00" + string(rune(12+len(fields))) + "\x7f\x00\x00\x01\x7f\x00\x00\x02\x00\x01\x00\x02" + fields + "GET"))
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for name, want := range map[string]string{
		"alpn": "h2", "0x01": "h2", "0xea": "v", "ssl_cn": "bob", "ssl_0x22": "bob", "ssl_verify": "256",
		"authority": "", "0x22": "", "cn": "", "ssl_alpn": "", "0x101": "", "netns": "",
	} {
		if got, found := header.TLVs.Get(name); got != want || found != (want != "") {
			t.Errorf("%s: got %q, %v, want %q", name, got, found, want)
		}
		for range 200 {
			damaged := []byte(fields[:1+random.IntN(len(fields))])
			damaged[random.IntN(len(damaged))] = byte(random.IntN(40))
			if got, _ := TLVs(damaged).Get(name); len(got) > len(damaged)+10 {
				t.Errorf("%s of %q: got %q", name, damaged, got)
			}
		}
	}
}
