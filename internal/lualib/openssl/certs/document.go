// Package certs reads, changes, signs and writes certificates, certificate requests
// and revocation lists field by field, as OpenSSL does. crypto/x509 cannot: it makes
// them whole from a template, and refuses many that OpenSSL reads. Deciding whom to
// trust is left to certcheck. It knows nothing of Lua.
package certs

import (
	"bytes"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"math/big"
	"time"

	"golang.org/x/crypto/cryptobyte"
	tag "golang.org/x/crypto/cryptobyte/asn1"

	"gateway/internal/lualib/openssl/objects"
	"gateway/internal/lualib/openssl/pkey"
)

// A Kind of document is named as in PEM.
type Kind string

// The kinds of Document.
const (
	Certificate    Kind = "CERTIFICATE"
	Request        Kind = "CERTIFICATE REQUEST"
	RevocationList Kind = "X509 CRL"
)

// These are OpenSSL's reasons.
var (
	errMalformed = errors.New("nested asn1 error: malformed data")
	errTruncated = errors.New("not enough data: the DER is cut short")
	errNoPEM     = errors.New("no start line: no PEM block of this type")
)

// A Document has the fields of any Kind. Names, keys and the algorithm are in DER.
type Document struct {
	Kind                       Kind
	Version                    int // from 1
	Serial                     *big.Int
	Issuer, Subject, PublicKey []byte
	// NotBefore and NotAfter are also a list's last and next update. The latter may be zero there.
	NotBefore, NotAfter time.Time
	Extensions          []Extension
	Revoked             []Revoked
	// Other has a certificate's unique ids, or a request's attributes besides its extensions.
	Other                []byte
	Algorithm, Signature []byte
}

// An Extension has a dotted identifier, and a value in DER.
type Extension struct {
	ID       string
	Critical bool
	Value    []byte
}

// Revoked is an entry of a revocation list.
type Revoked struct {
	Serial     *big.Int
	Time       time.Time
	Extensions []Extension
}

func explicit(n uint8) tag.Tag { return tag.Tag(n).ContextSpecific().Constructed() }

// Extract returns the DER of the first document in text. The format is PEM, DER, or anything else for either.
func Extract(kind Kind, text []byte, format string) ([]byte, error) {
	if format != "DER" {
		if block := pkey.FindPEM(text, string(kind)); block != nil {
			text = block.Bytes
		} else if format == "PEM" || bytes.Contains(text, []byte("-----BEGIN")) {
			return nil, errNoPEM
		}
	}
	var der cryptobyte.String
	var found tag.Tag
	if rest := cryptobyte.String(text); !rest.ReadAnyASN1Element(&der, &found) {
		return nil, errTruncated
	}
	return der, nil
}

// PEM wraps a document's DER.
func PEM(kind Kind, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: string(kind), Bytes: der})
}

// A reader takes DER elements in turn, and remembers whether any was missing.
type reader struct {
	cryptobyte.String
	failed *bool
}

func newReader(der []byte) *reader { return &reader{der, new(bool)} }

func (r *reader) expect(ok bool) { *r.failed = *r.failed || !ok }
func (r *reader) more() bool     { return !*r.failed && !r.Empty() }

// finished reports whether all was read, and read well.
func (r *reader) finished() bool { return !*r.failed && r.Empty() }

func (r *reader) enter(t tag.Tag) *reader {
	inner := &reader{failed: r.failed}
	r.expect(r.ReadASN1(&inner.String, t))
	return inner
}

func (r *reader) element(t tag.Tag) []byte {
	var e cryptobyte.String
	r.expect(r.ReadASN1Element(&e, t))
	return e
}

// next returns any element's tag and contents.
func (r *reader) next() (t tag.Tag, contents cryptobyte.String) {
	r.expect(r.ReadAnyASN1(&contents, &t))
	return t, contents
}

func (r *reader) integer() *big.Int {
	n := new(big.Int)
	r.expect(r.ReadASN1Integer(n))
	return n
}

func (r *reader) version() (n int) {
	r.expect(r.ReadASN1Integer(&n))
	return n + 1
}

func (r *reader) object() objects.Object {
	var id asn1.ObjectIdentifier
	r.expect(r.ReadASN1ObjectIdentifier(&id))
	return objects.Of(id)
}

func (r *reader) bits() (b asn1.BitString) {
	r.expect(r.ReadASN1BitString(&b))
	return b
}

// boolean reads one that is false when left out.
func (r *reader) boolean() bool {
	return r.PeekASN1Tag(tag.BOOLEAN) && len(bytes.Trim(r.enter(tag.BOOLEAN).String, "\x00")) > 0
}

func (r *reader) time() (t time.Time) {
	if r.PeekASN1Tag(tag.UTCTime) {
		r.expect(r.ReadASN1UTCTime(&t))
	} else {
		r.expect(r.ReadASN1GeneralizedTime(&t))
	}
	return t
}

func (r *reader) name() []byte {
	der := r.element(tag.SEQUENCE)
	_, err := Attributes(der)
	r.expect(err == nil)
	return der
}

func (r *reader) extensions() (list []Extension) {
	for all := r.enter(tag.SEQUENCE); all.more(); {
		e := all.enter(tag.SEQUENCE)
		list = append(list, Extension{e.object().ID, e.boolean(), e.enter(tag.OCTET_STRING).String})
	}
	return list
}

// split returns the part of a document that is signed, the algorithm and the signature.
func split(der []byte) (signed, algorithm, signature []byte, err error) {
	r := newReader(der).enter(tag.SEQUENCE)
	signed, algorithm = r.element(tag.SEQUENCE), r.element(tag.SEQUENCE)
	bits := r.bits()
	if !r.finished() || bits.BitLength%8 != 0 {
		return nil, nil, nil, errMalformed
	}
	return signed, algorithm, bits.Bytes, nil
}

// Parse reads a document's DER.
func Parse(kind Kind, der []byte) (*Document, error) {
	signed, algorithm, signature, err := split(der)
	if err != nil {
		return nil, err
	}
	d := &Document{Kind: kind, Version: 1, Algorithm: algorithm, Signature: signature}
	r := newReader(signed).enter(tag.SEQUENCE)
	switch kind {
	case Certificate:
		d.readCertificate(r)
	case Request:
		d.readRequest(r)
	case RevocationList:
		d.readList(r)
	}
	if !r.finished() {
		return nil, errMalformed
	}
	return d, nil
}

func (d *Document) readCertificate(r *reader) {
	if r.PeekASN1Tag(explicit(0)) {
		d.Version = r.enter(explicit(0)).version()
	}
	d.Serial = r.integer()
	r.expect(bytes.Equal(r.element(tag.SEQUENCE), d.Algorithm))
	d.Issuer = r.name()
	validity := r.enter(tag.SEQUENCE)
	d.NotBefore, d.NotAfter = validity.time(), validity.time()
	d.Subject, d.PublicKey = r.name(), r.element(tag.SEQUENCE)
	for _, id := range []tag.Tag{tag.Tag(1).ContextSpecific(), tag.Tag(2).ContextSpecific()} {
		if r.PeekASN1Tag(id) {
			d.Other = append(d.Other, r.element(id)...)
		}
	}
	if r.more() {
		d.Extensions = r.enter(explicit(3)).extensions()
	}
}

func (d *Document) readRequest(r *reader) {
	d.Version, d.Subject, d.PublicKey = r.version(), r.name(), r.element(tag.SEQUENCE)
	if !r.more() {
		return
	}
	for attributes := r.enter(explicit(0)); attributes.more(); {
		whole := attributes.element(tag.SEQUENCE)
		if a := (&reader{whole, r.failed}).enter(tag.SEQUENCE); a.object().Short == "extReq" {
			d.Extensions = append(d.Extensions, a.enter(tag.SET).extensions()...)
		} else {
			d.Other = append(d.Other, whole...)
		}
	}
}

func (d *Document) readList(r *reader) {
	if r.PeekASN1Tag(tag.INTEGER) {
		d.Version = r.version()
	}
	r.expect(bytes.Equal(r.element(tag.SEQUENCE), d.Algorithm))
	d.Issuer, d.NotBefore = r.name(), r.time()
	if r.PeekASN1Tag(tag.UTCTime) || r.PeekASN1Tag(tag.GeneralizedTime) {
		d.NotAfter = r.time()
	}
	if r.PeekASN1Tag(tag.SEQUENCE) {
		for entries := r.enter(tag.SEQUENCE); entries.more(); {
			e := entries.enter(tag.SEQUENCE)
			entry := Revoked{Serial: e.integer(), Time: e.time()}
			if e.more() {
				entry.Extensions = e.extensions()
			}
			d.Revoked = append(d.Revoked, entry)
		}
	}
	if r.more() {
		d.Extensions = r.enter(explicit(0)).extensions()
	}
}

// KeyBits returns the key within a SubjectPublicKeyInfo, which key identifiers are the hash of.
func KeyBits(publicKey []byte) ([]byte, error) {
	r := newReader(publicKey).enter(tag.SEQUENCE)
	r.element(tag.SEQUENCE)
	bits := r.bits()
	if !r.finished() {
		return nil, errNoPublicKey
	}
	return bits.Bytes, nil
}
