package certs

import (
	"bytes"
	"errors"
	"math/big"
	"strings"
	"testing"
	"time"

	"gateway/internal/lualib/openssl/pkey"
	"gateway/tests/harness"
)

var extensionTexts = []string{
	"basicConstraints=critical,CA:TRUE,pathlen:0", "keyUsage=keyCertSign,cRLSign,decipherOnly", "extendedKeyUsage=serverAuth,1.2.3.4",
	"subjectAltName=DNS:a.test,IP:10.0.0.1,IP:fe80::1,email:a@a.test,URI:http://a.test/", "subjectKeyIdentifier=hash",
	"authorityKeyIdentifier=keyid:always,issuer:always", "authorityInfoAccess=OCSP;URI:http://a.test,caIssuers;URI:http://b.test",
	"crlDistributionPoints=URI:http://a.test/crl", "certificatePolicies=1.2.3", "nsCertType=client,sslCA", "nsComment=hello",
	"nameConstraints=permitted;DNS:a.test,excluded;IP:10.0.0.0/255.0.0.0", "tlsfeature=status_request",
	"1.2.3.4=ASN1:UTF8String:hello", "1.2.3.5=DER:05:00",
}

type party struct {
	*Document
	key *pkey.Key
}

func (p party) der() []byte { return harness.Must(p.Marshal()) }

func (p party) signed(d *Document) party {
	if err := d.Sign(p.key, ""); err != nil {
		panic(err)
	}
	return party{d, p.key}
}

// issue makes a certificate, which is self-signed if by is the zero value.
func issue(name string, by party, extensions ...string) party {
	key := harness.Must(pkey.Generate(pkey.Spec{Type: "EC", Group: "P-256"}))
	d := &Document{
		Kind: Certificate, Version: 3, Serial: big.NewInt(int64(len(name))), PublicKey: key.PublicDER(),
		Subject: harness.Must(AddAttribute(Sequence(), "CN", name)), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(40, 0, 0),
	}
	if by.Document == nil {
		by = party{d, key}
	}
	d.Issuer = by.Subject
	for _, line := range extensions {
		id, text, _ := strings.Cut(line, "=")
		d.Extensions = append(d.Extensions, harness.Must(NewExtension(id, text, Context{Subject: d, Issuer: by.Document})))
	}
	return party{by.signed(d).Document, key}
}

func (p party) revoking(serials ...*big.Int) party {
	d := &Document{Kind: RevocationList, Version: 2, Issuer: p.Subject, NotBefore: p.NotBefore, NotAfter: p.NotAfter}
	for _, serial := range serials {
		d.Revoked = append(d.Revoked, Revoked{Serial: serial, Time: p.NotBefore})
	}
	return p.signed(d)
}

func TestExtensionsAreWrittenAndDescribedAsOpenSSLDoes(t *testing.T) {
	t.Parallel()
	openssl := harness.NewOpenSSL(t)
	openssl.Write("config", []byte("[req]\ndistinguished_name=req\n[x]\n"+strings.Join(extensionTexts, "\n")))
	text := openssl.Run("req -x509 -config config -extensions x -newkey ed25519 -nodes -keyout key -subj /CN=a")
	der := harness.Must(Extract(Certificate, text, ""))
	d := harness.Must(Parse(Certificate, der))
	if !bytes.Equal(harness.Must(d.Marshal()), der) {
		t.Error("changed by reading and writing")
	}
	described := strings.Join(strings.Fields(string(openssl.Run("x509 -noout -text", text...))), " ")
	for i, line := range extensionTexts {
		id, text, _ := strings.Cut(line, "=")
		got, err := NewExtension(id, text, Context{Subject: d, Issuer: d})
		if want := d.Extensions[i]; got.ID != want.ID || got.Critical != want.Critical || !bytes.Equal(got.Value, want.Value) {
			t.Errorf("%s: got %x, %v; want %x", line, got.Value, err, want.Value)
		}
		if i < 11 && !strings.Contains(described, " "+strings.Join(strings.Fields(got.Text()), " ")+" ") {
			t.Errorf("%q is not in %s", got.Text(), described)
		}
	}
}

func TestOpenSSLTakesWhatWeSign(t *testing.T) {
	t.Parallel()
	openssl := harness.NewOpenSSL(t)
	root := issue("root", party{}, "basicConstraints=critical,CA:TRUE", "keyUsage=keyCertSign,cRLSign", "subjectKeyIdentifier=hash")
	leaf := issue("a leaf", root, "subjectAltName=DNS:a.test", "authorityKeyIdentifier=keyid,issuer")
	openssl.Write("root", PEM(Certificate, root.der()))
	openssl.Write("list", PEM(RevocationList, root.revoking(big.NewInt(99)).der()))
	openssl.Run("verify -x509_strict -CAfile root -crl_check -CRLfile list -verify_hostname a.test", PEM(Certificate, leaf.der())...)
	request := leaf.signed(&Document{Kind: Request, Version: 1, Subject: leaf.Subject, PublicKey: leaf.PublicKey, Extensions: leaf.Extensions[:1]})
	if text := openssl.Run("req -verify -noout -text", PEM(Request, request.der())...); !bytes.Contains(text, []byte("DNS:a.test")) {
		t.Errorf("the request reads as %s", text)
	}
	bundle := openssl.Run("pkcs12 -nodes -passin pass:a", harness.Must(Pack(leaf.key, [][]byte{leaf.der(), root.der()}, "a"))...)
	openssl.Write("bundle", bundle)
	key, chain, err := Unpack(openssl.Run("pkcs12 -export -in bundle -passout pass:b"), "b")
	if err != nil || key.Matches(leaf.key) != nil || len(chain) != 2 || !bytes.Equal(chain[0], leaf.der()) {
		t.Errorf("PKCS #12 came back with %d certificates, %v", len(chain), err)
	}
}

func TestWeVerifyWhatOpenSSLSigns(t *testing.T) {
	t.Parallel()
	openssl := harness.NewOpenSSL(t)
	for _, args := range []string{"rsa:1024 -sha1", "rsa:1024 -sha384 -sigopt rsa_padding_mode:pss", "ec -pkeyopt group:P-384 -sha512", "ed448"} {
		der := openssl.Run("req -nodes -keyout key -subj /CN=a -outform DER -newkey " + args)
		d := harness.Must(Parse(Request, der))
		key := harness.Must(pkey.Parse(d.PublicKey, pkey.Source{}))
		if err := Verify(der, key); err != nil {
			t.Errorf("%s: %v", args, err)
		}
		d.Subject = Sequence()
		if err := Verify(harness.Must(d.Marshal()), key); !errors.Is(err, pkey.ErrBadSignature) {
			t.Errorf("%s, changed: %v", args, err)
		}
	}
}

func TestStore(t *testing.T) {
	t.Parallel()
	const isCA = "basicConstraints=CA:TRUE"
	root := issue("root", party{}, isCA)
	middle := issue("middle", root, isCA)
	leaf := issue("the leaf", middle, "extendedKeyUsage=clientAuth")
	forged, old := issue("forged", issue("middle", root, isCA)), issue("old", middle)
	old.NotAfter = time.Now().Add(-time.Minute)
	old = middle.signed(old.Document)
	type parties = []party
	for name, c := range map[string]struct {
		trusted, sent parties
		purpose       string
		flags         int
		want          string
	}{
		"good":             {parties{root}, parties{leaf, middle}, "sslclient", 0, ""},
		"no roots":         {nil, parties{leaf, middle, root}, "", flagPartialChain, "self-signed certificate in certificate chain"},
		"wrong purpose":    {parties{root}, parties{leaf, middle}, "sslserver", 0, "unsuitable certificate purpose"},
		"no root":          {parties{middle}, parties{leaf}, "", 0, "unable to get issuer certificate"},
		"partial":          {parties{middle}, parties{leaf}, "", flagPartialChain, ""},
		"pinned":           {parties{leaf}, parties{leaf}, "", flagPartialChain, ""},
		"pinned and old":   {parties{old}, parties{old}, "", flagPartialChain, "certificate has expired"},
		"partial, forged":  {parties{middle}, parties{forged}, "", flagPartialChain, "certificate signature failure"},
		"issued by a leaf": {parties{root}, parties{issue("x", leaf), leaf, middle}, "", 0, "invalid CA certificate"},
		"time ignored":     {parties{root}, parties{old, middle}, "", flagNoCheckTime, ""},
		"no list":          {parties{root}, parties{leaf, middle}, "", flagCRLCheck, "unable to get certificate CRL"},
		"not listed":       {parties{root, middle.revoking()}, parties{leaf, middle}, "", flagCRLCheck, ""},
		"listed":           {parties{root, middle.revoking(leaf.Serial)}, parties{leaf, middle}, "", flagCRLCheck, "certificate revoked"},
		"issuer listed": {
			parties{root, middle.revoking(), root.revoking(middle.Serial)}, parties{leaf, middle}, "", flagCRLCheck | flagCRLCheckAll, "certificate revoked",
		},
		"strict": {parties{root}, parties{leaf, middle}, "", 0x20, "unsupported verification flags 0x20"},
	} {
		s := NewStore()
		for _, p := range c.trusted {
			if err := s.Add(PEM(p.Kind, p.der())); err != nil {
				t.Fatal(err)
			}
		}
		var sent [][]byte
		for _, p := range c.sent {
			sent = append(sent, p.der())
		}
		if chain, err := s.Verify(sent, c.purpose, c.flags); err != nil && err.Error() != c.want || err == nil && (c.want != "" || len(chain) == 0) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	root := issue("root", party{}, extensionTexts...)
	f.Add(root.der())
	f.Add(root.revoking(big.NewInt(1)).der())
	f.Add(root.signed(&Document{Kind: Request, Version: 1, Subject: root.Subject, PublicKey: root.PublicKey, Extensions: root.Extensions}).der())
	f.Fuzz(func(t *testing.T, der []byte) {
		for _, kind := range []Kind{Certificate, Request, RevocationList} {
			d, err := Parse(kind, der)
			if err != nil {
				continue
			}
			_ = Verify(der, root.key)
			for _, e := range d.Extensions {
				e.Text()
				elements, _ := Elements(e.Value)
				for _, element := range elements {
					_, _ = ParseGeneralName(element)
					_, _, _ = ParseAccess(element)
					_, _ = PointNames(element)
				}
			}
			if again, err := d.Marshal(); err == nil {
				if _, err := Parse(kind, again); err != nil {
					t.Errorf("cannot read what was written: %v", err)
				}
			}
		}
	})
}

func FuzzNewExtension(f *testing.F) {
	for _, line := range append(extensionTexts, "subjectAltName=@names") {
		f.Add(line, "[names]\nDNS.1 = a.test # one\n")
	}
	root := issue("root", party{})
	f.Fuzz(func(t *testing.T, line, config string) {
		id, text, _ := strings.Cut(line, "=")
		e, err := NewExtension(id, text, Context{Subject: root.Document, Issuer: root.Document, Config: config})
		if err == nil && len(e.Value) > 0 && e.Text() == "" {
			t.Errorf("%x has no description", e.Value)
		}
	})
}
