// Package ocspcheck asks OCSP responders about certificates and judges their answers, for
// stapling and for clients' certificates. It builds no chains and reads no configuration.
package ocspcheck

import (
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/ocsp"
)

// clockSkew is how far a responder's clock may be from ours, as in nginx.
const clockSkew = 5 * time.Minute

// A responder's word that a certificate is not good.
var (
	ErrRevoked = errors.New(`certificate status "revoked" in the OCSP response`)
	ErrUnknown = errors.New(`certificate status "unknown" in the OCSP response`)
)

// Subject is a certificate to ask about.
type Subject struct{ Certificate, Issuer *x509.Certificate }

// Judge returns nil if response is a current word that the certificate is good, and when that
// word expires, which is zero if it does not say. With verify, the issuer or its delegate must have signed it.
func (s Subject) Judge(response []byte, verify bool, now time.Time) (expires time.Time, err error) {
	// Given the issuer, the library would refuse an intermediate that encloses its own certificate.
	answer, err := ocsp.ParseResponseForCert(response, s.Certificate, nil)
	if err == nil && verify {
		err = s.checkSigner(answer, now)
	}
	switch {
	case err != nil:
		return expires, fmt.Errorf("OCSP_basic_verify() failed: %w", err)
	case answer.ThisUpdate.After(now.Add(clockSkew)), !answer.NextUpdate.IsZero() && answer.NextUpdate.Before(now.Add(-clockSkew)):
		return expires, errors.New("OCSP_check_validity() failed")
	case answer.Status == ocsp.Revoked:
		return answer.NextUpdate, ErrRevoked
	case answer.Status != ocsp.Good:
		return answer.NextUpdate, ErrUnknown
	}
	return answer.NextUpdate, nil
}

// checkSigner relies on the parser having checked the answer's signature by the certificate that it encloses.
func (s Subject) checkSigner(answer *ocsp.Response, now time.Time) error {
	err := answer.CheckSignatureFrom(s.Issuer)
	delegate := answer.Certificate
	switch {
	case err == nil || delegate == nil:
		return err
	case !slices.Contains(delegate.ExtKeyUsage, x509.ExtKeyUsageOCSPSigning):
		return errors.New("the signer is not a responder")
	case now.Before(delegate.NotBefore) || now.After(delegate.NotAfter):
		return errors.New("the responder's certificate is out of date")
	}
	return s.Issuer.CheckSignature(delegate.SignatureAlgorithm, delegate.RawTBSCertificate, delegate.Signature)
}

// IsResponse reports whether data has the outer form of a response, whatever that says.
func IsResponse(data []byte) bool {
	var response struct{ Status asn1.Enumerated }
	_, err := asn1.Unmarshal(data, &response)
	return err == nil
}
