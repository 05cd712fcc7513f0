package certs

import (
	"encoding/asn1"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/cryptobyte"
	tag "golang.org/x/crypto/cryptobyte/asn1"

	"gateway/internal/lualib/openssl/objects"
)

// An Attribute is a part of a distinguished name. Its value has the bytes that are stored.
type Attribute struct {
	objects.Object
	Value string
}

// Attributes reads a distinguished name.
func Attributes(name []byte) (list []Attribute, err error) {
	r := newReader(name).enter(tag.SEQUENCE)
	for r.more() {
		for set := r.enter(tag.SET); set.more(); {
			a := set.enter(tag.SEQUENCE)
			object := a.object()
			_, value := a.next()
			list = append(list, Attribute{object, string(value)})
		}
	}
	if !r.finished() {
		return nil, errMalformed
	}
	return list, nil
}

// attributeRules has OpenSSL's string type and longest value, where they are not UTF-8 and unbounded.
var attributeRules = map[string]struct {
	kind    tag.Tag
	longest int
}{
	"C": {tag.PrintableString, 2}, "jurisdictionC": {tag.PrintableString, 2}, "serialNumber": {tag.PrintableString, 64},
	"dnQualifier": {tag.PrintableString, 0}, "emailAddress": {tag.IA5String, 128}, "DC": {tag.IA5String, 0},
	"CN": {tag.UTF8String, 64}, "O": {tag.UTF8String, 64}, "OU": {tag.UTF8String, 64},
	"L": {tag.UTF8String, 128}, "ST": {tag.UTF8String, 128},
}

// AddAttribute returns a distinguished name with one more part at its end.
func AddAttribute(name []byte, id, value string) ([]byte, error) {
	parts, err := Elements(name)
	if err != nil {
		return nil, err
	}
	identifier, err := Identifier(id)
	if err != nil {
		return nil, err
	}
	object, _ := objects.Find(id)
	rule, bounded := attributeRules[object.Short]
	if !bounded {
		rule.kind = tag.UTF8String
	}
	length := utf8.RuneCountInString(value)
	switch {
	case rule.longest > 0 && length > rule.longest:
		return nil, errors.New("string too long")
	case bounded && length == 0 || rule.longest == 2 && length < 2:
		return nil, errors.New("string too short")
	case !utf8.ValidString(value) || rule.kind != tag.UTF8String && length != len(value):
		return nil, errors.New("illegal characters")
	}
	return Sequence(append(parts, wrap(tag.SET, Sequence(identifier, wrap(rule.kind, []byte(value)))))...), nil
}

func nameText(name []byte) (string, error) {
	attributes, err := Attributes(name)
	var text strings.Builder
	for _, a := range attributes {
		text.WriteString("/" + a.Short + "=" + a.Value)
	}
	return text.String(), err
}

// generalTypes are lua-resty-openssl's names for the kinds of GeneralName, by tag.
var generalTypes = []string{"OtherName", "email", "DNS", "X400", "DirName", "EdiParty", "URI", "IP", "RID"}

const (
	tagDirectory = 4
	tagAddress   = 7
	tagObject    = 8
)

// A GeneralName is one of a certificate's alternative names, or a place that it refers to.
type GeneralName struct {
	// Value is text, except that of a DirName, which is DER.
	Type, Value string
}

// ParseGeneralName reads one element.
func ParseGeneralName(der []byte) (GeneralName, error) {
	r := newReader(der)
	name := r.generalName()
	if !r.finished() {
		return name, errMalformed
	}
	return name, nil
}

func (r *reader) generalName() GeneralName {
	t, contents := r.next()
	number := int(t & 0x1f)
	if t&0xc0 != tag.Tag(0).ContextSpecific() || number >= len(generalTypes) {
		r.expect(false)
		return GeneralName{}
	}
	name := GeneralName{generalTypes[number], string(contents)}
	switch name.Type {
	case "IP":
		address, ok := netip.AddrFromSlice(contents)
		r.expect(ok)
		name.Value = address.String()
	case "OtherName", "X400", "EdiParty", "RID":
		name.Value = name.Type + ":<unsupported>"
	}
	return name
}

// Marshal writes an email address, a DNS name, a URI, an IP address or a registered id. The type's case does not matter.
func (n GeneralName) Marshal() ([]byte, error) {
	kind := strings.ToLower(n.Type)
	if long, ok := map[string]string{
		"rfc822name": "email", "rfc822": "email", "dnsname": "dns", "uniformresourceidentifier": "uri", "ipaddress": "ip",
	}[kind]; ok {
		kind = long
	}
	number := slices.IndexFunc(generalTypes, func(t string) bool { return strings.EqualFold(t, kind) })
	contents := []byte(n.Value)
	switch {
	case number < 0:
		return nil, fmt.Errorf("unknown type %s", n.Type)
	case number == tagAddress:
		address, err := netip.ParseAddr(n.Value)
		if err != nil || address.Zone() != "" {
			return nil, fmt.Errorf("invalid IP address %s", n.Value)
		}
		contents = address.AsSlice()
	case number == tagObject:
		id, err := Identifier(n.Value)
		if err != nil {
			return nil, err
		}
		contents = newReader(id).enter(tag.OBJECT_IDENTIFIER).String
	case kind != "email" && kind != "dns" && kind != "uri":
		return nil, fmt.Errorf("setting type %s is currently not supported", n.Type)
	}
	return wrap(tag.Tag(number).ContextSpecific(), contents), nil
}

// ParseAccess reads an element of authorityInfoAccess. The place is a general name, in DER.
func ParseAccess(der []byte) (method objects.Object, place []byte, err error) {
	r := newReader(der).enter(tag.SEQUENCE)
	method = r.object()
	if !r.more() {
		return method, nil, errMalformed
	}
	return method, r.String, nil
}

// PointNames returns the general names in an element of crlDistributionPoints.
func PointNames(der []byte) ([][]byte, error) {
	r := newReader(der).enter(tag.SEQUENCE)
	var names cryptobyte.String
	if r.PeekASN1Tag(explicit(0)) {
		r.expect(r.enter(explicit(0)).ReadOptionalASN1(&names, nil, explicit(0)))
	}
	if *r.failed {
		return nil, errMalformed
	}
	return Elements(Sequence(names))
}

// BasicConstraints says whether a certificate is a CA's. A PathLength below zero is not set.
type BasicConstraints struct {
	CA         bool `asn1:"optional"`
	PathLength int  `asn1:"optional,default:-1"`
}

// ParseBasicConstraints reads the value of that extension.
func ParseBasicConstraints(der []byte) (BasicConstraints, error) {
	r := newReader(der).enter(tag.SEQUENCE)
	c := BasicConstraints{r.boolean(), -1}
	if r.more() {
		r.expect(r.ReadASN1Integer(&c.PathLength))
	}
	if !r.finished() {
		return c, errMalformed
	}
	return c, nil
}

// Marshal is the reverse of ParseBasicConstraints.
func (c BasicConstraints) Marshal() ([]byte, error) { return asn1.Marshal(c) }
