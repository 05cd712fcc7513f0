package chains

import (
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"gateway/internal/net/tlsopt"
)

func suiteNames(list string) (names []string) {
	ids, _, _ := tlsopt.Ciphers(list)
	for _, id := range ids {
		names = append(names, tlsopt.CipherName(id))
	}
	slices.Sort(names)
	return names
}

func TestRandomCipherLists(t *testing.T) {
	openssl, supported := reference(t), suiteNames("ALL")
	words := strings.Fields(`ALL DEFAULT COMPLEMENTOFDEFAULT HIGH MEDIUM FIPS CBC AES AES128 AES256 AESGCM CHACHA20 SHA SHA1 SHA256
		SHA384 RSA kRSA aRSA ECDSA aECDSA ECDH ECDHE EECDH kECDHE kEECDH DH SSLv3 TLSv1 TLSv1.0 TLSv1.2 aNULL MD5`)
	for seed := *firstSeed; seed < *firstSeed+*cases/4; seed++ {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 1))}
		rules := []string{pick(g, "HIGH", "DEFAULT", pick(g, words...))}
		for range 1 + g.IntN(3) {
			rules = append(rules, pick(g, "", "!", "!", "-", "+")+pick(g, pick(g, words...), pick(g, words...),
				pick(g, words[3:]...)+"+"+pick(g, words[3:]...), pick(g, supported...)))
		}
		list := strings.Join(rules, pick(g, ":", ",", " ")) + pick(g, "", "", ":@STRENGTH", "@SECLEVEL=1", ":@SECLEVEL=3", ":@SECLEVEL=4")
		output, _ := exec.Command(openssl, "ciphers", "-s", "-tls1_2", list).Output() // it fails if nothing matches
		want := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(output)), ":"), func(name string) bool { return !slices.Contains(supported, name) })
		slices.Sort(want)
		if got := suiteNames(list); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, openssl says %v", list, got, want)
		}
	}
}
