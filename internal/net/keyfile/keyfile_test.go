package keyfile

import (
	"bytes"
	"encoding/pem"
	"errors"
	"testing"

	"gateway/tests/harness"
)

func encryptedKeys(t testing.TB) (plain []byte, sealed map[string][]byte) {
	openssl := harness.NewOpenSSL(t)
	plain, sealed = openssl.Run("genpkey -algorithm EC -pkeyopt group:P-256"), map[string][]byte{}
	for _, args := range []string{
		"pkcs8 -topk8", "pkcs8 -topk8 -v2 des3 -v2prf hmacWithSHA1", "pkcs8 -topk8 -v2 aes128 -v2prf hmacWithSHA512",
		"pkcs8 -topk8 -scrypt -scrypt_N 16", "pkcs8 -topk8 -v1 PBE-MD5-DES -provider legacy -provider default",
		"pkcs8 -topk8 -v1 PBE-SHA1-3DES", "ec -aes256", "ec -des3",
	} {
		sealed[args] = openssl.Run(args+" -passout pass:sécret", plain...)
	}
	return plain, sealed
}

func TestOpensWhatOpenSSLEncrypts(t *testing.T) {
	t.Parallel()
	plain, sealed := encryptedKeys(t)
	openssl := harness.NewOpenSSL(t)
	for args, text := range sealed {
		got, err := DecryptPEM(text, "wrong", "sécret")
		if err != nil || !bytes.Equal(openssl.Run("pkey", got...), plain) {
			t.Errorf("%s: %v", args, err)
		}
		if _, err := DecryptPEM(text, "wrong"); !errors.Is(err, ErrWrongPassword) {
			t.Errorf("%s, with a wrong password: %v", args, err)
		}
		if _, err := DecryptPEM(text); !errors.Is(err, ErrNoPassword) {
			t.Errorf("%s, with no password: %v", args, err)
		}
	}
	if got, err := DecryptPEM(plain, "unused"); !bytes.Equal(got, plain) {
		t.Errorf("a key in the clear: %v", err)
	}
}

func FuzzDecrypt(f *testing.F) {
	_, sealed := encryptedKeys(f)
	for _, text := range sealed {
		block, _ := pem.Decode(text)
		f.Add(block.Bytes)
		f.Add(block.Bytes[:len(block.Bytes)-1])
	}
	f.Fuzz(func(t *testing.T, der []byte) {
		before := bytes.Clone(der)
		plain, err := Decrypt(&pem.Block{Type: encryptedType, Bytes: der}, "sécret")
		if (plain == nil) == (err == nil) || !bytes.Equal(der, before) {
			t.Errorf("got %v and %v, or the input changed", plain, err)
		}
	})
}
