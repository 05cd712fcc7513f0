package pkey

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"gateway/tests/harness"
)

var message = []byte("twenty bytes of text")

// kinds are the arguments of "openssl genpkey -algorithm", each with the same kind of key here.
var kinds = map[string]Spec{
	"RSA -pkeyopt bits:1024": {Type: "RSA", Bits: 1024, Exponent: 3}, "DH -pkeyopt group:ffdhe2048": {Type: "DH"},
	"EC -pkeyopt group:P-192": {Type: "EC"}, "EC -pkeyopt group:P-256": {Type: "EC", Group: "prime256v1"},
	"EC -pkeyopt group:P-521": {Type: "EC", Group: "P-521"}, "EC -pkeyopt group:secp256k1": {Type: "EC", Group: "secp256k1"},
	"ED25519": {Type: "Ed25519"}, "ED448": {Type: "Ed448"}, "X25519": {Type: "X25519"}, "X448": {Type: "X448"},
}

func options(pairs string) (o Options) {
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, ":")
		if err := o.Set(name, value); err != nil {
			panic(err)
		}
	}
	return o
}

func TestKeysPassBetweenUsAndOpenSSL(t *testing.T) {
	t.Parallel()
	for algorithm, spec := range kinds {
		t.Run(algorithm, func(t *testing.T) {
			t.Parallel()
			openssl := harness.NewOpenSSL(t)
			theirs := harness.Must(Parse(openssl.Write("theirs", openssl.Run("genpkey -algorithm "+algorithm)), Source{}))
			ours := harness.Must(Generate(spec))
			openssl.Write("ours", harness.Must(ours.Marshal(true, "PEM")))
			for args, got := range map[string][]byte{
				"pkey -in ours": harness.Must(ours.Marshal(true, "PEM")), "pkey -in ours -outform DER": harness.Must(ours.Marshal(true, "DER")),
				"pkey -in theirs -pubout": harness.Must(theirs.Marshal(false, "PEM")),
			} {
				if want := openssl.Run(args); !bytes.Equal(got, want) {
					t.Errorf("%s: got %q, want %q", args, got, want)
				}
			}
			for _, format := range []string{"DER", "JWK"} {
				text, err := theirs.Marshal(true, format)
				if err == nil && theirs.Matches(harness.Must(Parse(text, Source{Part: "private"}))) != nil {
					t.Errorf("changed by %s", format)
				}
			}
			if _, signs := ours.material.(signer); signs && spec.Type[0] != 'X' {
				checkSignatures(t, openssl, ours, "")
			}
			if spec.Type == "RSA" || strings.HasPrefix(spec.Type, "Ed") {
				return
			}
			openssl.Write("peer", harness.Must(theirs.Marshal(false, "PEM")))
			if got := harness.Must(theirs.Derive(ours)); !bytes.Equal(got, openssl.Run("pkeyutl -derive -inkey ours -peerkey peer")) {
				t.Errorf("agreed on %x", got)
			}
		})
	}
}

func checkSignatures(t *testing.T, openssl *harness.OpenSSL, key *Key, pairs string) {
	t.Helper()
	openssl.Write("message", message)
	args := " -rawin -in message -inkey ours"
	for pair := range strings.FieldsSeq(pairs) {
		args += strings.Replace(" -pkeyopt "+pair, "-pkeyopt digest:", "-digest ", 1)
	}
	openssl.Write("signature", harness.Must(key.Sign(message, options(pairs))))
	openssl.Run("pkeyutl -verify -sigfile signature" + args)
	public, signature := harness.Must(key.Public()), openssl.Run("pkeyutl -sign"+args)
	if err := public.Verify(message, signature, options(pairs)); err != nil {
		t.Errorf("%s: %v", pairs, err)
	}
	if err := public.Verify(message[1:], signature, options(pairs)); !errors.Is(err, ErrBadSignature) {
		t.Errorf("%s, another message: %v", pairs, err)
	}
	if _, err := public.Sign(message, options(pairs)); err == nil {
		t.Error("a public key signed")
	}
}

func TestRSAPaddings(t *testing.T) {
	t.Parallel()
	openssl, key := harness.NewOpenSSL(t), harness.Must(Generate(Spec{Type: "RSA", Bits: 1024}))
	openssl.Write("ours", harness.Must(key.Marshal(true, "PKCS1")))
	for _, pairs := range []string{"digest:md5", "digest:ripemd160", "digest:sha3-256", "rsa_padding_mode:pss", "rsa_padding_mode:pss rsa_pss_saltlen:7"} {
		checkSignatures(t, openssl, key, pairs)
	}
	for pairs, plain := range map[string][]byte{
		"rsa_padding_mode:pkcs1": message, "rsa_padding_mode:oaep": message, "rsa_padding_mode:none": bytes.Repeat([]byte{1}, 128),
		"rsa_padding_mode:oaep rsa_oaep_md:sha256 rsa_mgf1_md:sha1 rsa_oaep_label:00ff": message,
	} {
		args := " -inkey ours" + strings.ReplaceAll(" "+pairs, " ", " -pkeyopt ")
		there := openssl.Run("pkeyutl -decrypt"+args, harness.Must(key.Encrypt(plain, options(pairs)))...)
		here, err := key.Decrypt(openssl.Run("pkeyutl -encrypt"+args, plain...), options(pairs))
		if !bytes.Equal(there, plain) || !bytes.Equal(here, plain) {
			t.Errorf("%s: got %q and %q, %v", pairs, there, here, err)
		}
	}
	if got, err := key.Recover(openssl.Run("pkeyutl -sign -inkey ours", message...), Options{}); !bytes.Equal(got, message) {
		t.Errorf("recovered %q, %v", got, err)
	}
}

func TestComposeChecksTheNumbers(t *testing.T) {
	t.Parallel()
	key := harness.Must(Generate(Spec{Type: "RSA", Bits: 1024}))
	p := key.Parameters()
	if whole, err := Compose("RSA", "", Parameters{"n": p["n"], "e": p["e"], "d": p["d"]}); err != nil || whole.Parameters()["iqmp"] == nil {
		t.Errorf("without its primes: %v", err)
	}
	if _, err := Compose("RSA", "", Parameters{"n": p["n"], "e": p["e"], "d": p["p"]}); err == nil {
		t.Error("took a wrong d")
	}
	for _, c := range curves {
		spec := Spec{Type: "EC", Group: c.name}
		a, b := harness.Must(Generate(spec)).Parameters(), harness.Must(Generate(spec)).Parameters()
		for _, p := range []Parameters{{}, {"x": a["x"], "y": b["y"]}, {"x": a["x"]}, {"private": {0}}, {"public": a["public"], "private": b["private"]}} {
			if _, err := Compose("EC", c.name, p); err == nil {
				t.Errorf("%s: took %x", c.name, p)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, spec := range kinds {
		key := harness.Must(Generate(spec))
		for _, format := range []string{"DER", "JWK"} {
			for _, private := range []bool{false, true} {
				text, _ := key.Marshal(private, format)
				f.Add(text)
			}
		}
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		key, err := Parse(text, Source{})
		if err != nil {
			return
		}
		if err := key.Matches(harness.Must(Parse(harness.Must(key.Marshal(key.Private, "PEM")), Source{}))); err != nil {
			t.Error(err)
		}
		if signature, err := key.Sign(message, Options{}); err == nil && key.Verify(message, signature, Options{}) != nil {
			t.Error("its own signature is bad")
		}
		_, _ = key.Derive(key)
		_, _ = key.Recover(text, Options{})
		_, _ = key.RawSignature(text)
		_, _ = key.Marshal(key.Private, "JWK")
	})
}
