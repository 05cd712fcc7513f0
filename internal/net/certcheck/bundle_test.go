package certcheck

import (
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"slices"
	"testing"
	"time"
)

func (id *identity) plain() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.cert.Raw})
}

func (id *identity) marked(marks trustMarks) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "TRUSTED CERTIFICATE", Bytes: slices.Concat(id.cert.Raw, must(asn1.Marshal(marks)))})
}

func TestTrustSettings(t *testing.T) {
	t.Parallel()
	root := issue("root", nil, -time.Hour)
	middle := issue("middle", root, -time.Hour)
	peer := []*x509.Certificate{issue("leaf", middle, -time.Hour).cert, middle.cert}
	client, server := []oid{purposes[x509.ExtKeyUsageClientAuth]}, []oid{purposes[x509.ExtKeyUsageServerAuth]}
	other := must(ParseRoots(issue("other", nil, -time.Hour).plain()))
	for name, c := range map[string]struct {
		file []byte
		want *Error
	}{
		"no settings":           {root.marked(trustMarks{}), nil},
		"trusted":               {root.marked(trustMarks{Trusted: client}), nil},
		"rejected for servers":  {root.marked(trustMarks{Rejected: server}), nil},
		"trusted for servers":   {root.marked(trustMarks{Trusted: server}), errPurpose},
		"rejected for all":      {root.marked(trustMarks{Trusted: client, Rejected: []oid{oidAnyPurpose}}), errPurpose},
		"rejected copy":         {slices.Concat(root.marked(trustMarks{Rejected: client}), root.plain()), errPurpose},
		"rejected intermediate": {slices.Concat(root.plain(), middle.marked(trustMarks{Rejected: client})), errPurpose},
	} {
		trust := Trust{Roots: other.With(must(ParseRoots(c.file))), Depth: 1}
		if got := trust.Verify(peer, x509.ExtKeyUsageClientAuth); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
	if must(ParseRoots(root.plain())).Digest == must(ParseRoots(root.marked(trustMarks{Rejected: client}))).Digest {
		t.Error("trust settings leave the digest as it was")
	}
	damaged := pem.EncodeToMemory(&pem.Block{Type: "TRUSTED CERTIFICATE", Bytes: slices.Concat(middle.cert.Raw, []byte{0x30, 9})})
	if _, err := ParseRoots(slices.Concat(root.plain(), damaged)); err == nil {
		t.Error("damaged trust settings were passed over")
	}
}
