package certcheck

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// canonicalName is a distinguished name in a form that ignores string types, ASCII
// case and spacing. A name is under another if it begins with it.
type canonicalName string

func canonical(der []byte) canonicalName {
	var sequence pkix.RDNSequence
	if !decode(der, &sequence) {
		return canonicalName(fmt.Sprintf("#%x;", der))
	}
	var name strings.Builder
	for _, set := range sequence {
		var attributes []string
		for _, attribute := range set {
			if attribute.Value == nil { // of a type that encoding/asn1 does not read
				return canonicalName(fmt.Sprintf("#%x;", der))
			}
			words := strings.FieldsFunc(fmt.Sprint(attribute.Value), func(c rune) bool { return c == ' ' || '\t' <= c && c <= '\r' })
			attributes = append(attributes, fmt.Sprintf("%s=%q", attribute.Type, lowerASCII(strings.Join(words, " "))))
		}
		slices.Sort(attributes)
		name.WriteString(strings.Join(attributes, "+") + ";")
	}
	return canonicalName(name.String())
}

// lowerASCII leaves other letters alone: Unicode's folding would make the Kelvin sign a "k".
func lowerASCII(s string) string {
	text := []byte(s)
	for i, c := range text {
		if 'A' <= c && c <= 'Z' {
			text[i] += 'a' - 'A'
		}
	}
	return string(text)
}

var (
	oidCommonName = oid{2, 5, 4, 3}
	oidEmail      = oid{1, 2, 840, 113549, 1, 9, 1}
)

func subjectValues(c *x509.Certificate, id asn1.ObjectIdentifier) (values []string) {
	for _, attribute := range c.Subject.Names {
		if attribute.Type.Equal(id) {
			values = append(values, fmt.Sprint(attribute.Value))
		}
	}
	return values
}

// MatchesHost reports whether cert is for host. Like OpenSSL, it falls back on the
// common names of a certificate that lists no DNS names.
func MatchesHost(cert *x509.Certificate, host string) bool {
	names := cert.DNSNames
	if len(names) == 0 {
		names = subjectValues(cert, oidCommonName)
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return cert.VerifyHostname(host) == nil || slices.Contains(names, host)
	}
	return host != "" && slices.ContainsFunc(names, func(name string) bool { return covers(lowerASCII(name), lowerASCII(host)) })
}

const labelCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-"

// covers matches a name that may have a star at either end of its first label, above two more labels.
func covers(pattern, host string) bool {
	first, domain, _ := strings.Cut(pattern, ".")
	before, after, wild := strings.Cut(first, "*")
	if !wild || before != "" && after != "" || !strings.Contains(strings.Trim(domain, "."), ".") {
		return pattern == host
	}
	label, hostDomain, _ := strings.Cut(host, ".")
	if hostDomain != domain || label == "" || strings.Trim(label, labelCharacters) != "" {
		return pattern == host
	}
	return strings.HasPrefix(label, before) && strings.HasSuffix(label, after) && (first == "*" || !strings.HasPrefix(label, "xn--"))
}
