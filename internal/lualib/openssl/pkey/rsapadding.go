package pkey

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"math/big"

	"gateway/internal/lualib/openssl/evp"
	"gateway/internal/lualib/openssl/objects"
)

// OpenSSL's numbers for the paddings of RSA.
const (
	PaddingPKCS1 = 1
	PaddingNone  = 3
	PaddingOAEP  = 4
	PaddingPSS   = 6
)

var errPadding = errors.New("illegal or unsupported padding mode")

// Encrypt encrypts a short message to an RSA key.
func (k *Key) Encrypt(plain []byte, o Options) ([]byte, error) {
	key, ok := k.material.(rsaKey)
	if !ok {
		return nil, errUnsupported
	}
	var sealed []byte
	var err error
	switch o.padding() {
	case PaddingPKCS1:
		sealed, err = rsa.EncryptPKCS1v15(rand.Reader, &key.PublicKey, plain) //nolint:staticcheck // OpenSSL's default
	case PaddingOAEP:
		sealed, err = rsa.EncryptOAEPWithOptions(rand.Reader, &key.PublicKey, plain, o.oaep())
	case PaddingNone:
		sealed, err = key.applyPublic(plain)
	default:
		err = errPadding
	}
	if errors.Is(err, rsa.ErrMessageTooLong) {
		err = errors.New("data too large for key size")
	}
	return sealed, err
}

// Decrypt is the reverse of Encrypt.
func (k *Key) Decrypt(sealed []byte, o Options) ([]byte, error) {
	key, ok := k.material.(rsaKey)
	switch {
	case !ok:
		return nil, errUnsupported
	case !k.Private:
		return nil, errNotPrivate
	}
	var options crypto.DecrypterOpts
	failure := "padding check failed"
	switch o.padding() {
	case PaddingPKCS1:
	case PaddingOAEP:
		options, failure = o.oaep(), "oaep decoding error"
	case PaddingNone:
		return key.applyPrivate(sealed)
	default:
		return nil, errPadding
	}
	plain, err := key.PrivateKey.Decrypt(rand.Reader, sealed, options)
	if err != nil {
		return nil, errors.New(failure)
	}
	return plain, nil
}

// Recover returns the data that an RSA signature was made over.
func (k *Key) Recover(signature []byte, o Options) ([]byte, error) {
	key, ok := k.material.(rsaKey)
	if !ok {
		return nil, errUnsupported
	}
	block, err := key.applyPublic(signature)
	if err != nil || o.padding() == PaddingNone {
		return block, err
	}
	if o.padding() != PaddingPKCS1 {
		return nil, errPadding
	}
	padding, data, ok := bytes.Cut(block[2:], []byte{0})
	if !ok || block[0] != 0 || block[1] != 1 || len(padding) < 8 || len(bytes.TrimLeft(padding, "\xff")) > 0 {
		return nil, errors.New("padding check failed")
	}
	return data, nil
}

func (o Options) padding() int { return cmp.Or(o.Padding, PaddingPKCS1) }

func (o Options) oaep() *rsa.OAEPOptions {
	options := &rsa.OAEPOptions{Hash: crypto.SHA1, Label: o.label}
	if o.oaepDigest != nil {
		options.Hash = o.oaepDigest.Hash
	}
	if o.maskDigest != nil {
		options.MGFHash = o.maskDigest.Hash
	}
	return options
}

// pss has a salt as long as the digest in the signatures that it makes, as JWT demands, and takes any length.
func (o Options) pss(signing bool) (*rsa.PSSOptions, error) {
	if o.Digest == nil || !o.Digest.Hash.Available() || o.maskDigest != nil && o.maskDigest != o.Digest {
		return nil, errors.New("PSS needs one digest for the message and the mask")
	}
	options := &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthAuto}
	if o.saltLength != nil {
		options.SaltLength = *o.saltLength
	} else if signing {
		options.SaltLength = rsa.PSSSaltLengthEqualsHash
	}
	return options, nil
}

// digestInfo is what PKCS #1 signs. Go's own names RIPEMD-160 by another identifier than OpenSSL's.
func digestInfo(d *evp.Digest, sum []byte) ([]byte, error) {
	if d == nil || d.Hash == crypto.MD5SHA1 {
		return sum, nil
	}
	if _, ok := objects.Find(d.Name); !ok {
		return nil, errors.New("digest not allowed")
	}
	return encode(struct {
		Algorithm pkix.AlgorithmIdentifier
		Sum       []byte
	}{identifier(d.Name, asn1.NullBytes), sum}), nil
}

func (k rsaKey) sign(sum []byte, o Options) ([]byte, error) {
	switch {
	case o.padding() == PaddingPKCS1:
		info, err := digestInfo(o.Digest, sum)
		if err != nil {
			return nil, err
		}
		return rsa.SignPKCS1v15(nil, k.PrivateKey, 0, info)
	case o.padding() == PaddingPSS:
		options, err := o.pss(true)
		if err != nil {
			return nil, err
		}
		return rsa.SignPSS(rand.Reader, k.PrivateKey, o.Digest.Hash, sum, options)
	case o.padding() == PaddingNone && o.Digest == nil:
		return k.applyPrivate(sum)
	}
	return nil, errPadding
}

func (k rsaKey) verify(sum, signature []byte, o Options) (bool, error) {
	switch {
	case o.padding() == PaddingPKCS1:
		info, err := digestInfo(o.Digest, sum)
		return err == nil && rsa.VerifyPKCS1v15(&k.PublicKey, 0, info, signature) == nil, err
	case o.padding() == PaddingPSS:
		options, err := o.pss(false)
		return err == nil && rsa.VerifyPSS(&k.PublicKey, o.Digest.Hash, sum, signature, options) == nil, err
	case o.padding() == PaddingNone && o.Digest == nil:
		block, err := k.applyPublic(signature)
		return err == nil && bytes.Equal(block, sum), err
	}
	return false, errPadding
}

func (k rsaKey) residue(block []byte) (*big.Int, error) {
	n := new(big.Int).SetBytes(block)
	if len(block) != k.Size() || n.Cmp(k.N) >= 0 {
		return nil, errors.New("data does not fit the modulus")
	}
	return n, nil
}

// applyPublic is RSA without padding, which Go does not offer.
func (k rsaKey) applyPublic(block []byte) ([]byte, error) {
	n, err := k.residue(block)
	if err != nil {
		return nil, err
	}
	return n.Exp(n, big.NewInt(int64(k.E)), k.N).FillBytes(make([]byte, k.Size())), nil
}

// applyPrivate blinds its input, because the time that math/big takes depends on the numbers.
func (k rsaKey) applyPrivate(block []byte) ([]byte, error) {
	n, err := k.residue(block)
	if err != nil {
		return nil, err
	}
	blind, err := rand.Int(rand.Reader, k.N)
	if err != nil {
		return nil, err
	}
	unblind := new(big.Int).ModInverse(blind, k.N)
	if unblind == nil {
		return nil, errors.New("invalid private key")
	}
	n.Mul(n, blind.Exp(blind, big.NewInt(int64(k.E)), k.N))
	n.Mul(n.Exp(n, k.D, k.N), unblind)
	return n.Mod(n, k.N).FillBytes(make([]byte, k.Size())), nil
}
