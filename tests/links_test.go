package tests

import (
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestSecureLink(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`secure_link $arg_h,$arg_e; secure_link_md5 "$secure_link_expires$uri key";
		location / { return 200 "[$secure_link]"; }
		location /old/ { secure_link_secret key; return 200 "[$secure_link]"; }`))
	signed := func(path, expires string) string {
		sum := md5.Sum([]byte(expires + path + " key"))
		return "?h=" + base64.RawURLEncoding.EncodeToString(sum[:]) + "&e=" + expires
	}
	checkVisits(t, g, []visit{
		{"/f" + signed("/f", "99999999999"), 200, "[1]", ""},
		{"/f" + signed("/f", "1"), 200, "[0]", ""},
		{"/f" + signed("/f", "0"), 200, "[]", ""},
		{"/f" + signed("/f", "1") + "9999999999", 200, "[]", ""},
		{"/g" + signed("/f", "99999999999"), 200, "[]", ""},
		{"/f", 200, "[]", ""},
		{fmt.Sprintf("/old/%x/a/b", md5.Sum([]byte("a/bkey"))), 200, "[a/b]", ""},
		{fmt.Sprintf("/old/%x/a/c", md5.Sum([]byte("a/bkey"))), 200, "[]", ""},
	})
	checkRefusals(t, inServer, `secure_link_secret a; secure_link b;`, "cannot be mixed")
}

func TestUserID(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.Server(`userid on; userid_name id; userid_expires max; userid_flags httponly secure;
		set $uid_reset $arg_reset;
		location / { return 200 "$uid_got|$uid_set"; }
		location /mark { userid_mark m; userid_expires off; userid_flags off; return 204; }`))
	first := g.Get("/")
	match := regexp.MustCompile(`^(id=.{22})==; expires=Thu, 31-Dec-37 23:55:55 GMT; path=/; secure; httponly$`).
		FindStringSubmatch(first.Header.Get("Set-Cookie"))
	if match == nil || !strings.HasPrefix(first.Body, "|id=") || g.Get("/").Body == first.Body {
		t.Fatalf("got %q with %v", first.Body, first.Header)
	}
	cookie := "Cookie: " + match[1]
	checkVisits(t, g, []visit{
		{"/\n" + cookie + "==", 200, first.Body[1:] + "|", "Set-Cookie:"},
		{"/mark\n" + cookie + "==", 204, "", "Set-Cookie: " + match[1] + "m=; path=/"},
		{"/mark\n" + cookie + "m=", 204, "", "Set-Cookie:"},
	})
	if got := g.Get("/?reset=1", cookie).Header.Get("Set-Cookie"); got == "" || strings.HasPrefix(got, match[1]) {
		t.Errorf("got %q after a reset", got)
	}
}

func TestRandomIndex(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	for _, name := range []string{"a", "b", ".hidden", "folder/.hidden"} {
		g.Write("html/"+name, name)
	}
	g.Start(harness.Server(`location / { random_index on; }`))
	seen := map[string]bool{}
	for range 50 {
		seen[g.Get("/").Body] = true
	}
	if len(seen) != 2 || !seen["a"] || !seen["b"] {
		t.Errorf("got %v", seen)
	}
	checkVisits(t, g, []visit{{"/folder/", 403, anyBody, ""}, {"/none/", 404, anyBody, ""}})
}
