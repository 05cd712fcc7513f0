package securelink

import (
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

func FuzzLinks(f *testing.F) {
	f.Add("a/b?c")
	f.Add(strings.Repeat("\n", 22))
	f.Fuzz(func(t *testing.T, link string) {
		sum := md5.Sum([]byte(link + "secret"))
		uri := fmt.Sprintf("/p/%x/%s", sum, link)
		if got, ok := linkInPath(uri, "secret"); got != link || ok != (link != "") {
			t.Errorf("%q: got %q, %v", uri, got, ok)
		}
		if _, ok := linkInPath(uri+"x", "secret"); ok {
			t.Errorf("%q passed for a longer link", uri)
		}
		if signs(decodeHash(link), link+"secret") || !signs(decodeHash(base64.URLEncoding.EncodeToString(sum[:])), link+"secret") {
			t.Errorf("%q was misjudged", link)
		}
	})
}
