package luatls

import (
	"crypto/x509"
	"errors"
	"slices"
	"time"

	"golang.org/x/crypto/ocsp"
)

// clockSkew is how far a responder's clock may be from ours, as in nginx.
const clockSkew = 5 * time.Minute

func leafAndIssuer(der []byte) (leaf, issuer *x509.Certificate, err error) {
	switch chain, err := ParseDERChain(der); {
	case err != nil:
		return nil, nil, err
	case len(chain) < 2:
		return nil, nil, errors.New("no issuer certificate in chain")
	case !slices.Equal(chain[0].RawIssuer, chain[1].RawSubject):
		return nil, nil, errors.New("issuer certificate not next to leaf")
	default:
		return chain[0], chain[1], nil
	}
}

// OCSPResponder returns the URL that a chain's first certificate names, or "".
func OCSPResponder(chain []byte) (string, error) {
	links, err := ParseDERChain(chain)
	if err != nil || len(links[0].OCSPServer) == 0 {
		return "", err
	}
	_, _, err = leafAndIssuer(chain)
	return links[0].OCSPServer[0], err
}

// OCSPRequest makes the question about a chain's first certificate.
func OCSPRequest(chain []byte) ([]byte, error) {
	leaf, issuer, err := leafAndIssuer(chain)
	if err != nil {
		return nil, err
	}
	return ocsp.CreateRequest(leaf, issuer, nil)
}

// CheckOCSP returns nil if response is a current, signed word that the chain's first certificate is good.
func CheckOCSP(response, chain []byte) error {
	leaf, issuer, err := leafAndIssuer(chain)
	if err != nil {
		return err
	}
	answer, err := ocsp.ParseResponseForCert(response, leaf, issuer)
	switch now := time.Now(); {
	case err != nil:
		return errors.New("OCSP_basic_verify() failed: " + err.Error())
	case answer.Certificate != nil && !answer.Certificate.Equal(issuer) &&
		!slices.Contains(answer.Certificate.ExtKeyUsage, x509.ExtKeyUsageOCSPSigning):
		return errors.New("OCSP_basic_verify() failed: the signer is not a responder")
	case answer.Status == ocsp.Revoked:
		return errors.New(`certificate status "revoked" in the OCSP response`)
	case answer.Status != ocsp.Good:
		return errors.New(`certificate status "unknown" in the OCSP response`)
	case answer.ThisUpdate.After(now.Add(clockSkew)), !answer.NextUpdate.IsZero() && answer.NextUpdate.Before(now.Add(-clockSkew)):
		return errors.New("OCSP_check_validity() failed")
	}
	return nil
}
