package pkey

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"math/big"
	"strings"

	"gateway/internal/lualib/openssl/objects"
	"gateway/internal/net/keyfile"
	"gateway/internal/sys/textfile"
)

type publicKeyInfo struct {
	Algorithm pkix.AlgorithmIdentifier
	Key       asn1.BitString
}

type privateKeyInfo struct {
	Version   int
	Algorithm pkix.AlgorithmIdentifier
	Key       []byte
}

func decode[T any](der []byte, into *T) bool {
	_, err := asn1.Unmarshal(der, into)
	return err == nil
}

func encode[T any](value T) []byte {
	der, err := asn1.Marshal(value)
	if err != nil {
		panic(err) // only this package's own structures come here, filled in
	}
	return der
}

func bitString(b []byte) asn1.BitString { return asn1.BitString{Bytes: b, BitLength: 8 * len(b)} }

func identifier(name string, parameters []byte) pkix.AlgorithmIdentifier {
	return pkix.AlgorithmIdentifier{Algorithm: objects.Named(name), Parameters: asn1.RawValue{FullBytes: parameters}}
}

// A Source says what Parse may find. Empty fields allow anything.
type Source struct {
	// Format is PEM, DER or JWK.
	Format string
	// Part is "public" or "private".
	Part string
	// Passwords are tried on an encrypted key.
	Passwords []string
}

// Parse reads a key. PEM text may hold other blocks too, and its first private key is preferred.
func Parse(text []byte, from Source) (*Key, error) {
	switch {
	case from.Format == "JWK" || from.Format == "" && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		return parseJWK(text, from.Part)
	case from.Format == "PEM" || from.Format == "" && bytes.Contains(text, []byte("-----BEGIN")):
		return parsePEM(text, from)
	}
	for _, kind := range []string{"PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY", "PUBLIC KEY", "RSA PUBLIC KEY"} {
		if !strings.Contains(kind, strings.ToUpper(from.Part)) {
			continue
		}
		if k, err := parseBlock(&pem.Block{Type: kind, Bytes: text}); !errors.Is(err, errMalformed) {
			return k, err
		}
	}
	if from.Passwords != nil && from.Part != "public" {
		return parseEncrypted(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: text}, from.Passwords)
	}
	return nil, errMalformed
}

// FindPEM returns the first block whose type ends in suffix, or nil.
// Like OpenSSL, it passes over a byte order mark and blanks at the ends of lines.
func FindPEM(text []byte, suffix string) *pem.Block {
	text = []byte(textfile.Decode(text))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, suffix) {
			return block
		}
	}
	return nil
}

func parsePEM(text []byte, from Source) (*Key, error) {
	if block := FindPEM(text, "PRIVATE KEY"); block != nil && from.Part != "public" {
		if keyfile.Encrypted(block) {
			return parseEncrypted(block, from.Passwords)
		}
		return parseBlock(block)
	}
	if block := FindPEM(text, "PUBLIC KEY"); block != nil && from.Part != "private" {
		return parseBlock(block)
	}
	if block, _ := pem.Decode(text); block == nil && bytes.Contains(text, []byte("KEY-----\n")) {
		return nil, errors.New("bad base64 decode")
	}
	return nil, errNoPEM
}

func parseEncrypted(block *pem.Block, passwords []string) (*Key, error) {
	plain, err := keyfile.Decrypt(block, passwords...)
	if err != nil {
		return nil, err
	}
	return parseBlock(plain)
}

func parseBlock(block *pem.Block) (*Key, error) {
	switch block.Type {
	case "PRIVATE KEY":
		return parsePrivate(block.Bytes)
	case "RSA PRIVATE KEY":
		return parsePrivateRSA(block.Bytes)
	case "EC PRIVATE KEY":
		return parsePrivateEC(block.Bytes, nil)
	case "PUBLIC KEY":
		return parsePublic(block.Bytes)
	case "RSA PUBLIC KEY":
		return parsePublicRSA(block.Bytes)
	}
	return nil, unsupportedType(block.Type)
}

func parsePublic(der []byte) (*Key, error) {
	var info publicKeyInfo
	if !decode(der, &info) {
		return nil, errMalformed
	}
	key, parameters := info.Key.Bytes, info.Algorithm.Parameters.FullBytes
	switch name := objects.Of(info.Algorithm.Algorithm).Short; name {
	case "rsaEncryption":
		return parsePublicRSA(key)
	case "id-ecPublicKey":
		c, err := parseCurve(parameters)
		if err != nil {
			return nil, err
		}
		return c.compose(Parameters{"public": key})
	case "dhKeyAgreement":
		var group dhGroup
		var public *big.Int
		if !decode(parameters, &group) || !decode(key, &public) {
			return nil, errMalformed
		}
		return composeDH(group, public, nil)
	default:
		return composeRaw(name, key, nil)
	}
}

func parsePrivate(der []byte) (*Key, error) {
	var info privateKeyInfo
	if !decode(der, &info) {
		return nil, errMalformed
	}
	parameters := info.Algorithm.Parameters.FullBytes
	switch name := objects.Of(info.Algorithm.Algorithm).Short; name {
	case "rsaEncryption":
		return parsePrivateRSA(info.Key)
	case "id-ecPublicKey":
		return parsePrivateEC(info.Key, parameters)
	case "dhKeyAgreement":
		var group dhGroup
		var private *big.Int
		if !decode(parameters, &group) || !decode(info.Key, &private) {
			return nil, errMalformed
		}
		return composeDH(group, nil, private)
	default:
		var private []byte
		if rawTypes[strings.ToUpper(name)] != nil && !decode(info.Key, &private) {
			return nil, errMalformed
		}
		return composeRaw(name, nil, private)
	}
}

// PublicDER is the key's SubjectPublicKeyInfo.
func (k *Key) PublicDER() []byte {
	return encode(publicKeyInfo{k.algorithm(), bitString(k.publicBytes())})
}

// Marshal writes the private or the public key as PEM, DER, JWK, or PKCS1, which is PEM for RSA alone.
// As in OpenSSL, a private key is PKCS #8 in PEM, and has its type's own form in DER.
func (k *Key) Marshal(private bool, format string) ([]byte, error) {
	if private && !k.Private {
		return nil, errNotPrivate
	}
	var block pem.Block
	switch ec, isEC := k.material.(*ecKey); {
	case format == "JWK":
		return k.marshalJWK(private)
	case format == "PKCS1" && k.Type != "RSA":
		return nil, errUnsupported
	case format == "PKCS1" && private, format == "DER" && private && k.Type == "RSA":
		block = pem.Block{Type: "RSA PRIVATE KEY", Bytes: k.privateBytes()}
	case format == "PKCS1":
		block = pem.Block{Type: "RSA PUBLIC KEY", Bytes: k.publicBytes()}
	case format == "DER" && private && isEC:
		block.Bytes = ec.marshal(true)
	case private:
		block = pem.Block{Type: "PRIVATE KEY", Bytes: k.pkcs8()}
	default:
		block = pem.Block{Type: "PUBLIC KEY", Bytes: k.PublicDER()}
	}
	if format == "DER" {
		return block.Bytes, nil
	}
	return pem.EncodeToMemory(&block), nil
}

func (k *Key) pkcs8() []byte { return encode(privateKeyInfo{0, k.algorithm(), k.privateBytes()}) }

// Standard returns the private key as Go's own packages take it.
func (k *Key) Standard() (crypto.PrivateKey, error) {
	if !k.Private {
		return nil, errNotPrivate
	}
	return x509.ParsePKCS8PrivateKey(k.pkcs8())
}

// FromStandard is the reverse of Standard.
func FromStandard(key crypto.PrivateKey) (*Key, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return parsePrivate(der)
}

// Domain returns the PEM text of the EC or DH parameters that s describes.
func Domain(s Spec) ([]byte, error) {
	if s.Type != "EC" && s.Type != "DH" {
		return nil, unsupportedType(s.Type)
	}
	k, err := Generate(s)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: s.Type + " PARAMETERS", Bytes: k.algorithm().Parameters.FullBytes}), nil
}
