package chains

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	cryptorand "crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// now is the moment that every chain is judged at.
var now = time.Now()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rareKeys are slow to make, so all cases share them.
var rareKeys = sync.OnceValue(func() []crypto.Signer {
	_, edwards, _ := ed25519.GenerateKey(nil)
	keys := []crypto.Signer{edwards}
	for _, bits := range []int{1024, 1536, 2040} {
		keys = append(keys, must(rsa.GenerateKey(cryptorand.Reader, bits)))
	}
	for _, curve := range []elliptic.Curve{elliptic.P224(), elliptic.P384()} {
		keys = append(keys, must(ecdsa.GenerateKey(curve, cryptorand.Reader)))
	}
	return keys
})

type identity struct {
	cert *x509.Certificate
	key  crypto.Signer
}

// A scenario is what a peer sends, and what its verifier is configured with.
type scenario struct {
	sent, trusted []*x509.Certificate
	key           crypto.Signer // of sent[0]
	crls          [][]byte
	usage         x509.ExtKeyUsage
	depth, level  int
	host          string
}

type generator struct {
	*rand.Rand
	rarity int // one choice in this many is an odd one
	serial int64
}

func (g *generator) odd() bool            { return g.IntN(g.rarity) == 0 }
func (g *generator) oneIn(n int) bool     { return g.IntN(n) == 0 }
func pick[T any](g *generator, of ...T) T { return of[g.IntN(len(of))] }

func (g *generator) key() crypto.Signer {
	if g.odd() {
		return pick(g, rareKeys()...)
	}
	return must(ecdsa.GenerateKey(elliptic.P256(), cryptorand.Reader))
}

func (g *generator) dates() (from, to time.Time) {
	days := func(n int) time.Time { return now.AddDate(0, 0, n) }
	if g.odd() {
		start := pick(g, -90, 30) + g.IntN(20)
		return days(start), days(start + 30)
	}
	return days(-1 - g.IntN(50)), days(1 + g.IntN(50))
}

var hosts = []string{"a.team.test", "team.test", "B.Team.test", "x.y.team.test", "myteam.test", "other.test"}

func (g *generator) template(name string, ca bool) *x509.Certificate {
	c := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name, Organization: []string{pick(g, "Team", "Team", "Team", " TEAM", "Other")}},
		BasicConstraintsValid: !g.odd(), IsCA: ca != g.odd(), MaxPathLen: -1,
	}
	if c.IsCA && g.oneIn(5) {
		c.MaxPathLen = g.IntN(3)
		c.MaxPathLenZero = c.MaxPathLen == 0
	}
	switch {
	case g.odd():
		c.KeyUsage = x509.KeyUsage(1 + g.IntN(127))
	case g.oneIn(2):
	case ca:
		c.KeyUsage = x509.KeyUsageCertSign | x509.KeyUsageCRLSign
	default:
		c.KeyUsage = pick(g, x509.KeyUsageDigitalSignature, x509.KeyUsageKeyEncipherment, x509.KeyUsageKeyAgreement)
	}
	for g.odd() {
		c.ExtKeyUsage = append(c.ExtKeyUsage, pick(g, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth,
			x509.ExtKeyUsageAny, x509.ExtKeyUsageCodeSigning, x509.ExtKeyUsageNetscapeServerGatedCrypto))
	}
	if g.odd() {
		c.ExtraExtensions = append(c.ExtraExtensions, pick(g,
			pkix.Extension{Id: []int{1, 2, 3, 4}, Critical: g.oneIn(2), Value: asn1.NullBytes},
			pkix.Extension{Id: []int{2, 16, 840, 1, 113730, 1, 1}, Value: []byte{3, 2, 0, pick[byte](g, 0x80, 0x40, 0x04, 0x02)}},
			pkix.Extension{Id: []int{2, 5, 29, 54}, Critical: true, Value: []byte{2, 1, 0}}))
	}
	if ca && g.oneIn(5) {
		c.ExtraExtensions = append(c.ExtraExtensions, g.constraints())
	}
	if g.oneIn(2) {
		c.CRLDistributionPoints = []string{"http://crl.test/1"}
	}
	if !ca || g.odd() {
		g.addNames(c)
	}
	return c
}

func (g *generator) addNames(c *x509.Certificate) {
	for range g.IntN(3) {
		switch host := pick(g, hosts...); g.IntN(7) {
		case 0:
			c.EmailAddresses = append(c.EmailAddresses, pick(g, "ann@", "Ann@")+host)
		case 1:
			c.URIs = append(c.URIs, must(url.Parse("spiffe://"+host+pick(g, "", ":1/x", "/x"))))
		case 2:
			c.IPAddresses = append(c.IPAddresses, net.ParseIP(pick(g, "10.0.0.1", "10.1.0.1", "::1")))
		case 3:
			c.Subject.ExtraNames = []pkix.AttributeTypeAndValue{{
				Type: []int{1, 2, 840, 113549, 1, 9, 1}, Value: asn1.RawValue{Tag: asn1.TagIA5String, Bytes: []byte("ann@" + host)},
			}}
		default:
			c.DNSNames = append(c.DNSNames, pick(g, host, host, "*.team.test", "*.test", "a*.team.test", "x.*.team.test"))
		}
	}
}

func tagged(tag int, compound bool, content ...[]byte) []byte {
	return must(asn1.Marshal(asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: tag, IsCompound: compound, Bytes: slices.Concat(content...)}))
}

func sequence(content ...[]byte) []byte {
	return must(asn1.Marshal(asn1.RawValue{Tag: asn1.TagSequence, IsCompound: true, Bytes: slices.Concat(content...)}))
}

func (g *generator) constraints() pkix.Extension {
	subtrees := func(tag int) []byte {
		var list [][]byte
		for range 1 + g.IntN(2) {
			domain := pick(g, "team.test", ".team.test", "TEAM.test", "other.test")
			list = append(list, sequence(pick(g,
				tagged(2, false, []byte(domain)), tagged(2, false, []byte(domain)), tagged(6, false, []byte(domain)),
				tagged(1, false, []byte(pick(g, domain, "ann@team.test"))), tagged(7, false, []byte{10, 0, 0, 0, 255, 255, 0, 0}),
				tagged(4, true, must(asn1.Marshal(pkix.Name{Organization: []string{pick(g, "team", "Other")}}.ToRDNSequence()))))))
		}
		return tagged(tag, true, list...)
	}
	return pkix.Extension{
		Id: []int{2, 5, 29, 30}, Critical: g.oneIn(2),
		Value: pick(g, sequence(subtrees(0)), sequence(subtrees(1)), sequence(subtrees(0), subtrees(1))),
	}
}

// issue signs a template for key. With no issuer it is self-signed.
func (g *generator) issue(template *x509.Certificate, key crypto.Signer, by *identity) *identity {
	g.serial++
	template.SerialNumber = big.NewInt(g.serial)
	template.NotBefore, template.NotAfter = g.dates()
	if by == nil {
		by = &identity{template, key}
	}
	parent, signer := *by.cert, by.key
	parent.PublicKey = nil // so that the wrong key may sign
	if g.oneIn(4) {
		parent.SubjectKeyId = nil
	}
	if g.odd() && g.oneIn(2) {
		signer = g.key()
	}
	if g.odd() {
		switch signer.(type) {
		case *rsa.PrivateKey:
			template.SignatureAlgorithm = pick(g, x509.SHA1WithRSA, x509.SHA256WithRSAPSS, x509.SHA512WithRSA)
		case *ecdsa.PrivateKey:
			template.SignatureAlgorithm = pick(g, x509.ECDSAWithSHA1, x509.ECDSAWithSHA384)
		}
	}
	cert := must(x509.ParseCertificate(must(x509.CreateCertificate(cryptorand.Reader, template, &parent, key.Public(), signer))))
	if g.odd() && cert.SignatureAlgorithm == x509.ECDSAWithSHA256 {
		cert = must(x509.ParseCertificate(asVersion1(cert.Raw, signer)))
	}
	return &identity{cert, key}
}

// asVersion1 signs a certificate or a CRL again, without its first and last fields: version and extensions.
func asVersion1(der []byte, key crypto.Signer) []byte {
	var parts, fields []asn1.RawValue
	must(asn1.Unmarshal(der, &parts))
	must(asn1.Unmarshal(parts[0].FullBytes, &fields))
	fields = slices.DeleteFunc(fields[1:], func(f asn1.RawValue) bool { return f.Class == asn1.ClassContextSpecific })
	signed := must(asn1.Marshal(fields))
	digest := sha256.Sum256(signed)
	signature := must(key.Sign(cryptorand.Reader, digest[:], crypto.SHA256))
	return sequence(signed, parts[1].FullBytes, must(asn1.Marshal(asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)})))
}

func (g *generator) crl(by *identity, age int) []byte {
	list := &x509.RevocationList{Number: big.NewInt(1)}
	list.ThisUpdate, list.NextUpdate = g.dates()
	list.ThisUpdate = list.ThisUpdate.Add(time.Duration(age) * time.Second) // of two equals, OpenSSL's choice is arbitrary
	for serial := range g.serial {
		if g.odd() {
			list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
				x509.RevocationListEntry{SerialNumber: big.NewInt(serial + 1), RevocationTime: now, ReasonCode: pick(g, 0, 1, 6, 8)})
		}
	}
	if g.odd() {
		point := tagged(0, true, tagged(0, true, tagged(6, false, []byte(pick(g, "http://crl.test/1", "http://crl.test/2")))))
		scope := pick(g, point, point, tagged(pick(g, 1, 2, 4, 5), false, []byte{0xff}), tagged(3, false, []byte{6, 0x40}))
		list.ExtraExtensions = []pkix.Extension{pick(g,
			pkix.Extension{Id: []int{2, 5, 29, 28}, Critical: true, Value: sequence(scope)},
			pkix.Extension{Id: []int{2, 5, 29, 28}, Value: sequence(scope)},
			pkix.Extension{Id: []int{2, 5, 29, 27}, Critical: true, Value: []byte{2, 1, 0}},
			pkix.Extension{Id: []int{1, 2, 3, 4}, Critical: true, Value: asn1.NullBytes})}
	}
	issuer, signer := *by.cert, by.key
	issuer.KeyUsage = x509.KeyUsageCRLSign
	if issuer.SubjectKeyId == nil {
		issuer.SubjectKeyId = []byte{1}
	}
	if g.odd() && g.oneIn(2) {
		signer = g.key()
	}
	der := must(x509.CreateRevocationList(cryptorand.Reader, list, &issuer, signer))
	if g.oneIn(4) && must(x509.ParseRevocationList(der)).SignatureAlgorithm == x509.ECDSAWithSHA256 {
		return asVersion1(der, signer)
	}
	return der
}

// generate makes the scenario of a seed. Its keys are fresh each time; all else is the same.
func generate(seed uint64) scenario {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.rarity = pick(g, 12, 30, 100)
	s := scenario{usage: pick(g, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth), level: 2, host: strings.ToLower(pick(g, hosts...))}
	if g.odd() {
		s.level = g.IntN(5)
	}
	place := func(id *identity, root bool) {
		if root && !g.odd() || !root && g.oneIn(4) {
			s.trusted = append(s.trusted, id.cert)
		}
		if !root && !g.odd() || root && g.oneIn(4) {
			s.sent = append(s.sent, id.cert)
		}
	}
	var issuers []*identity
	var above *identity
	length := pick(g, 0, 1, 1, 2, 2, 2, 3, 3, 4)
	for i := range length {
		template := g.template(fmt.Sprint("ca ", i), true)
		if above != nil && g.odd() {
			template.RawSubject = above.cert.RawSubject // a new key under the old name
		}
		ca := g.issue(template, g.key(), above)
		place(ca, above == nil)
		if g.oneIn(6) { // the same name and key again: renewed, or cross-signed by another root
			twin, by := g.template("", true), above
			twin.RawSubject = ca.cert.RawSubject
			if g.oneIn(2) {
				by = g.issue(g.template(fmt.Sprint("other root ", i), true), g.key(), nil)
				place(by, g.oneIn(2))
				issuers = append(issuers, by)
			}
			place(g.issue(twin, ca.key, by), by == nil)
		}
		above, issuers = ca, append(issuers, ca)
	}
	leaf := g.issue(g.template(pick(g, "ann", pick(g, hosts...)), false), g.key(), above)
	if length == 0 && !g.odd() || g.odd() {
		s.trusted, issuers = append(s.trusted, leaf.cert), append(issuers, leaf)
	}
	g.Shuffle(len(s.sent), func(i, j int) { s.sent[i], s.sent[j] = s.sent[j], s.sent[i] })
	s.sent, s.key = slices.Insert(s.sent, 0, leaf.cert), leaf.key
	s.depth = max(0, length+pick(g, -2, -1, -1, -1, 0, 0, 0, 5, 5, 5))
	if g.oneIn(3) {
		for _, issuer := range issuers {
			for n := pick(g, 1, 1, 2); n > 0 && !g.odd(); n-- {
				s.crls = append(s.crls, g.crl(issuer, len(s.crls)))
			}
		}
	}
	return s
}
