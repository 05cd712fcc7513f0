package certcheck

import (
	"crypto/x509"
	"slices"
	"time"
)

// A Policy has the choices that OpenSSL gives a program that verifies a certificate by itself.
type Policy struct {
	// Purpose is one that KnownPurpose takes, or empty for any.
	Purpose string
	// Revocation is how many certificates, from the first up, need a list that clears them.
	Revocation int
	// PartialChain lets any trusted certificate end the chain, self-signed or not.
	PartialChain               bool
	IgnoreTime, IgnoreCritical bool
}

// purposeTests are OpenSSL's, each with its test of a certificate, as an issuer or as the one verified.
var purposeTests = map[string]func(c *link, asIssuer bool) bool{
	"any":       func(*link, bool) bool { return true },
	"sslclient": func(c *link, asIssuer bool) bool { return c.suits(x509.ExtKeyUsageClientAuth, asIssuer) },
	"sslserver": func(c *link, asIssuer bool) bool { return c.suits(x509.ExtKeyUsageServerAuth, asIssuer) },
	"nssslserver": func(c *link, asIssuer bool) bool {
		return c.suits(x509.ExtKeyUsageServerAuth, asIssuer) && (asIssuer || c.mayUseKeyFor(x509.KeyUsageKeyEncipherment))
	},
	"smimesign":    mailPurpose(x509.KeyUsageDigitalSignature | x509.KeyUsageContentCommitment),
	"smimeencrypt": mailPurpose(x509.KeyUsageKeyEncipherment),
	"crlsign":      func(c *link, asIssuer bool) bool { return asIssuer || c.mayUseKeyFor(x509.KeyUsageCRLSign) },
	"ocsphelper":   func(*link, bool) bool { return true },
}

// markedUsages are the purposes that a bundle's trust settings can name. The others count as any usage.
var markedUsages = map[string]x509.ExtKeyUsage{
	"sslclient": x509.ExtKeyUsageClientAuth, "sslserver": x509.ExtKeyUsageServerAuth, "nssslserver": x509.ExtKeyUsageServerAuth,
}

func mailPurpose(uses x509.KeyUsage) func(*link, bool) bool {
	const netscapeMail = 0x20
	return func(c *link, asIssuer bool) bool {
		if c.has(oidExtKeyUsage) && !slices.Contains(c.ExtKeyUsage, x509.ExtKeyUsageEmailProtection) {
			return false
		}
		return asIssuer || c.mayUseKeyFor(uses) && (!c.has(oidNetscapeType) || c.isNetscape(netscapeMail|netscapeClient))
	}
}

// KnownPurpose reports whether name is OpenSSL's for a purpose that can be checked.
func KnownPurpose(name string) bool { return purposeTests[name] != nil }

// Path verifies the first certificate, with the others as possible issuers. It
// returns the chain up to the trusted certificate, or the first problem.
func (t *Trust) Path(sent []*x509.Certificate, p Policy, now time.Time) (path []*x509.Certificate, _ *Error) {
	if len(sent) == 0 {
		return nil, errNoCertificate
	}
	v := verification{Trust: t, now: now}
	v.buildChain(sent)
	partial := p.PartialChain && v.endAtFirstTrusted()
	v.checkExtensions(x509.ExtKeyUsageClientAuth)
	v.forgive(errPurpose) // the policy's own purpose is checked instead
	for i, c := range v.chain {
		v.failIf(p.Purpose != "" && (!KnownPurpose(p.Purpose) || !purposeTests[p.Purpose](c, i > 0)), errPurpose)
		v.failIf(t.Roots.distrusts(c, markedUsages[p.Purpose]), errPurpose)
		path = append(path, c.Certificate)
	}
	v.checkRevocationOf(p.Revocation)
	v.checkSignatures()
	v.checkNameConstraints()
	if partial {
		v.forgive(errUnverifiable)
		v.fail(v.chain[len(v.chain)-1].checkDates(now))
	}
	if p.IgnoreTime {
		v.forgive(errTooEarly, errExpired, errCRLTooEarly, errCRLExpired)
	}
	if p.IgnoreCritical {
		v.forgive(errCritical, errCRLCritical)
	}
	if len(v.problems) > 0 {
		return nil, v.problems[0]
	}
	return path, nil
}

// CheckRevocation checks the first n certificates of a chain that has been verified.
func (t *Trust) CheckRevocation(path []*x509.Certificate, n int, now time.Time) *Error {
	v := verification{Trust: t, now: now}
	for _, c := range path {
		v.chain = append(v.chain, newLink(c))
	}
	v.failIf(len(path) == 0, errNoCertificate)
	v.checkRevocationOf(n)
	if len(v.problems) > 0 {
		return v.problems[0]
	}
	return nil
}

func (v *verification) forgive(kinds ...*Error) {
	v.problems = slices.DeleteFunc(v.problems, func(e *Error) bool { return slices.Contains(kinds, e) })
}

// endAtFirstTrusted cuts the chain, and with it whatever kept it from reaching a root.
func (v *verification) endAtFirstTrusted() bool {
	for i, c := range v.chain {
		if v.Roots != nil && slices.ContainsFunc(v.Roots.bySubject[c.subject], func(l *link) bool { return l.Equal(c.Certificate) }) {
			v.chain, v.problems = v.chain[:i+1], nil
			return true
		}
	}
	return false
}
