package ssl

import (
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/httpcore"
	"gateway/internal/tlsopt"
	"gateway/internal/uri"
)

// ofConnection is a variable that has a value on TLS connections, unless that is empty.
func ofConnection(name string, get func(*httpcore.TLSState) string) httpcore.Variable {
	return httpcore.Variable{Name: name, Get: func(r *httpcore.Request) (string, bool) {
		if r.Conn.TLS == nil {
			return "", false
		}
		value := get(r.Conn.TLS)
		return value, value != ""
	}}
}

func ofClient(name string, get func(*x509.Certificate) string) httpcore.Variable {
	return ofConnection(name, func(s *httpcore.TLSState) string {
		if len(s.PeerCertificates) == 0 {
			return ""
		}
		return get(s.PeerCertificates[0])
	})
}

func variables() []httpcore.Variable {
	const date = "Jan _2 15:04:05 2006 GMT"
	return []httpcore.Variable{
		ofConnection("ssl_protocol", func(s *httpcore.TLSState) string { return tlsopt.ProtocolName(s.Version) }),
		ofConnection("ssl_cipher", func(s *httpcore.TLSState) string { return tlsopt.CipherName(s.CipherSuite) }),
		ofConnection("ssl_curve", func(s *httpcore.TLSState) string { return tlsopt.CurveName(s.CurveID) }),
		ofConnection("ssl_server_name", func(s *httpcore.TLSState) string { return s.ServerName }),
		ofConnection("ssl_alpn_protocol", func(s *httpcore.TLSState) string { return s.NegotiatedProtocol }),
		ofConnection("ssl_session_reused", func(s *httpcore.TLSState) string {
			return map[bool]string{true: "r", false: "."}[s.DidResume]
		}),
		ofConnection("ssl_client_verify", clientVerify),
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
		ofClient("ssl_client_serial", func(c *x509.Certificate) string { return fmt.Sprintf("%02X", c.SerialNumber.Bytes()) }),
		ofClient("ssl_client_fingerprint", func(c *x509.Certificate) string { return fmt.Sprintf("%x", sha1.Sum(c.Raw)) }),
		ofClient("ssl_client_v_start", func(c *x509.Certificate) string { return c.NotBefore.UTC().Format(date) }),
		ofClient("ssl_client_v_end", func(c *x509.Certificate) string { return c.NotAfter.UTC().Format(date) }),
		ofClient("ssl_client_v_remain", func(c *x509.Certificate) string { return strconv.Itoa(max(int(time.Until(c.NotAfter).Hours()/24), 0)) }),
	}
}

func clientVerify(s *httpcore.TLSState) string {
	if len(s.PeerCertificates) == 0 {
		return "NONE"
	}
	if failure := verdict(s); failure != nil {
		return "FAILED:" + failure.Text
	}
	return "SUCCESS"
}

func rawCertificate(c *x509.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}))
}

var attributeNames = map[string]string{
	"2.5.4.3": "CN", "2.5.4.4": "SN", "2.5.4.5": "serialNumber", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST",
	"2.5.4.9": "street", "2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "title", "2.5.4.17": "postalCode", "2.5.4.42": "GN",
	"1.2.840.113549.1.9.1": "emailAddress", "0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

// distinguishedName prints a name as OpenSSL does: by RFC 2253, or in its legacy "/C=../CN=.." form.
func distinguishedName(raw []byte, legacy bool) string {
	var sequence pkix.RDNSequence
	if _, err := asn1.Unmarshal(raw, &sequence); err != nil {
		return ""
	}
	var parts []string
	for _, set := range sequence {
		var pairs []string
		for _, attribute := range set {
			name, ok := attributeNames[attribute.Type.String()]
			if !ok {
				name = attribute.Type.String()
			}
			pairs = append(pairs, name+"="+escapeAttribute(fmt.Sprint(attribute.Value), legacy))
		}
		parts = append(parts, strings.Join(pairs, "+"))
	}
	if legacy {
		return "/" + strings.Join(parts, "/")
	}
	slices.Reverse(parts)
	return strings.Join(parts, ",")
}

func escapeAttribute(value string, legacy bool) string {
	var out []byte
	for i := range len(value) {
		switch c := value[i]; {
		case (c < ' ' || c > '~') && legacy:
			out = fmt.Appendf(out, `\x%02X`, c)
		case c < ' ' || c > '~':
			out = fmt.Appendf(out, `\%02X`, c)
		case legacy && (c == '/' || c == '+'),
			!legacy && (strings.IndexByte(`,+"\<>;`, c) >= 0 || i == 0 && c == '#' || c == ' ' && (i == 0 || i == len(value)-1)):
			out = append(out, '\\', c)
		default:
			out = append(out, c)
		}
	}
	return string(out)
}
