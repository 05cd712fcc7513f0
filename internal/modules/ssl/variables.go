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
	"gateway/internal/http/httpcore"
	"gateway/internal/http/uri"
	"gateway/internal/net/tlsopt"
)

// ofConnection is a variable that has a value on TLS connections, unless that is empty.
func ofConnection(name string, get func(*httpcore.TLSState) string) config.Variable[*httpcore.Request] {
	return config.Variable[*httpcore.Request]{Name: name, Get: func(r *httpcore.Request) (string, bool) {
		if r.Conn.TLS == nil {
			return "", false
		}
		value := get(r.Conn.TLS)
		return value, value != ""
	}}
}

func ofClient(name string, get func(*x509.Certificate) string) config.Variable[*httpcore.Request] {
	return ofConnection(name, func(s *httpcore.TLSState) string {
		if len(s.PeerCertificates) == 0 {
			return ""
		}
		return get(s.PeerCertificates[0])
	})
}

func variables() config.Variables[*httpcore.Request] {
	const date = "Jan _2 15:04:05 2006 GMT"
	return config.Variables[*httpcore.Request]{
		ofConnection("ssl_protocol", func(s *httpcore.TLSState) string { return tlsopt.ProtocolName(s.Version) }),
		ofConnection("ssl_cipher", func(s *httpcore.TLSState) string { return tlsopt.CipherName(s.CipherSuite) }),
		ofConnection("ssl_curve", func(s *httpcore.TLSState) string { return tlsopt.CurveName(s.CurveID) }),
		ofConnection("ssl_server_name", func(s *httpcore.TLSState) string { return s.ServerName }),
		ofConnection("ssl_alpn_protocol", func(s *httpcore.TLSState) string { return s.NegotiatedProtocol }),
		ofConnection("ssl_session_reused", func(s *httpcore.TLSState) string {
			return map[bool]string{true: "r", false: "."}[s.DidResume]
		}),
		{Name: "ssl_client_verify", Get: clientVerify},
		// Sessions have no id here, and early data is never accepted.
		{Name: "ssl_session_id"},
		{Name: "ssl_early_data"},
		ofClient("ssl_client_raw_cert", rawCertificate),
		ofClient("ssl_client_escaped_cert", func(c *x509.Certificate) string { return uri.Escape(rawCertificate(c), uri.Component) }),
		ofClient("ssl_client_cert", func(c *x509.Certificate) string {
			return strings.ReplaceAll(strings.TrimSuffix(rawCertificate(c), "\n"), "\n", "\n\t")
		}),
		ofClient("ssl_client_s_dn", func(c *x509.Certificate) string { return distinguishedName(c.RawSubject, false) }),
		ofClient("ssl_client_i_dn", func(c *x509.Certificate) string { return distinguishedName(c.RawIssuer, false) }),
		ofClient("ssl_client_s_dn_legacy", func(c *x509.Certificate) string { return distinguishedName(c.RawSubject, true) }),
		ofClient("ssl_client_i_dn_legacy", func(c *x509.Certificate) string { return distinguishedName(c.RawIssuer, true) }),
		ofClient("ssl_client_serial", serialNumber),
		ofClient("ssl_client_fingerprint", func(c *x509.Certificate) string { return fmt.Sprintf("%x", sha1.Sum(c.Raw)) }),
		ofClient("ssl_client_v_start", func(c *x509.Certificate) string { return c.NotBefore.UTC().Format(date) }),
		ofClient("ssl_client_v_end", func(c *x509.Certificate) string { return c.NotAfter.UTC().Format(date) }),
		ofClient("ssl_client_v_remain", func(c *x509.Certificate) string { return strconv.Itoa(max(int(time.Until(c.NotAfter).Hours()/24), 0)) }),
	}
}

func clientVerify(r *httpcore.Request) (string, bool) {
	if r.Conn.TLS == nil {
		return "", false
	}
	if len(r.Conn.TLS.PeerCertificates) == 0 {
		return "NONE", true
	}
	if failure := verdict(r); failure != nil {
		return "FAILED:" + failure.Text, true
	}
	return "SUCCESS", true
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
