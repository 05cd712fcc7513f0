package ssl

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/net/certcheck"
	"gateway/internal/net/ocspcheck"
	"gateway/internal/shdict"
	"gateway/internal/sys/errlog"
)

// The values of ssl_ocsp.
const (
	ocspOff = iota
	ocspChain
	ocspLeaf
)

// clientOCSP is how clients' certificates are checked.
type clientOCSP struct {
	mode      int
	responder *ocspcheck.Responder
	cache     *shdict.Dict
}

type stapling struct {
	on, verify bool
	file       string
	responder  *ocspcheck.Responder
}

func ocspDirectives() []config.Directive {
	return []config.Directive{
		key.Choice("ssl_ocsp", in, "off", func(s *settings) *int { return &s.ocsp.mode }, "off", "on", "leaf"),
		responderRow("ssl_ocsp_responder", func(s *settings) **ocspcheck.Responder { return &s.ocsp.responder }),
		{Name: "ssl_ocsp_cache", In: in, Args: conf.Takes(1), Set: setOCSPCache},
		key.Flag("ssl_stapling", in, "off", func(s *settings) *bool { return &s.stapling.on }),
		key.Flag("ssl_stapling_verify", in, "off", func(s *settings) *bool { return &s.stapling.verify }),
		key.Text("ssl_stapling_file", in, "", func(s *settings) *string { return &s.stapling.file }),
		responderRow("ssl_stapling_responder", func(s *settings) **ocspcheck.Responder { return &s.stapling.responder }),
	}
}

func responderRow(name string, field func(*settings) **ocspcheck.Responder) config.Directive {
	return config.Directive{Name: name, In: in, Args: conf.Takes(1), Set: func(l *config.Loader, n *conf.Node) (err error) {
		*field(key.Of(l.Scope)), err = ocspcheck.ParseResponder(n.Args[0])
		return err
	}}
}

func setOCSPCache(l *config.Loader, n *conf.Node) (err error) {
	c := &key.Of(l.Scope).ocsp
	switch zone, shared := strings.CutPrefix(n.Args[0], "shared:"); {
	case shared:
		c.cache, err = l.CacheZone(n, zone)
	case zone == "off":
		c.cache = nil
	default:
		err = n.Errorf(`invalid OCSP cache "%s"`, zone)
	}
	return err
}

// ask returns a responder's answer and its verdict. It logs all but a good one.
func ask(scope *config.Scope, about ocspcheck.Subject, stated *ocspcheck.Responder, verify bool) (response []byte, expires time.Time, err error) {
	responder, err := about.Responder(stated)
	if err != nil {
		scope.Config.Log.Logf(errlog.Error, "%v while requesting certificate status", err)
		return nil, expires, err
	}
	response, err = responder.Ask(context.Background(), scope.Names(), about)
	if err == nil {
		expires, err = about.Judge(response, verify, time.Now())
	}
	if err != nil {
		scope.Config.Log.Logf(errlog.Error, "%v while requesting certificate status, responder: %s", err, responder.URL)
	}
	return response, expires, err
}

// check asks about a chain that has been verified. Only a responder's good word lets it pass.
func (c *clientOCSP) check(scope *config.Scope, chain []*x509.Certificate) *certcheck.Error {
	if c.mode == ocspLeaf {
		chain = chain[:min(len(chain), 2)]
	}
	for i := range len(chain) - 1 {
		if text := c.status(scope, ocspcheck.Subject{Certificate: chain[i], Issuer: chain[i+1]}); text != statusGood {
			return &certcheck.Error{Text: text}
		}
	}
	return nil
}

const statusGood = "good"

// status is statusGood, or the reason that $ssl_client_verify gives.
func (c *clientOCSP) status(scope *config.Scope, about ocspcheck.Subject) (text string) {
	id := sha256.Sum256(slices.Concat(about.Issuer.RawSubjectPublicKeyInfo, about.Certificate.Raw))
	if c.cache != nil {
		if item, _ := c.cache.Get(string(id[:]), nil); len(item.Data) > 0 {
			return string(item.Data)
		}
	}
	_, expires, err := ask(scope, about, c.responder, true)
	switch {
	case err == nil:
		text = statusGood
	case errors.Is(err, ocspcheck.ErrRevoked):
		text = "certificate revoked"
	case errors.Is(err, ocspcheck.ErrUnknown):
		text = "certificate status unknown"
	default:
		return "certificate status request failed"
	}
	life := time.Hour
	if !expires.IsZero() {
		life = time.Until(expires)
	}
	if c.cache != nil && life > time.Second {
		_, _ = c.cache.Store(shdict.Set, string(id[:]), shdict.String(text), life.Milliseconds(), 0) // else it is asked again
	}
	return text
}

// staples returns what gives a server's certificates with their OCSP responses, for one handshake.
func (s *settings) staples(l *config.Loader, scope *config.Scope, pairs []tls.Certificate) (func() []tls.Certificate, error) {
	if file := s.stapling.file; file != "" {
		response, err := Read(l.Config, "OCSP response", file)
		if err == nil && !ocspcheck.IsResponse(response) {
			err = errors.New(`d2i_OCSP_RESPONSE_bio("` + l.Config.ConfPath(file) + `") failed`)
		}
		for i := range pairs {
			pairs[i].OCSPStaple = response
		}
		return nil, err
	}
	return s.fetchedStaples(l.Config.Log, scope, pairs), nil
}

// fetchedStaples is staples for responses that come from the responder.
func (s *settings) fetchedStaples(log *errlog.Logger, scope *config.Scope, pairs []tls.Certificate) func() []tls.Certificate {
	staples := make([]*ocspcheck.Staple, len(pairs))
	for i, pair := range pairs {
		about, err := s.subjectOf(pair)
		if err != nil {
			log.Logf(errlog.Warn, `"ssl_stapling" ignored, %v "%.200s" in %s`, err, s.certificates[i].Source, scope.Pos)
			continue
		}
		staples[i] = &ocspcheck.Staple{Fetch: func() ([]byte, time.Time) {
			response, expires, err := ask(scope, about, s.stapling.responder, s.stapling.verify)
			if err != nil {
				return nil, expires
			}
			return response, expires
		}}
	}
	return func() []tls.Certificate {
		stapled := slices.Clone(pairs)
		for i, staple := range staples {
			if staple != nil {
				stapled[i].OCSPStaple = staple.Current(time.Now())
			}
		}
		return stapled
	}
}

// subjectOf finds a certificate's issuer, beside it or among the trusted ones, and sees that there is a responder.
func (s *settings) subjectOf(pair tls.Certificate) (about ocspcheck.Subject, err error) {
	own, _ := x509.ParseCertificates(slices.Concat(pair.Certificate...)) // a chain that does not parse has no issuer
	if len(own) > 0 {
		own = s.trust.Chain(own)
	}
	if len(own) < 2 {
		return about, errors.New("issuer certificate not found for certificate")
	}
	about = ocspcheck.Subject{Certificate: own[0], Issuer: own[1]}
	_, err = about.Responder(s.stapling.responder)
	return about, err
}
