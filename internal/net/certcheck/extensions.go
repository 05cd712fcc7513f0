package certcheck

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"slices"
)

type oid = asn1.ObjectIdentifier

var (
	oidKeyUsage        = oid{2, 5, 29, 15}
	oidAltNames        = oid{2, 5, 29, 17}
	oidDeltaCRL        = oid{2, 5, 29, 27}
	oidCRLScope        = oid{2, 5, 29, 28}
	oidEntryIssuer     = oid{2, 5, 29, 29}
	oidNameConstraints = oid{2, 5, 29, 30}
	oidCRLPoints       = oid{2, 5, 29, 31}
	oidAuthorityID     = oid{2, 5, 29, 35}
	oidExtKeyUsage     = oid{2, 5, 29, 37}
	oidNetscapeType    = oid{2, 16, 840, 1, 113730, 1, 1}
	oidProxy           = oid{1, 3, 6, 1, 5, 5, 7, 1, 14}
)

// understood are the extensions that may be critical. Those on policies (32, 33, 36
// and 54) and OCSP's "no check" are among them, though nginx acts on none of these.
var understood = []oid{
	oidKeyUsage, oidAltNames, oidNameConstraints, oidCRLPoints, oidExtKeyUsage, oidNetscapeType, oidProxy,
	{2, 5, 29, 19}, {2, 5, 29, 32}, {2, 5, 29, 33}, {2, 5, 29, 36}, {2, 5, 29, 54}, {1, 3, 6, 1, 5, 5, 7, 48, 1, 5},
}

// extension returns the value of an extension, or nil.
func extension(list []pkix.Extension, id oid) []byte {
	for _, e := range list {
		if e.Id.Equal(id) {
			return e.Value
		}
	}
	return nil
}

func decode[T any](der []byte, into *T) bool {
	rest, err := asn1.Unmarshal(der, into)
	return err == nil && len(rest) == 0
}

func hasCriticalBeyond(list []pkix.Extension, known ...oid) bool {
	return slices.ContainsFunc(list, func(e pkix.Extension) bool { return e.Critical && !slices.ContainsFunc(known, e.Id.Equal) })
}

func (c *link) has(id oid) bool { return extension(c.Extensions, id) != nil }

// mayUseKeyFor reports whether any of the uses is allowed.
func (c *link) mayUseKeyFor(uses x509.KeyUsage) bool {
	return c.KeyUsage&uses != 0 || !c.has(oidKeyUsage)
}

// Bits of Netscape's certificate type.
const (
	netscapeClient = 0x80
	netscapeServer = 0x40
	netscapeTLSCA  = 0x04
	netscapeAnyCA  = 0x07
)

func (c *link) isNetscape(types byte) bool {
	var bits asn1.BitString
	return decode(extension(c.Extensions, oidNetscapeType), &bits) && len(bits.Bytes) > 0 && bits.Bytes[0]&types != 0
}

// isCA reports whether c may issue certificates. With legacy, as for a root, it need not say so in basic constraints.
func (c *link) isCA(legacy bool, netscapeTypes byte) bool {
	switch {
	case !c.mayUseKeyFor(x509.KeyUsageCertSign):
		return false
	case c.BasicConstraintsValid:
		return c.IsCA
	}
	return legacy && (c.Version == 1 && c.selfSigned() || c.has(oidKeyUsage) || c.isNetscape(netscapeTypes))
}

// suits reports whether c may serve a purpose, as an issuer or as the peer's own certificate.
func (c *link) suits(usage x509.ExtKeyUsage, asIssuer bool) bool {
	usages := []x509.ExtKeyUsage{usage}
	keyUses, netscapeType := x509.KeyUsageDigitalSignature|x509.KeyUsageKeyAgreement, byte(netscapeClient)
	if usage == x509.ExtKeyUsageServerAuth {
		usages = append(usages, x509.ExtKeyUsageMicrosoftServerGatedCrypto, x509.ExtKeyUsageNetscapeServerGatedCrypto)
		keyUses, netscapeType = keyUses|x509.KeyUsageKeyEncipherment, netscapeServer
	}
	// anyExtendedKeyUsage does not count, as in OpenSSL.
	if c.has(oidExtKeyUsage) && !slices.ContainsFunc(c.ExtKeyUsage, func(u x509.ExtKeyUsage) bool { return slices.Contains(usages, u) }) {
		return false
	}
	if asIssuer {
		return c.isCA(true, netscapeTLSCA)
	}
	return c.mayUseKeyFor(keyUses) && (!c.has(oidNetscapeType) || c.isNetscape(netscapeType))
}

func (v *verification) checkExtensions(usage x509.ExtKeyUsage) {
	intermediates := 0
	for i, c := range v.chain {
		v.failIf(hasCriticalBeyond(c.Extensions, understood...), errCritical)
		v.failIf(c.has(oidProxy), errProxy)
		v.failIf(c.has(oidKeyUsage) && c.KeyUsage == 0, errExtension)
		v.failIf(i > 0 && !c.isCA(i == len(v.chain)-1, netscapeAnyCA), errNotCA)
		v.failIf(!c.suits(usage, i > 0) || v.Roots.distrusts(c, usage), errPurpose)
		v.failIf(c.BasicConstraintsValid && c.MaxPathLen >= 0 && intermediates > c.MaxPathLen, errPathLength)
		if i > 0 && !c.selfIssued() {
			intermediates++
		}
	}
}
