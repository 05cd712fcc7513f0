package registry

import (
	"errors"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

func TestCredentials(t *testing.T) {
	for text, want := range map[string]server{
		"host:1":                        {"redis://host:1", "", ""},
		"redis://pw@host":               {"redis://host", "", "pw"},
		"rediss://app:p%40w@host/2":     {"rediss://host/2", "app", "p@w"},
		"redis://:12/a?b#c@d@host?db=1": {"redis://host?db=1", "", "12/a?b#c@d"},
		"app:@host":                     {"redis://host", "app", ""},
		"unix:///run/redis@main.sock":   {"unix:///run/redis@main.sock", "", ""},
	} {
		if got, err := parseServer(text); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func TestAnyPasswordIsReadWholeOrRefusedUnseen(t *testing.T) {
	const alphabet = "Q7:/?#@%&= ["
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var password string
		for range 1 + random.IntN(8) {
			password += string(alphabet[random.IntN(len(alphabet))])
		}
		want, _ := url.PathUnescape(password)
		got, err := parseServer("redis://:" + password + "@host")
		if !errors.Is(err, errCredentials) && got != (server{"redis://host", "", want}) {
			t.Fatalf("%q: got %+v, %v", password, got, err)
		}
	}
}

func TestErrorsShowNoPassword(t *testing.T) {
	for _, line := range []string{
		"redis://:SECRET@host",
		"--redis redis://:a SECRET@host",
		"--redis redis://:a -SECRET b@host",
		"--interval redis://:SECRET@host",
		"--redis redis://:SECRET",
		"--redis redis://:SECRET%zz@host",
		"--redis redis://host?master_name=m&password=a&SECRET",
		"--redis redis://host?master_name=m&password=a@SECRET",
		"--redis redis://SECRET@host?master_name=m&route_randomly=true",
	} {
		o, err := parse(strings.Fields(line))
		if err == nil {
			_, err = connect(o.url)
		}
		if err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v", line, err)
		}
	}
	for _, err := range []error{errors.New("ERR unknown command 'auth', with args beginning with: 'SECRET'"), redis.Nil} {
		if text := explain(err); strings.Contains(text, "SECRET") || strings.Contains(text, "nil") {
			t.Errorf("got %s", text)
		}
	}
}
