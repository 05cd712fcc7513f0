package ssl

import (
	"crypto/sha1"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strconv"
	"strings"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/http/uri"
	"gateway/internal/net/certcheck"
	"gateway/internal/net/tlsopt"
)

// ofConnection is a variable that has a value on TLS connections, unless that is empty.
func ofConnection[S inbound.Session](name string, get func(*inbound.TLSState) string) config.Variable[S] {
	return config.Variable[S]{Name: name, Get: func(r S) (string, bool) {
		if r.Connection().TLS == nil {
			return "", false
		}
		value := get(r.Connection().TLS)
		return value, value != ""
	}}
}

func ofClient[S inbound.Session](name string, get func(*x509.Certificate) string) config.Variable[S] {
	return ofConnection[S](name, func(s *inbound.TLSState) string {
		if len(s.PeerCertificates) == 0 {
			return ""
		}
		return get(s.PeerCertificates[0])
	})
}

// variables takes what judges a session's client certificate.
func variables[S inbound.Session](verdict func(S) *certcheck.Error) config.Variables[S] {
	const date = "Jan _2 15:04:05 2006 GMT"
	return config.Variables[S]{
		ofConnection[S]("ssl_protocol", func(s *inbound.TLSState) string { return tlsopt.ProtocolName(s.Version) }),
		ofConnection[S]("ssl_cipher", func(s *inbound.TLSState) string { return tlsopt.CipherName(s.CipherSuite) }),
		ofConnection[S]("ssl_curve", func(s *inbound.TLSState) string { return tlsopt.CurveName(s.CurveID) }),
		ofConnection[S]("ssl_server_name", func(s *inbound.TLSState) string { return s.ServerName }),
		ofConnection[S]("ssl_alpn_protocol", func(s *inbound.TLSState) string { return s.NegotiatedProtocol }),
		ofConnection[S]("ssl_session_reused", func(s *inbound.TLSState) string {
			return map[bool]string{true: "r", false: "."}[s.DidResume]
		}),
		{Name: "ssl_client_verify", Get: func(r S) (string, bool) {
			if r.Connection().TLS == nil {
				return "", false
			} else if len(r.Connection().TLS.PeerCertificates) == 0 {
				return "NONE", true
			} else if failure := verdict(r); failure != nil {
				return "FAILED:" + failure.Text, true
			}
			return "SUCCESS", true
		}},
		ofConnection[S]("ssl_ciphers", func(s *inbound.TLSState) string { return s.Offer.CipherNames() }),
		ofConnection[S]("ssl_curves", func(s *inbound.TLSState) string { return s.Offer.CurveNames() }),
		ofConnection[S]("ssl_sigalgs", func(s *inbound.TLSState) string { return s.Offer.SignatureNames() }),
		ofConnection[S]("ssl_session_id", func(s *inbound.TLSState) string { return fmt.Sprintf("%x", s.SessionID) }),
		// Early data and ECH are never accepted, and crypto/tls does not tell which signatures it used.
		// nginx leaves these empty too, with an OpenSSL that lacks them.
		{Name: "ssl_early_data"}, {Name: "ssl_ech_status"}, {Name: "ssl_ech_outer_server_name"}, {Name: "ssl_sigalg"}, {Name: "ssl_client_sigalg"},
		ofClient[S]("ssl_client_raw_cert", rawCertificate),
		ofClient[S]("ssl_client_escaped_cert", func(c *x509.Certificate) string { return uri.Escape(rawCertificate(c), uri.Component) }),
		ofClient[S]("ssl_client_cert", func(c *x509.Certificate) string {
			return strings.ReplaceAll(strings.TrimSuffix(rawCertificate(c), "\n"), "\n", "\n\t")
		}),
		ofClient[S]("ssl_client_s_dn", func(c *x509.Certificate) string { return distinguishedName(c.RawSubject, false) }),
		ofClient[S]("ssl_client_i_dn", func(c *x509.Certificate) string { return distinguishedName(c.RawIssuer, false) }),
		ofClient[S]("ssl_client_s_dn_legacy", func(c *x509.Certificate) string { return distinguishedName(c.RawSubject, true) }),
		ofClient[S]("ssl_client_i_dn_legacy", func(c *x509.Certificate) string { return distinguishedName(c.RawIssuer, true) }),
		ofClient[S]("ssl_client_serial", serialNumber),
		ofClient[S]("ssl_client_fingerprint", func(c *x509.Certificate) string { return fmt.Sprintf("%x", sha1.Sum(c.Raw)) }),
		ofClient[S]("ssl_client_v_start", func(c *x509.Certificate) string { return c.NotBefore.UTC().Format(date) }),
		ofClient[S]("ssl_client_v_end", func(c *x509.Certificate) string { return c.NotAfter.UTC().Format(date) }),
		ofClient[S]("ssl_client_v_remain", func(c *x509.Certificate) string { return strconv.Itoa(max(int(time.Until(c.NotAfter).Hours()/24), 0)) }),
	}
}

func serialNumber(c *x509.Certificate) string {
	digits := fmt.Sprintf("%02X", c.SerialNumber.Bytes())
	if c.SerialNumber.Sign() < 0 {
		return "-" + digits
	}
	return digits
}

func rawCertificate(c *x509.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}))
}
