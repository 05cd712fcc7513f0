package keyfile

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509/pkix"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"hash"
	"slices"
	"unicode/utf16"

	"golang.org/x/crypto/scrypt"
)

// A key names its own cost, so these bound the work that one can cause.
const (
	maxIterations   = 10_000_000
	maxScryptMemory = 32 << 20 // as in OpenSSL
)

const (
	oidMD5WithDES   = "1.2.840.113549.1.5.3"
	oidSHA1With3DES = "1.2.840.113549.1.12.1.3"
	oidPBKDF2       = "1.2.840.113549.1.5.12"
	oidPBES2        = "1.2.840.113549.1.5.13"
	oidScrypt       = "1.3.6.1.4.1.11591.4.11"
)

var (
	errMalformed = errors.New("malformed encrypted key")
	errTooCostly = errors.New("the key's password hashing is too costly")
)

var cbcCiphers = map[string]struct {
	keySize  int
	newBlock func([]byte) (cipher.Block, error)
}{
	"2.16.840.1.101.3.4.1.2": {16, aes.NewCipher}, "2.16.840.1.101.3.4.1.22": {24, aes.NewCipher},
	"2.16.840.1.101.3.4.1.42": {32, aes.NewCipher}, "1.2.840.113549.3.7": {24, des.NewTripleDESCipher},
}

var hmacDigests = map[string]func() hash.Hash{
	"": sha1.New, "1.2.840.113549.2.7": sha1.New, "1.2.840.113549.2.8": sha256.New224,
	"1.2.840.113549.2.9": sha256.New, "1.2.840.113549.2.10": sha512.New384, "1.2.840.113549.2.11": sha512.New,
}

func unsupported(a pkix.AlgorithmIdentifier) error {
	return fmt.Errorf(`unsupported key encryption %s: convert the key with "openssl pkcs8 -topk8 -v2 aes256"`, a.Algorithm)
}

// openPKCS8 decrypts an EncryptedPrivateKeyInfo of RFC 5958.
func openPKCS8(sealed *pem.Block, password string) ([]byte, error) {
	var info struct {
		Scheme pkix.AlgorithmIdentifier
		Data   []byte
	}
	if !decode(sealed.Bytes, &info) {
		return nil, errMalformed
	}
	scheme := map[string]func([]byte, string) (cipher.Block, []byte, error){
		oidPBES2: pbes2, oidMD5WithDES: pbes1, oidSHA1With3DES: pkcs12Scheme,
	}[info.Scheme.Algorithm.String()]
	if scheme == nil {
		return nil, unsupported(info.Scheme)
	}
	block, iv, err := scheme(info.Scheme.Parameters.FullBytes, password)
	if err != nil {
		return nil, err
	}
	size, b := block.BlockSize(), slices.Clone(info.Data)
	if len(iv) != size || len(b) == 0 || len(b)%size != 0 {
		return nil, errMalformed
	}
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(b, b)
	der, padded := bytes.CutSuffix(b, bytes.Repeat(b[len(b)-1:], int(b[len(b)-1])))
	if !padded {
		return nil, ErrWrongPassword
	}
	return der, nil
}

// cost is the parameters of the schemes before PBES2.
type cost struct {
	Salt       []byte
	Iterations int
}

func parseCost(parameters []byte) (c cost, err error) {
	if !decode(parameters, &c) || len(c.Salt) == 0 {
		return c, errMalformed
	}
	if c.Iterations > maxIterations {
		return c, errTooCostly
	}
	return c, nil
}

// pkcs12Scheme is what Java's tools and "openssl pkcs12" long used. The derivation is in RFC 7292, appendix B.
func pkcs12Scheme(parameters []byte, password string) (cipher.Block, []byte, error) {
	p, err := parseCost(parameters)
	if err != nil {
		return nil, nil, err
	}
	const size = sha1.BlockSize
	fill := func(b []byte) []byte { return bytes.Repeat(b, size+1)[:(len(b)+size-1)/size*size] }
	wide, _ := binary.Append(nil, binary.BigEndian, utf16.Encode([]rune(password+"\x00"))) // any []uint16 can be written
	derive := func(purpose byte) (out []byte) {
		input := slices.Concat(fill(p.Salt), fill(wide))
		for range 2 {
			sum := sha1.Sum(slices.Concat(fill([]byte{purpose}), input))
			for i := 1; i < p.Iterations; i++ {
				sum = sha1.Sum(sum[:])
			}
			out = append(out, sum[:]...)
			for block := range slices.Chunk(input, size) {
				for i, carry := size-1, 1; i >= 0; i-- {
					carry += int(block[i]) + int(sum[i%len(sum)])
					block[i], carry = byte(carry), carry>>8
				}
			}
		}
		return out
	}
	block, err := des.NewTripleDESCipher(derive(1)[:24])
	return block, derive(2)[:des.BlockSize], err
}

// pbes1 is what "openssl pkcs8 -topk8" used before version 1.1.
func pbes1(parameters []byte, password string) (cipher.Block, []byte, error) {
	p, err := parseCost(parameters)
	if err != nil {
		return nil, nil, err
	}
	sum := md5.Sum(slices.Concat([]byte(password), p.Salt))
	for i := 1; i < p.Iterations; i++ {
		sum = md5.Sum(sum[:])
	}
	block, err := des.NewCipher(sum[:8])
	return block, sum[8:], err
}

func pbes2(parameters []byte, password string) (block cipher.Block, iv []byte, err error) {
	var p struct{ Derivation, Cipher pkix.AlgorithmIdentifier }
	if !decode(parameters, &p) {
		return nil, nil, errMalformed
	}
	c, ok := cbcCiphers[p.Cipher.Algorithm.String()]
	if !ok {
		return nil, nil, unsupported(p.Cipher)
	}
	if !decode(p.Cipher.Parameters.FullBytes, &iv) {
		return nil, nil, errMalformed
	}
	key, err := derive(p.Derivation, password, c.keySize)
	if err != nil {
		return nil, nil, err
	}
	block, err = c.newBlock(key)
	return block, iv, err
}

func derive(kdf pkix.AlgorithmIdentifier, password string, size int) ([]byte, error) {
	switch kdf.Algorithm.String() {
	case oidPBKDF2:
		var p struct {
			Salt       []byte
			Iterations int
			KeySize    int                      `asn1:"optional"`
			HMAC       pkix.AlgorithmIdentifier `asn1:"optional"`
		}
		if !decode(kdf.Parameters.FullBytes, &p) {
			return nil, errMalformed
		}
		digest := hmacDigests[p.HMAC.Algorithm.String()]
		if digest == nil {
			return nil, unsupported(p.HMAC)
		}
		if p.Iterations > maxIterations {
			return nil, errTooCostly
		}
		return pbkdf2.Key(digest, password, p.Salt, p.Iterations, size)
	case oidScrypt:
		var p struct {
			Salt    []byte
			N, R, P int
		}
		if !decode(kdf.Parameters.FullBytes, &p) || min(p.N, p.R, p.P) < 1 {
			return nil, errMalformed
		}
		if 128*float64(p.R)*(float64(p.N)+float64(p.P)) > maxScryptMemory || p.P > 64 {
			return nil, errTooCostly
		}
		return scrypt.Key([]byte(password), p.Salt, p.N, p.R, p.P, size)
	}
	return nil, unsupported(kdf)
}
