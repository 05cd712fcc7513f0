// Package ssl is ngx_http_ssl_module and ngx_stream_ssl_module: it gives each server its TLS configuration,
// judges client certificates, and has the $ssl_* variables. The transport shakes hands.
package ssl

import (
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/net/certcheck"
	"gateway/internal/net/keyfile"
	"gateway/internal/net/tlsopt"
	"gateway/internal/stream/streamcore"
	"gateway/internal/sys/errlog"
)

// The values of ssl_verify_client.
const (
	verifyOff = iota
	verifyOn
	verifyOptional
	verifyOptionalNoCA
)

type settings struct {
	certificates, keys       []*config.Template
	ticketKeys               [][32]byte
	protocols                []string
	lowest, highest          uint16
	strength                 certcheck.Strength
	timeout                  time.Duration
	ciphers                  []uint16
	curves                   []tls.CurveID
	protocolsStated          bool
	tickets, reject          bool
	verify, depth            int
	clientCA, trustedCA, crl string
	passwords                Passwords
	sessions                 tlsopt.Store
	ocsp                     clientOCSP
	stapling                 stapling

	trust *certcheck.Trust
	scope *config.Scope
	// watch is ssl_certificate_watch, or nil if no block has it.
	watch *time.Duration
}

var key = config.NewSettings[settings](nil)

const in = conf.HTTP | conf.Server | streamcore.Anywhere

// Module returns the module.
func Module() *config.Module {
	one := conf.Takes(1)
	return &config.Module{Name: "ssl", Protocol: conf.HTTP, Variables: variables(verdict), Attach: attachHTTP, Directives: append([]config.Directive{
		fileList("ssl_certificate", func(s *settings) *[]*config.Template { return &s.certificates }),
		fileList("ssl_certificate_key", func(s *settings) *[]*config.Template { return &s.keys }),
		{Name: "ssl_protocols", In: in, Args: conf.AtLeast(1), Repeat: true, Default: "TLSv1.2 TLSv1.3", Set: setProtocols,
			Support: conf.Partial, Note: "no SSLv2 or SSLv3, and no version below a gap in the list"},
		{Name: "ssl_ciphers", In: in, Args: one, Default: "HIGH:!aNULL:!MD5", Set: func(l *config.Loader, n *conf.Node) (err error) {
			s := key.Of(l.Scope)
			s.ciphers, s.strength, err = tlsopt.Ciphers(n.Args[0])
			return err
		}, Support: conf.Partial, Note: "keeps the suites that Go has, in Go's order; refused if none remain"},
		{Name: "ssl_ecdh_curve", In: in, Args: one, Default: "auto", Set: func(l *config.Loader, n *conf.Node) (err error) {
			key.Of(l.Scope).curves, err = tlsopt.Curves(n.Args[0])
			return err
		}},
		key.Flag("ssl_reject_handshake", in, "off", func(s *settings) *bool { return &s.reject }),
		key.Flag("ssl_session_tickets", in, "on", func(s *settings) *bool { return &s.tickets }),
		key.Duration("ssl_session_timeout", in, "5m", func(s *settings) *time.Duration { return &s.timeout }),
		{Name: "ssl_session_ticket_key", In: in, Args: one, Repeat: true, Set: setTicketKey,
			Support: conf.Partial, Note: "tickets are shared with other gateways, not with nginx"},
		key.Choice("ssl_verify_client", in, "off", func(s *settings) *int { return &s.verify }, "off", "on", "optional", "optional_no_ca"),
		key.Number("ssl_verify_depth", in, "1", func(s *settings) *int { return &s.depth }),
		key.Text("ssl_client_certificate", in, "", func(s *settings) *string { return &s.clientCA }),
		key.Text("ssl_trusted_certificate", in, "", func(s *settings) *string { return &s.trustedCA }),
		key.Text("ssl_crl", in, "", func(s *settings) *string { return &s.crl }),
		watchDirective(),
		onlyOff("ssl", `use "listen ... ssl"`),
		config.NoEffect("ssl_buffer_size", in, one),
		config.Unhonoured("ssl_prefer_server_ciphers", in, one, "Go orders the cipher suites"),
		config.Unhonoured("ssl_dhparam", in, one, "there are no DHE suites"),
		{Name: "ssl_session_cache", In: in, Args: conf.Between(1, 2), Set: setSessionCache,
			Support: conf.Partial, Note: "used when tickets are off, for clients that support tickets: theirs holds only an ID"},
		config.Unhonoured("ssl_certificate_cache", in, conf.Between(1, 3), "a certificate that variables name is read for each handshake"),
		config.Unhonoured("ssl_certificate_compression", in, one, "certificates are sent uncompressed"),
		config.Refused("ssl_ech_file", in, "there is no Encrypted Client Hello"),
		config.Unhonoured("ssl_early_data", in, one, "early data is not accepted"),
		{Name: "ssl_password_file", In: in, Args: one, Set: func(l *config.Loader, n *conf.Node) (err error) {
			key.Of(l.Scope).passwords, err = ReadPasswords(l, n)
			return err
		}},
		config.Refused("ssl_conf_command", in, "there is no OpenSSL to configure"),
	}, ocspDirectives()...)}
}

func onlyOff(name, why string) config.Directive {
	return config.Directive{
		Name: name, In: in, Args: conf.Takes(1), Support: conf.Partial, Note: "only off: " + why,
		Set: func(_ *config.Loader, n *conf.Node) error {
			if n.Args[0] != "off" {
				return n.Fails("is not supported: " + why)
			}
			return nil
		},
	}
}

func fileList(name string, field func(*settings) *[]*config.Template) config.Directive {
	return config.Directive{Name: name, In: in, Args: conf.Takes(1), Repeat: true, Set: func(l *config.Loader, n *conf.Node) error {
		list := field(key.Of(l.Scope))
		if l.First(n) {
			*list = nil
		}
		path, err := l.Template(n.Args[0])
		*list = append(*list, path)
		return err
	}}
}

func setProtocols(l *config.Loader, n *conf.Node) (err error) {
	s := key.Of(l.Scope)
	s.protocolsStated = l.Scope.Parent != nil // the default is applied to the top level
	s.lowest, s.highest, err = AddProtocols(l, n, &s.protocols)
	return err
}

// AddProtocols reads ssl_protocols or its like. The lines of one block add up in names.
func AddProtocols(l *config.Loader, n *conf.Node, names *[]string) (lowest, highest uint16, err error) {
	if l.First(n) {
		*names = nil
	}
	*names = slices.Concat(*names, n.Args)
	return tlsopt.Protocols(*names)
}

// ProtocolsStated reports whether an ssl_protocols directive is in force in a block.
func ProtocolsStated(s *config.Scope) bool { return key.Of(s).protocolsStated }

func setTicketKey(l *config.Loader, n *conf.Node) error {
	s := key.Of(l.Scope)
	if l.First(n) {
		s.ticketKeys = nil
	}
	secret, err := Read(l.Config, "ticket key", n.Args[0])
	if err == nil && len(secret) != 48 && len(secret) != 80 {
		return n.Errorf(`"%s" must be 48 or 80 bytes`, l.Config.ConfPath(n.Args[0]))
	}
	s.ticketKeys = append(s.ticketKeys, sha256.Sum256(secret))
	return err
}

// Read reads a PEM file that the configuration names, or its "data:" text. what is for the error.
func Read(c *config.Config, what, path string) ([]byte, error) {
	if text, ok := strings.CutPrefix(path, "data:"); ok {
		return []byte(text), nil
	}
	text, err := c.Host.ReadFile(c.ConfPath(path))
	if err != nil {
		return nil, fmt.Errorf(`cannot load %s "%s": BIO_new_file() failed %s`, what, c.ConfPath(path), errlog.Errno(err))
	}
	return text, nil
}

func attachHTTP(l *config.Loader, scope *config.Scope) error {
	if scope.Kind != conf.Server {
		return nil
	}
	if s := key.Of(scope); s.verify != verifyOff {
		httpcore.ScopeOf(scope).Server.CheckTLS = s.checkClient
	}
	return attach(l, scope)
}

// attach gives the server of any protocol its TLS configuration.
func attach(l *config.Loader, scope *config.Scope) error {
	s, server := key.Of(scope), inbound.ServerOf(scope)
	s.scope = scope
	if s.ocsp.mode != ocspOff && s.verify != verifyOff {
		if s.verify == verifyOptionalNoCA {
			return errors.New(`"ssl_ocsp" is incompatible with "ssl_verify_client optional_no_ca"`)
		}
		server.AfterHandshake = func(state *inbound.TLSState) {
			if len(state.PeerCertificates) > 0 {
				_ = s.judgeOnce(state) // now, so that no script has to wait for it
			}
		}
	}
	server.RejectHandshake, server.TLSPolicy = s.reject, s.policy()
	cfg := &tls.Config{CipherSuites: s.ciphers, SessionTicketsDisabled: !s.tickets}
	if s.verify != verifyOff {
		// As in nginx, the handshake takes any certificate, so that the request can be refused with a page.
		cfg.ClientAuth = tls.RequestClientCert
	}
	named, err := s.loadTrust(l.Config)
	if err != nil {
		return err
	}
	if named != nil {
		cfg.ClientCAs = named.Pool()
	}
	if s.trust.Roots != nil {
		server.TLSPolicy.Bind(s.trust.Roots.Digest[:])
	}
	if len(s.certificates) == 0 {
		return nil
	}
	server.TLS = cfg
	if len(s.keys) < len(s.certificates) {
		return fmt.Errorf(`no "ssl_certificate_key" is defined for certificate "%s"`, s.certificates[len(s.certificates)-1].Source)
	}
	if slices.ContainsFunc(slices.Concat(s.certificates, s.keys), hasVariables) {
		server.ChooseCertificates = s.loadCertificates
		return nil
	}
	cfg.Certificates, err = loaded.Of(l.Config).certificates(l.Config, s)
	for _, pair := range cfg.Certificates {
		server.TLSPolicy.Bind(pair.Certificate[0])
	}
	if err == nil && s.stapling.on {
		server.Stapled, err = s.staples(l, scope, cfg.Certificates)
	}
	if err != nil {
		return err
	}
	return s.watchCertificates(l, server, cfg.Certificates)
}

func (s *settings) policy() tlsopt.Policy {
	policy := tlsopt.Policy{
		Lowest: s.lowest, Highest: s.highest, VersionsStated: s.protocolsStated, Curves: s.curves, SessionTimeout: s.timeout, Store: s.sessions,
	}
	if len(s.ticketKeys) > 0 {
		policy.TicketKeys = new(tls.Config)
		policy.TicketKeys.SetSessionTicketKeys(s.ticketKeys)
	}
	return policy
}

func hasVariables(t *config.Template) bool {
	_, constant := t.Constant()
	return !constant
}

// keyPairs keeps a thousand servers from parsing one wildcard certificate a thousand times.
type keyPairs map[keyFiles]tls.Certificate

type keyFiles struct {
	certificate, key string
	passwords        Passwords
	strength         certcheck.Strength
}

var loaded = config.NewState[keyPairs]()

func (known *keyPairs) certificates(c *config.Config, s *settings) (list []tls.Certificate, err error) {
	if *known == nil {
		*known = keyPairs{}
	}
	for i := range s.certificates {
		paths := keyFiles{s.certificates[i].Source, s.keys[i].Source, s.passwords, s.strength}
		if _, ok := (*known)[paths]; !ok {
			(*known)[paths], err = LoadKeyPair(c, paths.certificate, paths.key, s.passwords, s.strength)
			if err != nil {
				return nil, err
			}
		}
		list = append(list, (*known)[paths])
	}
	return list, nil
}

// loadCertificates reads the certificates whose paths have variables, for one handshake.
func (s *settings) loadCertificates(r config.Session) (list []tls.Certificate, err error) {
	for i := range s.certificates {
		pair, err := LoadKeyPair(r.Block().Config, s.certificates[i].Eval(r), s.keys[i].Eval(r), s.passwords, s.strength)
		if err != nil {
			r.Logf(errlog.Error, "%v", err)
			return nil, err
		}
		list = append(list, pair)
	}
	return list, nil
}

// LoadKeyPair reads a certificate and its key.
func LoadKeyPair(c *config.Config, certificatePath, keyPath string, passwords Passwords, strength certcheck.Strength) (tls.Certificate, error) {
	files := keyFiles{certificatePath, keyPath, passwords, strength}
	certificate, private, err := readKeyPair(c, files)
	if err != nil {
		return tls.Certificate{}, err
	}
	return parseKeyPair(files, certificate, private)
}

func readKeyPair(c *config.Config, files keyFiles) (certificate, private []byte, err error) {
	certificate, err = Read(c, "certificate", files.certificate)
	if err == nil {
		private, err = Read(c, "certificate key", files.key)
	}
	return certificate, private, err
}

func parseKeyPair(files keyFiles, certificate, private []byte) (tls.Certificate, error) {
	private, err := keyfile.DecryptPEM(certcheck.WithoutBOM(private), files.passwords.list()...)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf(`cannot load certificate key "%.200s" (%w)`, withoutData(files.key), err)
	}
	pair, err := KeyPair(certificate, private, files.strength)
	if err != nil {
		return pair, fmt.Errorf(`cannot load certificate "%.200s" with its key (%w)`, files.certificate, err)
	}
	return pair, nil
}

// withoutData keeps a key that is written in place of its path out of the log.
func withoutData(path string) string {
	if strings.HasPrefix(path, "data:") {
		return "data:"
	}
	return path
}

// KeyPair parses a certificate and its key. Like OpenSSL, it refuses a chain that is too weak.
func KeyPair(certificate, private []byte, strength certcheck.Strength) (tls.Certificate, error) {
	pair, err := tls.X509KeyPair(certcheck.WithoutBOM(certificate), certcheck.WithoutBOM(private))
	if err != nil {
		return pair, err
	}
	return pair, strength.CheckOwn(pair.Certificate)
}
