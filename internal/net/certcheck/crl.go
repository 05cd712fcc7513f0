package certcheck

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

// A CRL is a certificate revocation list.
type CRL struct {
	list      *x509.RevocationList
	issuer    canonicalName
	authority authorityID
	scope     crlScope
	revoked   map[string]bool // by serial number
	// partial is a delta or indirect list, or one for some reasons only. nginx uses none of these.
	partial bool
	// critical is set by a critical extension that is not understood.
	critical bool
	// signer is the last key that the signature was found good for, since a list can be megabytes long.
	signer atomic.Pointer[[]byte]
}

// crlScope is the issuing distribution point extension.
type crlScope struct {
	Point          asn1.RawValue  `asn1:"optional,tag:0"`
	OnlyUsers      bool           `asn1:"optional,tag:1"`
	OnlyCAs        bool           `asn1:"optional,tag:2"`
	OnlyReasons    asn1.BitString `asn1:"optional,tag:3"`
	Indirect       bool           `asn1:"optional,tag:4"`
	OnlyAttributes bool           `asn1:"optional,tag:5"`
}

// ParseCRLs reads the revocation lists of a PEM file.
func ParseCRLs(text []byte) ([]*CRL, error) {
	var lists []*CRL
	for _, der := range pemBlocks(text, "X509 CRL") {
		list, err := parseCRL(der)
		if err != nil {
			return nil, err
		}
		lists = append(lists, list)
	}
	if len(lists) == 0 {
		return nil, errors.New("no revocation list found")
	}
	// encoding/pem passes over a damaged block, which could be the newest list.
	if len(lists) != bytes.Count(text, []byte("-----BEGIN X509 CRL-----")) {
		return nil, errors.New("a revocation list is damaged")
	}
	return lists, nil
}

func parseCRL(der []byte) (*CRL, error) {
	list, err := parseAnyVersion(der)
	if err != nil {
		return nil, err
	}
	c := &CRL{
		list: list, issuer: canonical(list.RawIssuer), authority: parseAuthorityID(extension(list.Extensions, oidAuthorityID)),
		revoked: map[string]bool{}, critical: hasCriticalBeyond(list.Extensions, oidCRLScope, oidAuthorityID, oidDeltaCRL),
	}
	if scope := extension(list.Extensions, oidCRLScope); scope != nil && !decode(scope, &c.scope) {
		return nil, errors.New("malformed issuing distribution point")
	}
	c.partial = c.scope.Indirect || c.scope.OnlyReasons.Bytes != nil || extension(list.Extensions, oidDeltaCRL) != nil
	const removeFromCRL = 8
	for _, entry := range list.RevokedCertificateEntries {
		if entry.ReasonCode != removeFromCRL {
			c.revoked[entry.SerialNumber.String()] = true
		}
		c.critical = c.critical || hasCriticalBeyond(entry.Extensions, oidEntryIssuer)
	}
	list.RevokedCertificateEntries = nil
	return c, nil
}

// parseAnyVersion also reads version 1, which "openssl ca" writes and crypto/x509
// refuses. It differs from version 2 only in leaving the number out.
func parseAnyVersion(der []byte) (*x509.RevocationList, error) {
	var parts []asn1.RawValue
	if !decode(der, &parts) || len(parts) == 0 || bytes.HasPrefix(parts[0].Bytes, []byte{asn1.TagInteger}) {
		return x509.ParseRevocationList(der)
	}
	signed := parts[0].FullBytes
	parts[0].FullBytes, parts[0].Bytes = nil, slices.Concat([]byte{asn1.TagInteger, 1, 1}, parts[0].Bytes)
	numbered, err := asn1.Marshal(parts)
	if err != nil {
		return nil, err
	}
	list, err := x509.ParseRevocationList(numbered)
	if err == nil {
		list.RawTBSRevocationList = signed
	}
	return list, err
}

func (c *CRL) checkDates(now time.Time) *Error {
	switch {
	case now.Before(c.list.ThisUpdate):
		return errCRLTooEarly
	case !c.list.NextUpdate.IsZero() && !now.Before(c.list.NextUpdate):
		return errCRLExpired
	}
	return nil
}

func (c *CRL) signedBy(issuer *link) bool {
	if known := c.signer.Load(); known != nil && bytes.Equal(*known, issuer.RawSubjectPublicKeyInfo) {
		return true
	}
	if issuer.CheckSignature(c.list.SignatureAlgorithm, c.list.RawTBSRevocationList, c.list.Signature) != nil {
		return false
	}
	c.signer.Store(&issuer.RawSubjectPublicKeyInfo)
	return true
}

// covers reports whether the list's scope takes in a certificate of its issuer.
func (c *CRL) covers(cert *link) bool {
	if c.scope.OnlyAttributes || c.scope.OnlyUsers && cert.IsCA || c.scope.OnlyCAs && !cert.IsCA {
		return false
	}
	if c.scope.Point.Bytes == nil {
		return true
	}
	var points []struct {
		Point   asn1.RawValue  `asn1:"optional,tag:0"`
		Reasons asn1.BitString `asn1:"optional,tag:1"`
	}
	if !decode(extension(cert.Extensions, oidCRLPoints), &points) {
		return false
	}
	own := pointNames(c.scope.Point)
	for _, p := range points {
		if p.Reasons.Bytes == nil && slices.ContainsFunc(pointNames(p.Point), func(n generalName) bool { return slices.Contains(own, n) }) {
			return true
		}
	}
	return false
}

func pointNames(point asn1.RawValue) (names []generalName) {
	var full []asn1.RawValue
	if _, err := asn1.UnmarshalWithParams(point.Bytes, &full, "tag:0"); err != nil {
		return nil
	}
	for _, raw := range full {
		names = append(names, nameOf(raw))
	}
	return names
}

// checkRevocation wants a list for every certificate of the chain, the root too.
func (v *verification) checkRevocation() {
	if len(v.CRLs) > 0 {
		v.checkRevocationOf(len(v.chain))
	}
}

// checkRevocationOf wants a list for each of the first n certificates.
func (v *verification) checkRevocationOf(n int) {
	for i, cert := range v.chain[:min(n, len(v.chain))] {
		issuer := v.chain[min(i+1, len(v.chain)-1)]
		list := v.bestCRL(cert, issuer)
		if list == nil {
			v.fail(errNoCRL)
			continue
		}
		v.failIf(!issuer.mayUseKeyFor(x509.KeyUsageCRLSign), errNoCRLSign)
		v.failIf(!list.covers(cert), errCRLScope)
		v.fail(list.checkDates(v.now))
		v.failIf(!list.signedBy(issuer), errCRLSignature)
		v.failIf(list.critical, errCRLCritical)
		v.failIf(list.revoked[cert.SerialNumber.String()], errRevoked)
		v.failIf(!list.covers(cert), errNoCRL)
	}
}

// bestCRL prefers a list that is understood, then one in scope, then one in date, then the newest.
func (v *verification) bestCRL(cert, issuer *link) (best *CRL) {
	bestScore := -1
	for _, list := range v.CRLs {
		if list.partial || list.issuer != cert.issuer || !list.authority.fits(issuer) {
			continue
		}
		score := 0
		for _, merit := range []bool{!list.critical, list.covers(cert), list.checkDates(v.now) == nil} {
			score *= 2
			if merit {
				score++
			}
		}
		if score > bestScore || score == bestScore && list.list.ThisUpdate.After(best.list.ThisUpdate) {
			best, bestScore = list, score
		}
	}
	return best
}
