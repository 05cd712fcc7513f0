// Package securelink is ngx_http_secure_link_module. It only computes
// $secure_link; the configuration decides what to refuse.
package securelink

import (
	"crypto/md5"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
)

// settings has either a secret, or the two templates.
type settings struct {
	link, signed *config.Template
	secret       *string
}

var (
	key     = config.NewSettings[settings](nil)
	expires = httpcore.NewLocal[string]()
)

// Module returns the module.
func Module() *config.Module {
	m := &config.Module{
		Name: "secure_link", Protocol: conf.HTTP,
		Variables: config.Variables[*httpcore.Request]{
			{Name: "secure_link", Get: verdict, CacheIfUsed: true},
			{Name: "secure_link_expires", Get: expiry, CacheIfUsed: true},
		},
	}
	for _, name := range []string{"secure_link", "secure_link_md5", "secure_link_secret"} {
		m.Directives = append(m.Directives, config.Directive{Name: name, In: conf.AnyHTTP, Args: conf.Takes(1), Set: set})
	}
	return m
}

func set(l *config.Loader, n *conf.Node) (err error) {
	if l.Seen("secure_link_secret") && (l.Seen("secure_link") || l.Seen("secure_link_md5")) {
		return n.Errorf(`"secure_link_secret" cannot be mixed with "secure_link" and "secure_link_md5"`)
	}
	c := key.Of(l.Scope)
	c.secret = nil
	switch n.Name {
	case "secure_link":
		c.link, err = l.Template(n.Args[0])
	case "secure_link_md5":
		c.signed, err = l.Template(n.Args[0])
	default:
		*c = settings{secret: &n.Args[0]}
	}
	return err
}

func expiry(r *httpcore.Request) (string, bool) {
	if text := expires.Get(r); text != nil {
		return *text, true
	}
	return "", false
}

func verdict(r *httpcore.Request) (string, bool) {
	c := key.Of(r.Block())
	if c.secret != nil {
		return linkInPath(r.RequestURI, *c.secret)
	}
	if c.link == nil || c.signed == nil {
		return "", false
	}
	hash, until, timed := strings.Cut(c.link.Eval(r), ",")
	seconds, valid := conf.ParseNumber(until)
	if timed {
		if !valid || seconds <= 0 {
			return "", false
		}
		expires.Set(r, &until)
	}
	switch sum := decodeHash(hash); {
	case sum == nil || !signs(sum, c.signed.Eval(r)):
		return "", false
	case timed && seconds < time.Now().Unix():
		return "0", true
	}
	return "1", true
}

// decodeHash reads an MD5 sum in base64url, with or without padding. It returns nil for anything else.
func decodeHash(text string) []byte {
	digits, _, _ := strings.Cut(text, "=")
	if len(text) > 24 || len(digits) != 22 {
		return nil
	}
	sum, err := base64.RawURLEncoding.DecodeString(digits)
	if err != nil || len(sum) != md5.Size {
		return nil
	}
	return sum
}

// linkInPath checks a URI of the form /prefix/hash/link, and returns the link.
func linkInPath(uri, secret string) (string, bool) {
	parts := strings.SplitN(uri, "/", 4)
	if len(parts) < 4 || parts[3] == "" {
		return "", false
	}
	sum, err := hex.DecodeString(parts[2])
	if err != nil || !signs(sum, parts[3]+secret) {
		return "", false
	}
	return parts[3], true
}

func signs(sum []byte, text string) bool {
	want := md5.Sum([]byte(text))
	return subtle.ConstantTimeCompare(sum, want[:]) == 1
}
