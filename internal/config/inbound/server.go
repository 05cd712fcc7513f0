package inbound

import (
	"crypto/tls"
	"os"
	"strings"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/net/tlsopt"
	"gateway/internal/sys/ascii"
	"gateway/internal/sys/errlog"
)

// Server is what a server block is in every protocol.
type Server struct {
	// Name is the first server_name, as $server_name gives it.
	Name  string
	Block *config.Scope

	// TLS is set by the ssl module if the server has a certificate. Handshakes
	// use a clone, completed by TLSPolicy and the hooks below.
	TLS       *tls.Config
	TLSPolicy tlsopt.Policy
	// ChooseCertificates is set when certificates are named by variables.
	ChooseCertificates func(config.Session) ([]tls.Certificate, error)
	// Stapled, if set, gives the certificates of TLS with their OCSP responses.
	Stapled func() []tls.Certificate
	// Renewed, if set, gives the certificates that have replaced those of TLS, or nil.
	Renewed func() []tls.Certificate
	// AfterHandshake, if set, may wait, as for an OCSP responder.
	AfterHandshake func(*TLSState)
	// RejectHandshake is ssl_reject_handshake.
	RejectHandshake bool
	// OnClientHello runs on the address's default server before SNI chooses a
	// server; OnCertificate runs on the chosen one. An error ends the handshake.
	OnClientHello, OnCertificate func(*Handshake) error

	names   []serverName
	listens bool
}

// Virtual is a protocol's type of server, which embeds Server.
type Virtual interface {
	comparable
	Base() *Server
}

// Base implements Virtual.
func (s *Server) Base() *Server { return s }

var servers = config.NewSettings[*Server](nil)

// Begin makes s the server of a block. Call it from the callback of Loader.Enter.
func (s *Server) Begin(block *config.Scope) { s.Block, *servers.Of(block) = block, s }

// ServerOf returns the server block around a scope, or nil.
func ServerOf(scope *config.Scope) *Server { return *servers.Of(scope) }

// Listens reports whether the server has a listen directive.
func (s *Server) Listens() bool { return s.listens }

// Named reports whether the server has a server_name directive.
func (s *Server) Named() bool { return len(s.names) > 0 }

type serverName struct {
	text  string
	regex *config.Regex
}

// SetServerName is the setter of server_name.
func SetServerName(l *config.Loader, n *nginxconf.Node) (err error) {
	server := ServerOf(l.Scope)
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
type nameTable[V Virtual] struct {
	config.HostTable[V]
	regexes []regexServer[V]
}

type regexServer[V Virtual] struct {
	regex  *config.Regex
	server V
}

func (a *Address[V]) addNames(log *errlog.Logger, server V) {
	t := &a.names
	names := server.Base().names
	if len(names) == 0 {
		names = []serverName{{}}
	}
	for _, name := range names {
		if name.regex != nil {
			t.regexes = append(t.regexes, regexServer[V]{name.regex, server})
		} else if !t.Add(name.text, server) && len(a.servers) > 1 {
			log.Logf(errlog.Warn, `conflicting server name "%s" on %s, ignored`, name.text, a.Spec)
		}
	}
}

// HasName reports whether a lower-case host name matches one of the server's own.
func (s *Server) HasName(host string) bool {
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
func (a *Address[V]) Server(host string, r config.Session) V {
	if len(a.servers) == 1 && len(a.names.regexes) == 0 {
		return a.Default
	}
	if server, found := a.Named(host, r); found {
		return server
	}
	return a.Default
}

// Named is like Server, but reports whether a server_name matches.
func (a *Address[V]) Named(host string, r config.Session) (server V, found bool) {
	t := &a.names
	if server, found := t.Find(host); found {
		return server, true
	}
	for _, candidate := range t.regexes {
		var matched bool
		if r == nil {
			matched, _ = candidate.regex.Match(host)
		} else {
			matched, _ = candidate.regex.Exec(r, host)
		}
		if matched && host != "" {
			return candidate.server, true
		}
	}
	return server, false
}

// ServerOfSNI is the server that a handshake names.
func (a *Address[V]) ServerOfSNI(serverName string) V {
	if name, ok := NormalizeHost(serverName); ok {
		return a.Server(name, nil)
	}
	return a.Default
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
