package ssl

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"
)

func TestDistinguishedName(t *testing.T) {
	der, err := asn1.Marshal(pkix.RDNSequence{
		{{Type: []int{2, 5, 4, 10}, Value: "a"}, {Type: []int{2, 5, 4, 11}, Value: "b"}},
		{{Type: []int{1, 2, 3}, Value: "c"}},
		{{Type: []int{2, 5, 4, 65}, Value: "é,"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	for legacy, want := range map[bool]string{false: `pseudonym=\C3\A9\,,1.2.3=#130163,OU=b+O=a`, true: `/O=a+OU=b/1.2.3=c/pseudonym=\xC3\xA9,`} {
		if got := distinguishedName(der, legacy); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
