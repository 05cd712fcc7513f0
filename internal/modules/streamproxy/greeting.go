package streamproxy

import (
	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/net/proxyheader"
	"gateway/internal/upstream/backend"
)

// longestProtocol is the most that a name in ALPN can take.
const longestProtocol = 255

func setALPN(l *config.Loader, n *conf.Node) error {
	c := key.Of(l.Scope)
	c.alpn = nil
	for _, arg := range n.Args {
		t, err := l.Template(arg)
		if err != nil {
			return err
		}
		if name, _ := t.Constant(); len(name) > longestProtocol {
			return n.Fails("protocol too long")
		}
		c.alpn = append(c.alpn, t)
	}
	return nil
}

// offer is proxy_ssl_alpn for this session, without the names that ALPN cannot carry.
func (p *proxy) offer() *backend.Protocol {
	if !p.settings.secure || p.settings.alpn == nil {
		return nil
	}
	offer := new(backend.Protocol)
	for _, t := range p.settings.alpn {
		if name := t.Eval(p.session); name != "" && len(name) <= longestProtocol {
			offer.ALPN = append(offer.ALPN, name)
		}
	}
	return offer
}

// clientTLS is the variables that describe a client's handshake in OpenSSL's words.
type clientTLS struct{ version, cipher, verify *config.Template }

func (c *clientTLS) compile(l *config.Loader) (err error) {
	for name, t := range map[string]**config.Template{"$ssl_protocol": &c.version, "$ssl_cipher": &c.cipher, "$ssl_client_verify": &c.verify} {
		*t, err = l.Template(name)
		if err != nil {
			return err
		}
	}
	return nil
}

// proxyHeader is the PROXY protocol's header for this session.
func (p *proxy) proxyHeader() []byte {
	s, of := p.session, &p.settings.clientTLS
	if p.settings.proxyProtocol == 1 {
		return proxyheader.Append(nil, s.Remote, s.Conn.Local)
	}
	client := proxyheader.Client{Source: s.Remote, Destination: s.Conn.Local, Datagram: s.Datagrams != nil}
	if state := s.Conn.TLS; state != nil {
		client.TLS = &proxyheader.TLS{
			State: &state.ConnectionState, Version: of.version.Eval(s), Cipher: of.cipher.Eval(s), Verified: of.verify.Eval(s) == "SUCCESS",
		}
	}
	return client.Binary()
}
