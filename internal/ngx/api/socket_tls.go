package ngxapi

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cosocket"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// Lua only passes these on, and they never change.
var (
	ChainClass   = lval.NewClass[[]*x509.Certificate]("certificate chain", lval.Shared, lval.NoValues).AsCData()
	KeyClass     = lval.NewClass[crypto.Signer]("private key", lval.Shared, lval.NoValues).AsCData()
	sessionClass = lval.NewClass[*cosocket.Session]("session", lval.Shared, lval.NoValues)
)

// tcpSetClientCert takes the values of ngx.ssl's parse_pem_cert and parse_pem_priv_key.
func tcpSetClientCert(L *lua.LState) int {
	s := checkTCP(L)
	chain, _ := ChainClass.Of(L.Get(2))
	key, _ := KeyClass.Of(L.Get(3))
	switch {
	case lval.Truthy(L.Get(2)) != lval.Truthy(L.Get(3)):
		return lval.Fail(L, "client certificate must be supplied with corresponding private key")
	case !lval.Truthy(L.Get(2)):
		s.certificate = nil
	case len(chain) == 0:
		return lval.Fail(L, "bad cert arg: cdata expected, got "+lval.TypeName(L.Get(2)))
	case key == nil:
		return lval.Fail(L, "bad pkey arg: cdata expected, got "+lval.TypeName(L.Get(3)))
	default:
		s.certificate = &tls.Certificate{PrivateKey: key, Leaf: chain[0]}
		for _, cert := range chain {
			s.certificate.Certificate = append(s.certificate.Certificate, cert.Raw)
		}
	}
	return lval.Return(L, lua.LTrue)
}

func tcpHandshake(L *lua.LState) int {
	lval.CheckCount(L, 1, 5, "ngx.socket sslhandshake: expecting 1 ~ 5 arguments (including the object), but seen %d")
	s, resume := checkConnected(L), L.Get(2)
	earlier, _ := sessionClass.Of(resume)
	session, problem := s.Handshake(L, earlier, L.Get(3), L.Get(4))
	switch {
	case problem != "":
		return lval.Fail(L, problem)
	case resume == lua.LFalse:
		return lval.Return(L, lua.LTrue)
	}
	return lval.Return(L, sessionClass.New(session, lua.LNil))
}

// Handshake starts TLS, and returns the session or why it could not.
func (s *TCPSocket) Handshake(L *lua.LState, resume *cosocket.Session, name, verify lua.LValue) (*cosocket.Session, string) {
	c := socketCaller{CheckPhase(L, luart.Yieldable)}
	if s.foreign(c) {
		return nil, "bad request"
	}
	serverName, ok := lval.AsString(name)
	if !ok && lval.Truthy(name) {
		// Going on without it would leave the certificate's name unchecked.
		lval.Error(L, "bad server name: string expected, got "+lval.TypeName(name))
	}
	session, err := s.StartTLS(c, cosocket.Handshake{
		Resume: resume, ServerName: serverName, Verify: lval.Truthy(verify), Certificate: s.certificate,
	})
	if err != nil {
		return nil, err.Error()
	}
	return session, ""
}
