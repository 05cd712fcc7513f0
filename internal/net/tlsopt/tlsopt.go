// Package tlsopt turns OpenSSL's names for protocols, ciphers and curves into
// crypto/tls's numbers, and back. It also owns which sessions a server resumes.
// It opens no files and no sockets.
package tlsopt

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
)

var protocols = []struct {
	name    string
	version uint16
}{
	{"SSLv2", 0}, {"SSLv3", 0},
	{"TLSv1", tls.VersionTLS10}, {"TLSv1.1", tls.VersionTLS11}, {"TLSv1.2", tls.VersionTLS12}, {"TLSv1.3", tls.VersionTLS13},
}

// Protocols gives the range of versions that ssl_protocols names. SSLv2 and SSLv3
// are passed over, as by OpenSSL today. Below a gap in the list nothing is
// allowed, since a range cannot leave a version out.
func Protocols(names []string) (lowest, highest uint16, err error) {
	chosen := map[uint16]bool{}
next:
	for _, name := range names {
		for _, protocol := range protocols {
			if strings.EqualFold(protocol.name, name) {
				chosen[protocol.version], highest = true, max(highest, protocol.version)
				continue next
			}
		}
		return 0, 0, fmt.Errorf(`invalid value "%s"`, name)
	}
	if highest == 0 {
		return 0, 0, errors.New("SSLv2 and SSLv3 are not supported")
	}
	for lowest = highest; chosen[lowest-1]; {
		lowest--
	}
	return lowest, highest, nil
}

// ProtocolName is a version as $ssl_protocol gives it.
func ProtocolName(version uint16) string {
	for _, protocol := range protocols[2:] {
		if protocol.version == version {
			return protocol.name
		}
	}
	return "unknown"
}

var curves = map[string]tls.CurveID{
	"x25519": tls.X25519, "x25519mlkem768": tls.X25519MLKEM768,
	"prime256v1": tls.CurveP256, "secp256r1": tls.CurveP256, "p-256": tls.CurveP256,
	"secp384r1": tls.CurveP384, "p-384": tls.CurveP384, "secp521r1": tls.CurveP521, "p-521": tls.CurveP521,
}

// Curves gives those of ssl_ecdh_curve's list that Go has; "auto" gives nil.
func Curves(list string) (ids []tls.CurveID, err error) {
	for name := range strings.SplitSeq(list, ":") {
		if id, ok := curves[strings.ToLower(name)]; ok {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 && list != "auto" {
		return nil, fmt.Errorf(`SSL_CTX_set1_curves_list("%s") failed (no curve in it is supported)`, list)
	}
	return ids, nil
}

// CurveName is a curve as $ssl_curve gives it.
func CurveName(id tls.CurveID) string {
	switch id {
	case 0:
		return ""
	case tls.CurveP256:
		return "prime256v1"
	case tls.CurveP384:
		return "secp384r1"
	case tls.CurveP521:
		return "secp521r1"
	}
	return id.String()
}
