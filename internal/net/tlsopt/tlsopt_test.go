package tlsopt

import (
	"crypto/tls"
	"strings"
	"testing"
)

func TestCiphers(t *testing.T) {
	for list, want := range map[string]string{
		"ECDHE-RSA-AES128-GCM-SHA256:DHE-RSA-AES128-SHA": "ECDHE-RSA-AES128-GCM-SHA256",
		"EECDH+AESGCM:!aRSA":                             "ECDHE-ECDSA-AES256-GCM-SHA384 ECDHE-ECDSA-AES128-GCM-SHA256",
		"!CHACHA20:CHACHA20:AES128-SHA":                  "AES128-SHA",
		"kRSA:-AES128:-SHA1:AES128-SHA@STRENGTH":         "AES256-GCM-SHA384 AES128-SHA",
		"RC4:+HIGH":                                      "",
	} {
		ids, _, err := Ciphers(list)
		var names []string
		for _, id := range ids {
			names = append(names, CipherName(id))
		}
		if got := strings.Join(names, " "); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", list, got, err, want)
		}
	}
}

func TestProtocolsNeverAllowWhatIsNotListed(t *testing.T) {
	for list, want := range map[string][2]uint16{
		"TLSv1.2 TLSv1.3":     {tls.VersionTLS12, tls.VersionTLS13},
		"SSLv3 TLSv1 TLSv1.1": {tls.VersionTLS10, tls.VersionTLS11},
		"TLSv1 TLSv1.2":       {tls.VersionTLS12, tls.VersionTLS12},
		"SSLv3":               {},
		"TLSv2":               {},
	} {
		lowest, highest, err := Protocols(strings.Fields(list))
		if [2]uint16{lowest, highest} != want || (err != nil) != (want[0] == 0) {
			t.Errorf("%s: got %x to %x, %v", list, lowest, highest, err)
		}
	}
}
