// Package upstreamssl holds the *_ssl_* directives of connections to upstreams, for any
// protocol. It loads their certificates, and makes no handshake.
package upstreamssl

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/modules/ssl"
	"gateway/internal/net/certcheck"
	"gateway/internal/net/tlsopt"
	"gateway/internal/upstream/backend"
	"gateway/internal/upstream/peers"
)

// tlsSettings are the *_ssl_* directives that need no request. Blocks that agree on them
// share a tlsClient, and so their pooled connections and sessions.
type tlsSettings struct {
	sendName, verify, reuseSessions bool
	depth                           int
	lowest, highest                 uint16
	ciphers, trusted, crl           string
	certificate, key                string // empty if variables choose them
	passwords                       ssl.Passwords
}

type tlsClient struct {
	backend.TLS
	certificate *tls.Certificate
	strength    certcheck.Strength
}

// Options are the directives of one block.
type Options struct {
	tlsSettings
	protocols                      []string
	name, certificatePath, keyPath *config.Template

	client *tlsClient
	// chosen is set if variables choose the client's certificate.
	chosen bool
}

var clients = config.NewState[map[tlsSettings]*tlsClient]()

// sessionsKept is how many peers' sessions each tlsClient remembers.
const sessionsKept = 1024

// Directives returns the directives under a prefix such as "proxy".
func Directives(prefix string, in conf.Context, of config.Rows[Options]) []config.Directive {
	prefix += "_ssl_"
	return []config.Directive{
		of.Flag(prefix+"server_name", in, "off", func(s *Options) *bool { return &s.sendName }),
		of.Template(prefix+"name", in, "", func(s *Options) **config.Template { return &s.name }),
		of.Flag(prefix+"verify", in, "off", func(s *Options) *bool { return &s.verify }),
		of.Number(prefix+"verify_depth", in, "1", func(s *Options) *int { return &s.depth }),
		of.Text(prefix+"trusted_certificate", in, "", func(s *Options) *string { return &s.trusted }),
		of.Text(prefix+"crl", in, "", func(s *Options) *string { return &s.crl }),
		of.Template(prefix+"certificate", in, "", func(s *Options) **config.Template { return &s.certificatePath }),
		of.Template(prefix+"certificate_key", in, "", func(s *Options) **config.Template { return &s.keyPath }),
		of.Flag(prefix+"session_reuse", in, "on", func(s *Options) *bool { return &s.reuseSessions }),
		{
			Name: prefix + "protocols", In: in, Args: conf.AtLeast(1), Repeat: true, Default: "TLSv1.2 TLSv1.3",
			Set: func(l *config.Loader, n *conf.Node) (err error) {
				s := of(l.Scope)
				s.lowest, s.highest, err = ssl.AddProtocols(l, n, &s.protocols)
				return err
			},
		},
		{
			Name: prefix + "ciphers", In: in, Args: conf.Takes(1),
			Support: conf.Partial, Note: "Keeps the suites that Go has, and is refused if none remain.",
			Set: func(l *config.Loader, n *conf.Node) error {
				of(l.Scope).ciphers = n.Args[0]
				_, _, err := tlsopt.Ciphers(n.Args[0])
				return err
			},
		},
		{Name: prefix + "password_file", In: in, Args: conf.Takes(1), Set: func(l *config.Loader, n *conf.Node) (err error) {
			of(l.Scope).passwords, err = ssl.ReadPasswords(l, n)
			return err
		}},
		config.Unhonoured(prefix+"certificate_cache", in, conf.Between(1, 3), "a certificate that variables name is read for each handshake"),
		config.Refused(prefix+"conf_command", in, "TLS is Go's, not OpenSSL's"),
	}
}

// LacksTrust reports whether certificates are to be verified with nothing to verify them by.
func (s *Options) LacksTrust() bool { return s.verify && s.trusted == "" }

// Compile loads what the directives name. It comes before any use of the options.
func (s *Options) Compile(l *config.Loader, prefix string) (err error) {
	if s.LacksTrust() {
		return fmt.Errorf("no %s_ssl_trusted_certificate for %[1]s_ssl_verify", prefix)
	}
	s.certificate, s.key, s.chosen = "", "", false
	if s.certificatePath != nil && s.certificatePath.Source != "" {
		if s.keyPath == nil {
			return fmt.Errorf(`no "%s_ssl_certificate_key" is defined for certificate "%s"`, prefix, s.certificatePath.Source)
		}
		certificate, fixedCertificate := s.certificatePath.Constant()
		key, fixedKey := s.keyPath.Constant()
		s.chosen = !fixedCertificate || !fixedKey
		if !s.chosen {
			s.certificate, s.key = certificate, key
		}
	}
	known := clients.Of(l.Config)
	s.client = (*known)[s.tlsSettings]
	if s.client != nil {
		return nil
	}
	if *known == nil {
		*known = map[tlsSettings]*tlsClient{}
	}
	s.client, err = s.load(l.Config)
	(*known)[s.tlsSettings] = s.client
	return err
}

func (s tlsSettings) load(cfg *config.Config) (_ *tlsClient, err error) {
	client := &tlsClient{TLS: backend.TLS{MinVersion: s.lowest, MaxVersion: s.highest, SendName: s.sendName}}
	if s.reuseSessions {
		client.Sessions = tls.NewLRUClientSessionCache(sessionsKept)
	}
	if s.ciphers != "" {
		client.CipherSuites, client.strength, err = tlsopt.Ciphers(s.ciphers)
		if err != nil {
			return nil, err
		}
	}
	if s.verify {
		client.Trust, err = s.loadTrust(cfg, client.strength)
		if err != nil {
			return nil, err
		}
	}
	if s.certificate != "" {
		pair, err := ssl.LoadKeyPair(cfg, s.certificate, s.key, s.passwords, client.strength)
		client.certificate = &pair
		return client, err
	}
	return client, nil
}

func (s tlsSettings) loadTrust(cfg *config.Config, strength certcheck.Strength) (*certcheck.Trust, error) {
	roots, err := ssl.LoadBundle(cfg, s.trusted)
	if err != nil {
		return nil, err
	}
	crls, err := ssl.LoadCRLs(cfg, s.crl)
	return &certcheck.Trust{Roots: roots, CRLs: crls, Depth: s.depth, Strength: strength}, err
}

// Secure implements peers.TLS.
func (s *Options) Secure(session config.Session, key backend.Key, host, serverName string) backend.Key {
	key.TLS = &s.client.TLS
	if s.sendName || s.verify {
		if s.name != nil {
			if name, constant := s.name.Constant(); constant {
				host = peers.WithoutPort(name)
			} else if session != nil {
				host = peers.WithoutPort(s.name.Eval(session))
			}
		}
		key.ServerName = strings.Trim(cmp.Or(serverName, host), "[]")
	}
	if s.chosen && session != nil {
		if certificate := s.certificatePath.Eval(session); certificate != "" {
			key.Identity = certificate + "\x00" + s.keyPath.Eval(session)
		}
	}
	return key
}

// Certificate implements peers.TLS. One that variables chose is read for each handshake.
func (s *Options) Certificate(cfg *config.Config, of *backend.Key) (*tls.Certificate, error) {
	certificate, key, chosen := strings.Cut(of.Identity, "\x00")
	if !chosen {
		return s.client.certificate, nil
	}
	pair, err := ssl.LoadKeyPair(cfg, certificate, key, s.passwords, s.client.strength)
	return &pair, err
}
