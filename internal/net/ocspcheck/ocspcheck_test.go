package ocspcheck

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/ocsp"
)

type signer struct {
	*x509.Certificate
	key *ecdsa.PrivateKey
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func issue(by *signer, name string, life time.Duration, usage ...x509.ExtKeyUsage) *signer {
	s := &signer{&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(life), ExtKeyUsage: usage, IsCA: true, BasicConstraintsValid: true,
	}, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	if by == nil {
		by = s
	}
	s.Certificate = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, s.Certificate, by.Certificate, s.key.Public(), by.key))))
	return s
}

func TestOnlyTheIssuerAndItsDelegatesAreBelieved(t *testing.T) {
	root := issue(nil, "root", time.Hour)
	issuer := issue(root, "issuer", time.Hour)
	leaf, now := issue(issuer, "leaf", time.Hour), time.Now()
	for name, c := range map[string]struct {
		by     *signer
		status int
		age    time.Duration
		want   string
	}{
		"issuer":           {by: issuer},
		"delegate":         {by: issue(issuer, "d", time.Hour, x509.ExtKeyUsageOCSPSigning)},
		"the subject":      {by: leaf, want: "not a responder"},
		"expired delegate": {by: issue(issuer, "d", -time.Hour, x509.ExtKeyUsageOCSPSigning), want: "out of date"},
		"another's":        {by: issue(root, "d", time.Hour, x509.ExtKeyUsageOCSPSigning), want: "OCSP_basic_verify"},
		"revoked":          {by: issuer, status: ocsp.Revoked, want: `"revoked"`},
		"unknown":          {by: issuer, status: ocsp.Unknown, want: `"unknown"`},
		"stale":            {by: issuer, age: 2 * time.Hour, want: "OCSP_check_validity"},
		"early":            {by: issuer, age: -time.Hour, want: "OCSP_check_validity"},
	} {
		response := must(ocsp.CreateResponse(issuer.Certificate, c.by.Certificate, ocsp.Response{
			Status: c.status, SerialNumber: leaf.SerialNumber, Certificate: c.by.Certificate,
			ThisUpdate: now.Add(-c.age), NextUpdate: now.Add(time.Hour - c.age),
		}, c.by.key))
		_, err := Subject{leaf.Certificate, issuer.Certificate}.Judge(response, true, now)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestAStapleOutlastsFailuresButNotItsExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, asked := time.Now(), 0
		s := &Staple{Fetch: func() ([]byte, time.Time) {
			asked++
			if asked > 1 {
				return nil, time.Time{}
			}
			return []byte("good"), start.Add(2 * time.Hour)
		}}
		for _, step := range []struct {
			minutes, asked int
			want           string
		}{{0, 1, ""}, {59, 1, "good"}, {60, 2, "good"}, {64, 2, "good"}, {65, 3, "good"}, {121, 4, ""}} {
			got := s.Current(start.Add(time.Duration(step.minutes) * time.Minute))
			synctest.Wait()
			if string(got) != step.want || asked != step.asked {
				t.Errorf("%+v: got %q after %d questions", step, got, asked)
			}
		}
	})
}
