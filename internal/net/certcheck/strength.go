package certcheck

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"math"
)

// Strength is the bits of security that keys and digests must have. Zero stands
// for Debian's default, which is OpenSSL's security level 2.
type Strength int

// Level is the strength of one of OpenSSL's security levels, 0 to 5.
func Level(level int) Strength { return [...]Strength{-1, 80, 112, 128, 192, 256}[level] }

func (s Strength) allows(bits int) bool { return bits >= int(cmp.Or(s, Level(2))) }

func (s Strength) allowsKey(c *x509.Certificate) bool {
	switch key := c.PublicKey.(type) {
	case *rsa.PublicKey:
		return s.allows(rsaStrength(key.N.BitLen()))
	case *ecdsa.PublicKey:
		return s.allows(key.Params().BitSize / 2)
	case ed25519.PublicKey:
		return s.allows(128)
	}
	return s.allows(0)
}

// rsaStrength is the estimate of NIST SP 800-56B, appendix D, to the nearest 8 bits.
func rsaStrength(modulusBits int) int {
	x := float64(modulusBits) * math.Ln2
	return (int((1.923*math.Cbrt(x*math.Log(x)*math.Log(x))-4.69)/math.Ln2) + 4) &^ 7
}

func (s Strength) allowsDigest(c *x509.Certificate) bool {
	switch c.SignatureAlgorithm {
	case x509.SHA256WithRSA, x509.SHA256WithRSAPSS, x509.ECDSAWithSHA256, x509.PureEd25519:
		return s.allows(128)
	case x509.SHA384WithRSA, x509.SHA384WithRSAPSS, x509.ECDSAWithSHA384:
		return s.allows(192)
	case x509.SHA512WithRSA, x509.SHA512WithRSAPSS, x509.ECDSAWithSHA512:
		return s.allows(256)
	}
	return s.allows(0)
}

// CheckOwn says why OpenSSL would refuse to present a chain, given in DER, or returns nil.
func (s Strength) CheckOwn(chain [][]byte) error {
	for i, der := range chain {
		c, err := x509.ParseCertificate(der)
		if err != nil {
			continue // it is sent as it is
		}
		// A digest that crypto/x509 does not know is for the peer to judge.
		known := c.SignatureAlgorithm != x509.UnknownSignatureAlgorithm
		switch {
		case i == 0 && !s.allowsKey(c):
			return errors.New("ee key too small")
		case c.PublicKey != nil && !s.allowsKey(c):
			return errors.New("ca key too small")
		case known && !s.allowsDigest(c) && !newLink(c).selfSigned():
			return errors.New("ca md too weak")
		}
	}
	return nil
}
