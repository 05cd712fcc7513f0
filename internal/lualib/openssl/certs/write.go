package certs

import (
	"errors"
	"math/big"
	"slices"
	"time"

	"golang.org/x/crypto/cryptobyte"
	tag "golang.org/x/crypto/cryptobyte/asn1"

	"gateway/internal/lualib/openssl/objects"
)

var errNoPublicKey = errors.New("no public key")

func build(add cryptobyte.BuilderContinuation) ([]byte, error) {
	var b cryptobyte.Builder
	add(&b)
	return b.Bytes()
}

// wrap returns one element.
func wrap(t tag.Tag, contents ...[]byte) []byte {
	var b cryptobyte.Builder
	b.AddASN1(t, func(b *cryptobyte.Builder) { b.AddBytes(slices.Concat(contents...)) })
	return b.BytesOrPanic() // it would take 4 GB to fail
}

// Sequence joins DER elements.
func Sequence(elements ...[]byte) []byte { return wrap(tag.SEQUENCE, elements...) }

// Elements is the reverse of Sequence.
func Elements(der []byte) (elements [][]byte, err error) {
	r := newReader(der).enter(tag.SEQUENCE)
	for r.more() {
		elements = append(elements, r.element(tag.Tag(r.String[0])))
	}
	if !r.finished() {
		return nil, errMalformed
	}
	return elements, nil
}

func integer(n *big.Int) []byte {
	var b cryptobyte.Builder
	b.AddASN1BigInt(n)
	return b.BytesOrPanic()
}

// Identifier returns the DER of an object's name or dotted form.
func Identifier(text string) ([]byte, error) {
	return build(func(b *cryptobyte.Builder) { addIdentifier(b, text) })
}

func addIdentifier(b *cryptobyte.Builder, text string) {
	id, err := objects.Parse(text)
	if err != nil {
		b.SetError(err)
		return
	}
	b.AddASN1ObjectIdentifier(id)
}

func addTime(b *cryptobyte.Builder, t time.Time) {
	if year := t.UTC().Year(); year >= 1950 && year < 2050 {
		b.AddASN1UTCTime(t.UTC())
	} else {
		b.AddASN1GeneralizedTime(t.UTC())
	}
}

func extensionsOf(list []Extension) cryptobyte.BuilderContinuation {
	return func(b *cryptobyte.Builder) {
		b.AddASN1(tag.SEQUENCE, func(b *cryptobyte.Builder) {
			for _, e := range list {
				b.AddASN1(tag.SEQUENCE, func(b *cryptobyte.Builder) {
					addIdentifier(b, e.ID)
					if e.Critical {
						b.AddASN1Boolean(true)
					}
					b.AddASN1OctetString(e.Value)
				})
			}
		})
	}
}

// Marshal returns the DER of a document, with the signature that it has.
func (d *Document) Marshal() ([]byte, error) {
	if len(d.Algorithm) == 0 {
		return nil, errors.New("illegal zero content: it has not been signed")
	}
	signed, err := d.signedPart()
	if err != nil {
		return nil, err
	}
	return Sequence(signed, d.Algorithm, wrap(tag.BIT_STRING, []byte{0}, d.Signature)), nil
}

func (d *Document) signedPart() ([]byte, error) {
	if d.Kind != RevocationList && len(d.PublicKey) == 0 {
		return nil, errNoPublicKey
	}
	add := map[Kind]cryptobyte.BuilderContinuation{Certificate: d.addCertificate, Request: d.addRequest, RevocationList: d.addList}[d.Kind]
	if add == nil {
		return nil, errMalformed
	}
	return build(func(b *cryptobyte.Builder) { b.AddASN1(tag.SEQUENCE, add) })
}

func (d *Document) addCertificate(b *cryptobyte.Builder) {
	if d.Version != 1 {
		b.AddBytes(wrap(explicit(0), integer(big.NewInt(int64(d.Version-1)))))
	}
	b.AddBytes(slices.Concat(integer(d.Serial), d.Algorithm, d.Issuer))
	b.AddASN1(tag.SEQUENCE, func(b *cryptobyte.Builder) {
		addTime(b, d.NotBefore)
		addTime(b, d.NotAfter)
	})
	b.AddBytes(slices.Concat(d.Subject, d.PublicKey, d.Other))
	if len(d.Extensions) > 0 {
		b.AddASN1(explicit(3), extensionsOf(d.Extensions))
	}
}

func (d *Document) addRequest(b *cryptobyte.Builder) {
	b.AddASN1Int64(int64(d.Version - 1))
	b.AddBytes(slices.Concat(d.Subject, d.PublicKey))
	b.AddASN1(explicit(0), func(b *cryptobyte.Builder) {
		b.AddBytes(d.Other)
		if len(d.Extensions) > 0 {
			b.AddASN1(tag.SEQUENCE, func(b *cryptobyte.Builder) {
				addIdentifier(b, "extReq")
				b.AddASN1(tag.SET, extensionsOf(d.Extensions))
			})
		}
	})
}

func (d *Document) addList(b *cryptobyte.Builder) {
	if d.Version != 1 {
		b.AddASN1Int64(int64(d.Version - 1))
	}
	b.AddBytes(slices.Concat(d.Algorithm, d.Issuer))
	addTime(b, d.NotBefore)
	if !d.NotAfter.IsZero() {
		addTime(b, d.NotAfter)
	}
	if len(d.Revoked) > 0 {
		b.AddASN1(tag.SEQUENCE, func(b *cryptobyte.Builder) {
			for _, entry := range d.Revoked {
				b.AddASN1(tag.SEQUENCE, entry.add)
			}
		})
	}
	if len(d.Extensions) > 0 {
		b.AddASN1(explicit(0), extensionsOf(d.Extensions))
	}
}

func (e Revoked) add(b *cryptobyte.Builder) {
	b.AddASN1BigInt(e.Serial)
	addTime(b, e.Time)
	if len(e.Extensions) > 0 {
		extensionsOf(e.Extensions)(b)
	}
}
