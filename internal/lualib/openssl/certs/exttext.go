package certs

import (
	"fmt"
	"net/netip"
	"strings"

	tag "golang.org/x/crypto/cryptobyte/asn1"

	"gateway/internal/lualib/openssl/objects"
)

// Text describes the value as "openssl x509 -text" does. One that is not known has dots for its unprintable bytes.
func (e Extension) Text() string {
	object, _ := objects.Find(e.ID)
	r := newReader(e.Value)
	if text := r.describe(object.Short); r.finished() && text != "" {
		return text
	}
	text := []byte(string(e.Value))
	for i, b := range text {
		if b > '~' || b < ' ' && b != '\n' && b != '\r' {
			text[i] = '.'
		}
	}
	return string(text)
}

func colonHex(b []byte) string { return strings.ReplaceAll(fmt.Sprintf("% X", b), " ", ":") }

// join describes each of the elements that are left.
func (r *reader) join(separator string, describe func(*reader) string) string {
	var parts []string
	for r.more() {
		parts = append(parts, describe(r))
	}
	return strings.Join(parts, separator)
}

func (r *reader) describe(extension string) string {
	switch extension {
	case "subjectKeyIdentifier":
		return colonHex(r.enter(tag.OCTET_STRING).String)
	case "nsComment":
		return string(r.enter(tag.IA5String).String)
	case "crlNumber":
		return r.integer().String()
	case "keyUsage", "nsCertType":
		var set []string
		bits := r.bits()
		for i, name := range bitNames[extension] {
			if bits.At(i) == 1 {
				set = append(set, name[1])
			}
		}
		return strings.Join(set, ", ")
	case "basicConstraints":
		c, err := ParseBasicConstraints(r.element(tag.SEQUENCE))
		r.expect(err == nil)
		text := "CA:" + strings.ToUpper(fmt.Sprint(c.CA))
		if c.PathLength >= 0 {
			text += fmt.Sprint(", pathlen:", c.PathLength)
		}
		return text
	}
	switch list := r.enter(tag.SEQUENCE); extension {
	case "extendedKeyUsage":
		return list.join(", ", func(r *reader) string { return r.object().Long })
	case "subjectAltName", "issuerAltName":
		return list.join(", ", (*reader).generalText)
	case "authorityInfoAccess", "subjectInfoAccess":
		return list.join("\n", func(r *reader) string {
			access := r.enter(tag.SEQUENCE)
			return access.object().Long + " - " + access.generalText()
		})
	case "crlDistributionPoints", "freshestCRL":
		return list.join("\n", func(r *reader) string {
			return "Full Name:\n  " + r.enter(tag.SEQUENCE).enter(explicit(0)).enter(explicit(0)).join("\n  ", (*reader).generalText)
		})
	case "certificatePolicies":
		return list.join("\n", (*reader).policyText)
	case "authorityKeyIdentifier":
		text := list.join("\n", (*reader).authorityText)
		if !strings.Contains(text, "\n") {
			return strings.TrimPrefix(text, "keyid:")
		}
		return text
	}
	return ""
}

func (r *reader) generalText() string {
	name := r.generalName()
	switch name.Type {
	case "DirName":
		text, err := nameText([]byte(name.Value))
		r.expect(err == nil)
		return "DirName:" + text
	case "IP":
		address, _ := netip.ParseAddr(name.Value)
		if !address.Is6() {
			return "IP Address:" + name.Value
		}
		b, groups := address.As16(), make([]string, 8)
		for i := range groups {
			groups[i] = fmt.Sprintf("%X", int(b[2*i])<<8|int(b[2*i+1]))
		}
		return "IP Address:" + strings.Join(groups, ":")
	case "email", "DNS", "URI":
		return name.Type + ":" + name.Value
	}
	return name.Value
}

func (r *reader) policyText() string {
	policy := r.enter(tag.SEQUENCE)
	text := "Policy: " + policy.object().Long
	if !policy.more() {
		return text
	}
	return text + policy.enter(tag.SEQUENCE).join("", func(r *reader) string {
		qualifier := r.enter(tag.SEQUENCE)
		if qualifier.object().Short != "id-qt-cps" {
			return "\n  User Notice:"
		}
		return "\n  CPS: " + string(qualifier.enter(tag.IA5String).String)
	})
}

func (r *reader) authorityText() string {
	if r.PeekASN1Tag(explicit(1)) {
		return r.enter(explicit(1)).join("\n", (*reader).generalText)
	}
	t, contents := r.next()
	if t == tag.Tag(0).ContextSpecific() {
		return "keyid:" + colonHex(contents)
	}
	return "serial:" + colonHex(contents)
}
