// Package chains compares the certificate verifier with "openssl verify" on random chains,
// and cipher lists with "openssl ciphers".
package chains

import (
	"crypto/x509"
	"encoding/pem"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gateway/internal/net/certcheck"
	"gateway/tests/harness"
)

var (
	cases     = flag.Uint64("chains", 200, "how many random chains to compare")
	firstSeed = flag.Uint64("chain-seed", 1, "the seed of the first chain")
	reported  = regexp.MustCompile(`(?m)^error (\d+) at \d+ depth lookup: (.*)$`)
)

func certificatesPEM(certificates []*x509.Certificate) (text []byte) {
	for _, c := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
	}
	return text
}

func (s scenario) crlsPEM() (text []byte) {
	for _, der := range s.crls {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der})...)
	}
	return text
}

// ours lists the verifier's problems with the chain.
func (s scenario) ours() (problems []string) {
	trust := certcheck.Trust{Roots: certcheck.NewBundle(s.trusted), Depth: s.depth, Strength: certcheck.Level(s.level)}
	if s.crls != nil {
		trust.CRLs = must(certcheck.ParseCRLs(s.crlsPEM()))
	}
	for _, problem := range trust.Problems(s.sent, s.usage, now) {
		problems = append(problems, problem.Error())
	}
	return slices.Compact(problems)
}

// theirs lists the problems that openssl reports before it gives up.
func (s scenario) theirs(t *testing.T, openssl, dir string, more ...string) (problems []string) {
	t.Helper()
	file := func(name string, text []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	args := append([]string{
		"verify", "-no-CAfile", "-no-CApath", "-no-CAstore", "-attime", fmt.Sprint(now.Unix()),
		"-auth_level", strconv.Itoa(s.level), "-verify_depth", strconv.Itoa(s.depth),
		"-purpose", map[x509.ExtKeyUsage]string{x509.ExtKeyUsageServerAuth: "sslserver", x509.ExtKeyUsageClientAuth: "sslclient"}[s.usage],
		"-untrusted", file("sent.pem", certificatesPEM(s.sent)),
	}, more...)
	if s.trusted != nil {
		args = append(args, "-CAfile", file("trusted.pem", certificatesPEM(s.trusted)))
	}
	if s.crls != nil {
		args = append(args, "-crl_check_all", "-CRLfile", file("crls.pem", s.crlsPEM()))
	}
	output, err := exec.Command(openssl, append(args, file("leaf.pem", certificatesPEM(s.sent[:1])))...).CombinedOutput()
	for _, match := range reported.FindAllStringSubmatch(string(output), -1) {
		problems = append(problems, match[1]+": "+match[2])
	}
	if (err != nil) != (problems != nil) {
		t.Fatalf("openssl %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return slices.Compact(problems)
}

// reference returns the path of openssl.
func reference(t *testing.T) string {
	t.Helper()
	openssl := harness.Need(t, "openssl")
	version := string(must(exec.Command(openssl, "version").Output()))
	if !strings.HasPrefix(version, "OpenSSL 3.0.") {
		t.Skipf("the reference is OpenSSL 3.0, as in Debian 12, and this is %s", version)
	}
	return openssl
}

func TestRandomChains(t *testing.T) {
	openssl, dir := reference(t), t.TempDir()
	outcomes := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*cases; seed++ {
		s := generate(seed)
		got, outcome := s.ours(), "accepted"
		var more []string
		if got == nil {
			more = []string{"-verify_hostname", s.host}
			if !certcheck.MatchesHost(s.sent[0], s.host) && seed%2 == 0 {
				got = []string{"62: hostname mismatch"}
			} else if !certcheck.MatchesHost(s.sent[0], s.host) {
				more = nil // or a mismatch would hide most of what openssl has to say
			}
		}
		want := s.theirs(t, openssl, dir, more...)
		// openssl stops at most problems, where nginx goes on.
		if (got == nil) != (want == nil) || !slices.Equal(got[:min(len(got), len(want))], want) {
			t.Errorf("seed %d: got %q, openssl says %q", seed, got, want)
		}
		if want != nil {
			outcome = want[len(want)-1]
		}
		outcomes[outcome]++
	}
	t.Log(outcomes)
}
