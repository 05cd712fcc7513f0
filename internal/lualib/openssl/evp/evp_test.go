package evp

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/chacha20poly1305"

	"gateway/tests/harness"
)

var message = []byte(strings.Repeat("seven bytes more than a whole number of blocks;", 5))

// inParts feeds a stream pieces of random length, and goes on with a copy after each.
func inParts(s *Stream, in []byte, random *rand.Rand) (*Stream, []byte, error) {
	var out []byte
	for len(in) > 0 {
		n := random.IntN(min(len(in), 90) + 1)
		out, in = append(out, harness.Must(s.Update(in[:n]))...), in[n:]
		s = s.Clone()
	}
	last, err := s.Final()
	return s, append(out, last...), err
}

func TestCiphersAgreeWithOpenSSL(t *testing.T) {
	t.Parallel()
	openssl, random := harness.NewOpenSSL(t), rand.New(rand.NewPCG(1, 2))
	for name := range strings.FieldsSeq("aes-128-ecb aes-192-cbc aes-256-cfb aes-128-cfb1 aes-128-cfb8 aes-128-ofb aes-256-ctr des3 chacha20") {
		c := harness.Must(FindCipher(name))
		// The counter of CTR carries into its upper half.
		key, iv := message[:c.KeySize], []byte("\x01\x00\x00\x00abcd\xff\xff\xff\xff\xff\xff\xff\xfe")[:c.IVSize]
		args := fmt.Sprintf("enc -%s -K %x", name, key)
		if len(iv) > 0 {
			args += fmt.Sprintf(" -iv %x", iv)
		}
		want := openssl.Run(args, message...)
		for range 10 {
			_, sealed, _ := inParts(harness.Must(c.Start(key, iv, true)), message, random)
			_, plain, err := inParts(harness.Must(c.Start(key, iv, false)), want, random)
			if !bytes.Equal(sealed, want) || !bytes.Equal(plain, message) || err != nil {
				t.Fatalf("%s: got %x and %q, %v", name, sealed, plain, err)
			}
		}
	}
}

func TestKeyWrap(t *testing.T) {
	t.Parallel()
	c, key, iv := harness.Must(FindCipher("aes-128-wrap")), message[:16], bytes.Repeat([]byte{0xa6}, 8)
	want := harness.NewOpenSSL(t).Run(fmt.Sprintf("enc -id-aes128-wrap -K %x -iv %x", key, iv), message[:32]...)
	if got := harness.Must(harness.Must(c.Start(key, iv, true)).Update(message[:32])); !bytes.Equal(got, want) {
		t.Errorf("wrapped as %x", got)
	}
	unwrap := harness.Must(c.Start(key, iv, false))
	if got, err := unwrap.Update(want); !bytes.Equal(got, message[:32]) {
		t.Errorf("unwrapped as %q, %v", got, err)
	}
	want[20]++
	if _, err := unwrap.Update(want); err == nil {
		t.Error("unwrapped a changed key")
	}
}

func TestAuthenticatedCiphers(t *testing.T) {
	t.Parallel()
	key, iv, random := message[:32], message[:12], rand.New(rand.NewPCG(3, 4))
	for name, reference := range map[string]cipher.AEAD{
		"aes-256-gcm": harness.Must(cipher.NewGCM(harness.Must(aes.NewCipher(key)))), "chacha20-poly1305": harness.Must(chacha20poly1305.New(key)),
	} {
		start := func(encrypt bool, data string) *Stream {
			s := harness.Must(harness.Must(FindCipher(name)).Start(key, iv, encrypt))
			_ = s.AddData([]byte(data))
			return s
		}
		s, sealed, _ := inParts(start(true, "data"), message, random)
		tag := harness.Must(s.Tag(16))
		if !bytes.Equal(slices.Concat(sealed, tag), reference.Seal(nil, iv, message, []byte("data"))) {
			t.Errorf("%s: wrong ciphertext or tag", name)
		}
		for _, c := range []struct {
			data string
			tag  []byte
			good bool
		}{{"data", tag, true}, {"data", tag[:8], true}, {"data", tag[:7], false}, {"data", nil, false}, {"date", tag, false}, {"data", tag[1:], false}} {
			s = start(false, c.data)
			_ = s.SetTag(c.tag) // a script may ignore this error
			if _, plain, err := inParts(s, sealed, random); (err == nil) != c.good || !bytes.Equal(plain, message) {
				t.Errorf("%s, %+v: %v", name, c, err)
			}
		}
	}
}

func TestSumsAgreeWithOpenSSL(t *testing.T) {
	t.Parallel()
	openssl, key := harness.NewOpenSSL(t), message[:32]
	sums := map[string]*Sum{
		fmt.Sprintf("mac -binary -macopt hexkey:%x -cipher aes-256-cbc CMAC", key): harness.Must(NewMAC("cmac", key, "aes256", "")),
		fmt.Sprintf("mac -binary -macopt hexkey:%x POLY1305", key):                 harness.Must(NewMAC("poly1305", key, "", "")),
	}
	for _, name := range append(DigestNames(), "sha2-256", "ssl3-sha1", "rmd160") {
		d := harness.Must(FindDigest(name))
		sums["dgst -binary -"+name], sums["dgst -binary -hmac key -"+name] = d.Start(), d.HMAC([]byte("key"))
	}
	for args, s := range sums {
		s.Update([]byte("forgotten"))
		s.Reset()
		s.Update(message[:9])
		clone := s.Clone()
		s.Update([]byte("not in the clone"))
		clone.Update(message[9:])
		if got := clone.Final(); !bytes.Equal(got, openssl.Run(args, message...)) {
			t.Errorf("%s: got %x", args, got)
		}
	}
}

func TestDerivationsAgreeWithOpenSSL(t *testing.T) {
	t.Parallel()
	openssl := harness.NewOpenSSL(t)
	for options, k := range map[string]Derivation{
		"digest:sha256 pass:abcde salt:salt iter:7":        {Kind: "PBKDF2", Digest: "sha256", Iterations: 7},
		"digest:sha384 key:abcde salt:salt info:info":      {Kind: "HKDF", Digest: "sha384"},
		"digest:sha1 key:abcde info:info mode:EXPAND_ONLY": {Kind: "HKDF", Digest: "sha1", Mode: ExpandOnly},
		"digest:sha256 secret:abcde seed:info":             {Kind: "TLS1-PRF", Digest: "sha256"},
		"digest:md5-sha1 secret:abcde seed:info":           {Kind: "TLS1-PRF", Digest: "md5-sha1"},
		"pass:abcde salt:salt n:16 r:2 p:3":                {Kind: "SCRYPT", N: 16, R: 2, P: 3},
	} {
		k.Secret, k.Salt, k.Info = "abcde", "salt", "info"
		want := openssl.Run("kdf -binary -keylen 70" + strings.ReplaceAll(" "+options, " ", " -kdfopt ") + " " + k.Kind)
		if got, err := k.Derive(70); !bytes.Equal(got, want) {
			t.Errorf("%s: got %x, %v", options, got, err)
		}
	}
	if _, err := (Derivation{Kind: "SCRYPT", N: 1 << 40, R: 8, P: 1, MaxMemory: 1 << 60}).Derive(16); err == nil {
		t.Error("scrypt took any amount of memory")
	}
}
