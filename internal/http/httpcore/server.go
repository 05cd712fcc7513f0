package httpcore

import (
	"crypto/tls"
	"os"
	"strings"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/net/certcheck"
	"gateway/internal/net/tlsopt"
	"gateway/internal/sys/ascii"
	"gateway/internal/sys/errlog"
)

// VirtualServer is a server block.
type VirtualServer struct {
	// Name is the first server_name, as $server_name gives it.
	Name  string
	Scope *Scope

	// TLS is set by the ssl module if the server has a certificate. Handshakes
	// use a clone, completed by TLSPolicy and the hooks below.
	TLS       *tls.Config
	TLSPolicy tlsopt.Policy
	// ChooseCertificates is set when certificates are named by variables. Its request has no head.
	ChooseCertificates func(*Request) ([]tls.Certificate, error)
	// RejectHandshake is ssl_reject_handshake.
	RejectHandshake bool
	// CheckTLS, if set, judges a request's TLS connection, such as its client certificate.
	CheckTLS Handler
	// OnClientHello runs on the address's default server before SNI chooses a
	// server; OnCertificate runs on the chosen one. An error ends the handshake.
	OnClientHello, OnCertificate func(*Handshake) error

	names   []serverName
	listens bool
}

// Handshake is a TLS handshake in progress, as hooks see it.
type Handshake struct {
	Hello *tls.ClientHelloInfo
	Conn  *Connection
	Scope *Scope
	// Edits are applied, in order, to a clone of the chosen server's TLS configuration.
	Edits []func(*tls.Config)
	// Trust becomes that of the TLSState. No Roots and a negative Depth stand for the server's.
	Trust *certcheck.Trust
	// Gone reports whether the client has hung up.
	Gone func() bool
}

type serverName struct {
	text  string
	regex *config.Regex
}

func setServer(l *config.Loader, n *nginxconf.Node) error {
	l.Enter(n, nginxconf.Server, func(block *config.Scope) {
		s := ScopeOf(block)
		s.Server = &VirtualServer{Scope: s}
	})
	return nil
}

func setServerName(l *config.Loader, n *nginxconf.Node) (err error) {
	server := ScopeOf(l.Scope).Server
	for _, text := range n.Args {
		name := serverName{text: ascii.Lower(text)}
		bare := strings.TrimSuffix(strings.TrimPrefix(text, "*."), ".*")
		switch {
		case text == "~":
			return n.Errorf(`empty regex in server name "%s"`, text)
		case strings.HasPrefix(text, "~"):
			name.regex, err = l.Regex(text[1:], name.text != text)
			if err != nil {
				return err
			}
			name.text = text
		case text == "." || strings.HasPrefix(text, "*") && (len(text) < 3 || text[1] != '.'):
			return n.Errorf(`server name "%s" is invalid`, text)
		case strings.Contains(bare, "*") || strings.Count(text, "*") > 1 || strings.Contains(text, ".."):
			return n.Errorf(`invalid server name or wildcard "%s"`, text)
		case name.text == "$hostname":
			name.text = hostname()
		}
		server.names = append(server.names, name)
	}
	server.Name = strings.TrimPrefix(server.names[0].text, ".")
	return nil
}

func hostname() string {
	name, _ := os.Hostname() // empty on failure
	return ascii.Lower(name)
}

// nameTable finds the server of a host name, among those on one address.
type nameTable struct {
	config.HostTable[*VirtualServer]
	regexes []regexServer
}

type regexServer struct {
	regex  *config.Regex
	server *VirtualServer
}

func (a *Address) addNames(log *errlog.Logger, server *VirtualServer) {
	t := &a.names
	names := server.names
	if len(names) == 0 {
		names = []serverName{{}}
	}
	for _, name := range names {
		if name.regex != nil {
			t.regexes = append(t.regexes, regexServer{name.regex, server})
		} else if !t.Add(name.text, server) && len(a.servers) > 1 {
			log.Logf(errlog.Warn, `conflicting server name "%s" on %s, ignored`, name.text, a.Spec)
		}
	}
}

// HasName reports whether a lower-case host name matches one of the server's own.
func (s *VirtualServer) HasName(host string) bool {
	var names config.HostTable[bool]
	for _, name := range s.names {
		if name.regex == nil {
			names.Add(name.text, true)
		} else if matched, _ := name.regex.Match(host); matched {
			return true
		}
	}
	_, found := names.Find(host)
	return found
}

// Server returns the server for a lower-case host name, or the default one. The
// captures of a regex name go to r, which may be nil.
func (a *Address) Server(host string, r *Request) *VirtualServer {
	if len(a.servers) == 1 && len(a.names.regexes) == 0 {
		return a.Default
	}
	if server := a.Named(host, r); server != nil {
		return server
	}
	return a.Default
}

// Named is like Server, but returns nil if no server_name matches.
func (a *Address) Named(host string, r *Request) *VirtualServer {
	t := &a.names
	if server, found := t.Find(host); found {
		return server
	}
	for _, candidate := range t.regexes {
		var matched bool
		if r == nil {
			matched, _ = candidate.regex.Match(host)
		} else {
			matched, _ = candidate.regex.Exec(r, host)
		}
		if matched && host != "" {
			return candidate.server
		}
	}
	return nil
}

// NormalizeHost gives the lower-case name in a Host header, without its port and
// final dot, and reports whether the header is valid.
func NormalizeHost(host string) (string, bool) {
	end, lastDot, literal := -1, -2, strings.HasPrefix(host, "[")
	for i := range len(host) {
		switch c := host[i]; {
		case c-'a' <= 'z'-'a' || c-'0' <= 9:
		case c == '.':
			if lastDot == i-1 {
				return "", false
			}
			lastDot = i
		case c == ':' && end < 0 && !literal:
			end = i
		case c == ']' && end < 0 && literal:
			end = i + 1
		case c == '/' || c <= ' ' || c == 0x7f:
			return "", false
		}
	}
	if end >= 0 {
		host = host[:end]
	}
	host = strings.TrimSuffix(host, ".")
	return ascii.Lower(host), host != ""
}
