package certs

import (
	"bytes"
	"crypto/sha1"
	"encoding/asn1"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"net"
	"slices"
	"strconv"
	"strings"

	tag "golang.org/x/crypto/cryptobyte/asn1"

	"gateway/internal/lualib/openssl/objects"
	"gateway/internal/lualib/openssl/pkey"
)

// A Context has what an extension's text may refer to. Any of it may be missing.
type Context struct {
	// Subject and Issuer are the same pointer for a certificate that issues itself.
	Subject, Issuer *Document
	IssuerKey       *pkey.Key
	// Config is the text of an OpenSSL configuration file, for "@section".
	Config string
}

// An item is "name" or "name:value" in an extension's text.
type item struct{ name, value string }

// namedBits has the name in a configuration and the name that is printed, for each bit.
type namedBits [][2]string

var bitNames = map[string]namedBits{
	"keyUsage": {
		{"digitalSignature", "Digital Signature"}, {"nonRepudiation", "Non Repudiation"}, {"keyEncipherment", "Key Encipherment"},
		{"dataEncipherment", "Data Encipherment"}, {"keyAgreement", "Key Agreement"}, {"keyCertSign", "Certificate Sign"},
		{"cRLSign", "CRL Sign"}, {"encipherOnly", "Encipher Only"}, {"decipherOnly", "Decipher Only"},
	},
	"nsCertType": {
		{"client", "SSL Client"}, {"server", "SSL Server"}, {"email", "S/MIME"}, {"objsign", "Object Signing"},
		{"reserved", "Unused"}, {"sslCA", "SSL CA"}, {"emailCA", "S/MIME CA"}, {"objCA", "Object Signing CA"},
	},
}

// NewExtension makes an extension from text in the syntax of x509v3_config(5).
func NewExtension(id, text string, c Context) (Extension, error) {
	oid, err := objects.Parse(id)
	if err != nil {
		return Extension{}, err
	}
	text, critical := strings.CutPrefix(text, "critical,")
	value, err := c.value(objects.Of(oid).Short, strings.TrimSpace(text))
	if err != nil {
		return Extension{}, fmt.Errorf("error in extension: %w", err)
	}
	return Extension{oid.String(), critical, value}, nil
}

func (c Context) value(name, text string) ([]byte, error) {
	if digits, ok := strings.CutPrefix(text, "DER:"); ok {
		return parseHex(digits)
	}
	if typed, ok := strings.CutPrefix(text, "ASN1:"); ok {
		return typedValue(typed)
	}
	switch name {
	case "subjectKeyIdentifier":
		return c.subjectKeyID(text)
	case "nsComment":
		return wrap(tag.IA5String, []byte(text)), nil
	case "noCheck":
		return asn1.NullBytes, nil
	}
	items, err := c.items(text)
	if err != nil {
		return nil, err
	}
	switch name {
	case "basicConstraints":
		return basicConstraints(items)
	case "keyUsage", "nsCertType":
		return bitNames[name].marshal(items)
	case "authorityKeyIdentifier":
		return c.authorityKeyID(items)
	case "nameConstraints":
		return nameConstraints(items)
	}
	var elements [][]byte
	for _, it := range items {
		e, err := listElement(name, it)
		if err != nil {
			return nil, err
		}
		elements = append(elements, e)
	}
	return Sequence(elements...), nil
}

// items splits a list at its commas, or takes the lines of the section that it names.
func (c Context) items(text string) (items []item, err error) {
	parts, separator := strings.Split(text, ","), ":"
	if wanted, ok := strings.CutPrefix(text, "@"); ok {
		parts, separator = nil, "="
		section := ""
		for line := range strings.Lines(c.Config) {
			line, _, _ = strings.Cut(line, "#")
			line = strings.TrimSpace(line)
			if strings.HasPrefix(line, "[") {
				section = strings.Trim(line, "[] \t")
			} else if section == wanted && line != "" {
				parts = append(parts, line)
			}
		}
	}
	for _, part := range parts {
		name, value, _ := strings.Cut(part, separator)
		items = append(items, item{strings.TrimSpace(name), strings.TrimSpace(value)})
	}
	if len(items) == 0 || slices.ContainsFunc(items, func(it item) bool { return it.name == "" }) {
		return nil, fmt.Errorf("invalid extension string %q", text)
	}
	return items, nil
}

func parseHex(digits string) ([]byte, error) {
	return hex.DecodeString(strings.ReplaceAll(digits, ":", ""))
}

func typedValue(text string) ([]byte, error) {
	kind, value, _ := strings.Cut(text, ":")
	switch strings.TrimSuffix(strings.ToUpper(kind), "STRING") {
	case "UTF8":
		return wrap(tag.UTF8String, []byte(value)), nil
	case "IA5":
		return wrap(tag.IA5String, []byte(value)), nil
	case "NULL":
		return asn1.NullBytes, nil
	}
	return nil, fmt.Errorf("unsupported ASN1 type %q: give the value as DER", kind)
}

// generalName drops the number that makes a name unique within a section, as in "DNS.1".
func (it item) generalName() ([]byte, error) {
	if it.value == "" || it.value == "copy" || it.value == "move" {
		return nil, fmt.Errorf("missing value of %q", it.name)
	}
	kind, _, _ := strings.Cut(it.name, ".")
	return GeneralName{kind, it.value}.Marshal()
}

func listElement(extension string, it item) ([]byte, error) {
	switch extension {
	case "extendedKeyUsage":
		return Identifier(it.name)
	case "certificatePolicies":
		id, err := Identifier(it.name)
		return Sequence(id), err
	case "subjectAltName", "issuerAltName":
		return it.generalName()
	case "crlDistributionPoints", "freshestCRL":
		name, err := it.generalName()
		return Sequence(wrap(explicit(0), wrap(explicit(0), name))), err
	case "authorityInfoAccess", "subjectInfoAccess":
		method, kind, _ := strings.Cut(it.name, ";")
		id, idErr := Identifier(method)
		name, err := item{kind, it.value}.generalName()
		return Sequence(id, name), errors.Join(idErr, err)
	case "tlsfeature":
		n, err := strconv.ParseUint(strings.NewReplacer("status_request_v2", "17", "status_request", "5").Replace(it.name), 10, 16)
		return integer(big.NewInt(int64(n))), err
	}
	return nil, fmt.Errorf("extension setting not supported for %s: give the value as DER", extension)
}

func basicConstraints(items []item) ([]byte, error) {
	c := BasicConstraints{PathLength: -1}
	for _, it := range items {
		value := strings.ToLower(it.value)
		n, err := strconv.ParseUint(value, 10, 31)
		switch {
		case it.name == "CA" && slices.Contains([]string{"true", "y", "yes"}, value):
			c.CA = true
		case it.name == "CA" && slices.Contains([]string{"false", "n", "no"}, value):
			c.CA = false
		case it.name == "pathlen" && err == nil:
			c.PathLength = int(n)
		default:
			return nil, fmt.Errorf("invalid value %s:%s", it.name, it.value)
		}
	}
	return c.Marshal()
}

func (names namedBits) marshal(items []item) ([]byte, error) {
	bits := asn1.BitString{Bytes: make([]byte, 2)}
	for _, it := range items {
		i := slices.IndexFunc(names, func(n [2]string) bool { return it.name == n[0] || it.name == n[1] })
		if i < 0 {
			return nil, fmt.Errorf("unknown bit string argument %q", it.name)
		}
		bits.Bytes[i/8] |= 0x80 >> (i % 8)
		bits.BitLength = max(bits.BitLength, i+1)
	}
	bits.Bytes = bits.Bytes[:(bits.BitLength+7)/8]
	return asn1.Marshal(bits)
}

func nameConstraints(items []item) ([]byte, error) {
	var subtrees [2][]byte
	for _, it := range items {
		side, kind, _ := strings.Cut(it.name, ";")
		name, err := item{kind, it.value}.generalName()
		if address, mask, ok := strings.Cut(it.value, "/"); ok && strings.HasPrefix(kind, "IP") {
			name, err = addressRange(net.ParseIP(address), net.ParseIP(mask))
		}
		i := slices.Index([]string{"permitted", "excluded"}, side)
		if err != nil || i < 0 {
			return nil, fmt.Errorf("invalid syntax %s:%s", it.name, it.value)
		}
		subtrees[i] = append(subtrees[i], Sequence(name)...)
	}
	for i, list := range subtrees {
		if list != nil {
			subtrees[i] = wrap(explicit(uint8(i)), list)
		}
	}
	return Sequence(subtrees[:]...), nil
}

func addressRange(address, mask net.IP) ([]byte, error) {
	if address.To4() != nil {
		address, mask = address.To4(), mask.To4()
	}
	if address == nil || mask == nil {
		return nil, errMalformed
	}
	return wrap(tag.Tag(tagAddress).ContextSpecific(), address, mask), nil
}

func keyID(publicKey []byte) ([]byte, error) {
	bits, err := KeyBits(publicKey)
	sum := sha1.Sum(bits)
	return sum[:], err
}

func (c Context) subjectKeyID(text string) ([]byte, error) {
	if text != "hash" {
		id, err := parseHex(text)
		return wrap(tag.OCTET_STRING, id), err
	}
	if c.Subject == nil {
		return nil, errors.New("no subject details")
	}
	id, err := keyID(c.Subject.PublicKey)
	return wrap(tag.OCTET_STRING, id), err
}

// authorityKeyID leaves out, as OpenSSL 3 does, whatever a self-signed certificate does not ask for "always".
func (c Context) authorityKeyID(items []item) ([]byte, error) {
	asked := map[item]bool{}
	for _, it := range items {
		if it.name != "keyid" && it.name != "issuer" || it.value != "" && it.value != "always" {
			return nil, fmt.Errorf("unknown option %s:%s", it.name, it.value)
		}
		asked[it] = true
	}
	if c.Issuer == nil {
		return nil, errors.New("no issuer certificate")
	}
	selfSigned := c.Subject == c.Issuer
	if c.Subject != nil && c.IssuerKey != nil {
		selfSigned = bytes.Equal(c.Subject.PublicKey, c.IssuerKey.PublicDER())
	}
	var fields []byte
	if asked[item{"keyid", "always"}] || asked[item{"keyid", ""}] && !selfSigned {
		id, err := c.issuerKeyID(selfSigned)
		if err == nil {
			fields = wrap(tag.Tag(0).ContextSpecific(), id)
		} else if asked[item{"keyid", "always"}] {
			return nil, err
		}
	}
	if asked[item{"issuer", "always"}] || asked[item{"issuer", ""}] && !selfSigned && fields == nil {
		serial := newReader(integer(c.Issuer.Serial)).enter(tag.INTEGER).String
		fields = slices.Concat(fields, wrap(explicit(1), wrap(explicit(tagDirectory), c.Issuer.Issuer)), wrap(tag.Tag(2).ContextSpecific(), serial))
	}
	return Sequence(fields), nil
}

func (c Context) issuerKeyID(selfSigned bool) ([]byte, error) {
	stated := objects.Named("subjectKeyIdentifier").String()
	for _, e := range c.Issuer.Extensions {
		if e.ID == stated && (c.Subject != c.Issuer || selfSigned) {
			if id := newReader(e.Value).enter(tag.OCTET_STRING); id.more() {
				return id.String, nil
			}
		}
	}
	if c.Subject == c.Issuer && c.IssuerKey != nil {
		return keyID(c.IssuerKey.PublicDER())
	}
	return nil, errors.New("unable to get issuer keyid")
}
