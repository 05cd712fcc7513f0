package luatls

import (
	"crypto/x509"
	"errors"
	"slices"
	"time"

	"golang.org/x/crypto/ocsp"

	"gateway/internal/net/ocspcheck"
)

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
	_, err = ocspcheck.Subject{Certificate: leaf, Issuer: issuer}.Judge(response, true, time.Now())
	return err
}
