package ngxssl

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config/inbound"
	"gateway/internal/luart/lval"
	"gateway/internal/net/tlsopt"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/http"
	"gateway/internal/ngx/luahttp"
	"gateway/internal/ngx/luatls"
)

// choosing are the phases in which a handshake's certificate is still open.
var choosing = luahttp.SSLClientHello.Bit | luahttp.SSLCert.Bit

// Rows returns ngx.ssl and the modules around it.
func Rows() []ngxapi.Row {
	rows := []ngxapi.Row{
		{Name: "clear_certs", Phases: choosing, Fn: func(L *lua.LState) int {
			negotiationOf(L).ClearCertificates()
			return lval.Return(L, lua.LTrue)
		}},
		{Name: "set_der_cert", Phases: choosing, Fn: func(L *lua.LState) int {
			chain, err := luatls.ParseDERChain(checkBytes(L, 1))
			if err != nil {
				return lval.Fail(L, err.Error())
			}
			return setCertificate(L, chain)
		}},
		{Name: "set_der_priv_key", Phases: choosing, Fn: func(L *lua.LState) int {
			key, err := luatls.ParseDERKey(checkBytes(L, 1))
			if err != nil {
				return lval.Fail(L, err.Error())
			}
			return setPrivateKey(L, key)
		}},
		{Name: "set_cert", Phases: choosing, Fn: func(L *lua.LState) int {
			chain, _ := ngxapi.ChainClass.Of(L.Get(1))
			return setCertificate(L, chain)
		}},
		{Name: "set_priv_key", Phases: choosing, Fn: func(L *lua.LState) int {
			key, _ := ngxapi.KeyClass.Of(L.Get(1))
			return setPrivateKey(L, key)
		}},
		{Name: "verify_client", Phases: choosing, Fn: verifyClient},
		{Name: "parse_pem_cert", Fn: parsing(ngxapi.ChainClass, luatls.ParsePEMChain)},
		{Name: "parse_der_cert", Fn: parsing(ngxapi.ChainClass, luatls.ParseDERChain)},
		{Name: "parse_pem_priv_key", Fn: func(L *lua.LState) int {
			key, err := luatls.ParsePEMKey(checkBytes(L, 1), optPassword(L))
			return lval.ReturnOr(L, ngxapi.KeyClass.New(key, lua.LNil), err)
		}},
		{Name: "parse_der_priv_key", Fn: parsing(ngxapi.KeyClass, luatls.ParseDERKey)},
		{Name: "cert_pem_to_der", Fn: converting(chainToDER)},
		{Name: "priv_key_pem_to_der", Fn: func(L *lua.LState) int {
			der, err := luatls.KeyPEMToDER(checkBytes(L, 1), optPassword(L))
			return pushBytes(L, der, err)
		}},
		{Name: "server_name", Fn: sslServerName},
		{Name: "server_port", Fn: sslServerPort},
		{Name: "raw_server_addr", Fn: func(L *lua.LState) int {
			conn := connectionOf(L)
			return pushRawAddress(L, conn.Local, conn.LocalText)
		}},
		{Name: "raw_client_addr", Fn: func(L *lua.LState) int {
			conn := connectionOf(L)
			return pushRawAddress(L, conn.Remote, conn.RemoteText)
		}},
		{Name: "get_tls1_version", Fn: versionAs(func(v uint16) lua.LValue { return lval.Int(int(v)) })},
		{Name: "get_tls1_version_str", Fn: versionAs(func(v uint16) lua.LValue { return lua.LString(tlsopt.ProtocolName(v)) })},
		{Name: "export_keying_material", Phases: ngxhttp.WithRequest, Fn: exportKeyingMaterial},
	}
	for i, name := range []string{"SSL3", "TLS1", "TLS1_1", "TLS1_2", "TLS1_3"} {
		rows = append(rows, ngxapi.Row{Name: name + "_VERSION", Value: ngxapi.Constant(lval.Int(tls.VersionTLS10 - 1 + i))})
	}
	return slices.Concat(inModule("ngx.ssl", rows), clientHelloRows(), sslSessionRows(), ocspRows(), peerRows())
}

func inModule(module string, rows []ngxapi.Row) []ngxapi.Row {
	for i := range rows {
		rows[i].Module = module
	}
	return rows
}

func checkBytes(L *lua.LState, n int) []byte { return []byte(lval.CheckString(L, n)) }

func optPassword(L *lua.LState) []string { return []string{lval.OptString(L, 2, "")} }

// parsing binds a parser whose result Lua only passes on.
func parsing[T any](class *lval.Class[T], parse func([]byte) (T, error)) lua.LGFunction {
	return func(L *lua.LState) int {
		value, err := parse(checkBytes(L, 1))
		if err != nil {
			return lval.Fail(L, err.Error())
		}
		return lval.Return(L, class.New(value, lua.LNil))
	}
}

func converting(convert func([]byte) ([]byte, error)) lua.LGFunction {
	return func(L *lua.LState) int {
		data, err := convert(checkBytes(L, 1))
		return pushBytes(L, data, err)
	}
}

// pushBytes returns data as a string, nil if there is none, or nil and the error.
func pushBytes(L *lua.LState, data []byte, err error) int {
	switch {
	case err != nil:
		return lval.Fail(L, err.Error())
	case len(data) == 0:
		return lval.Return(L, lua.LNil)
	}
	return lval.Return(L, lua.LString(data))
}

func chainToDER(text []byte) (der []byte, err error) {
	chain, err := luatls.ParsePEMChain(text)
	for _, link := range chain {
		der = append(der, link.Raw...)
	}
	return der, err
}

func setCertificate(L *lua.LState, chain []*x509.Certificate) int {
	if len(chain) == 0 {
		return lval.Fail(L, "invalid certificate chain")
	}
	negotiationOf(L).SetCertificate(chain)
	return lval.Return(L, lua.LTrue)
}

func setPrivateKey(L *lua.LState, key crypto.Signer) int {
	if key == nil {
		return lval.Fail(L, "invalid private key failed")
	}
	return lval.ReturnOr(L, lua.LTrue, negotiationOf(L).SetKey(key))
}

func verifyClient(L *lua.LState) int {
	offered, _ := ngxapi.ChainClass.Of(L.Get(1))
	trusted, _ := ngxapi.ChainClass.Of(L.Get(3))
	if offered == nil && lval.Truthy(L.Get(1)) || trusted == nil && lval.Truthy(L.Get(3)) {
		return lval.Fail(L, "invalid certificate chain")
	}
	negotiationOf(L).VerifyClient(offered, trusted, lval.OptInt(L, 2, -1))
	return lval.Return(L, lua.LTrue)
}

// connectionOf returns the client's connection, during its handshake or a request.
func connectionOf(L *lua.LState) *inbound.Connection {
	if n := negotiationOf(L); n != nil {
		return n.Conn
	}
	if s := ngxapi.EnvOf(L).Session; s != nil {
		return s.Connection()
	}
	return ngxhttp.RequestOf(L).Conn // which raises the error
}

func sslServerName(L *lua.LState) int {
	if n := negotiationOf(L); n != nil {
		return pushBytes(L, []byte(n.Hello.ServerName), nil)
	}
	state := connectionOf(L).TLS
	if state == nil {
		return lval.Fail(L, "bad request")
	}
	return pushBytes(L, []byte(state.ServerName), nil)
}

func sslServerPort(L *lua.LState) int {
	local := connectionOf(L).Local
	if !local.IsValid() {
		return lval.Fail(L, "unix domain has no port")
	}
	return lval.Return(L, lval.Int(int(local.Port())))
}

func pushRawAddress(L *lua.LState, addr netip.AddrPort, text string) int {
	switch {
	case !addr.IsValid():
		return lval.Return(L, lua.LString(strings.TrimPrefix(text, "unix:")), lua.LString("unix"))
	case addr.Addr().Is4():
		return lval.Return(L, lua.LString(addr.Addr().AsSlice()), lua.LString("inet"))
	}
	return lval.Return(L, lua.LString(addr.Addr().AsSlice()), lua.LString("inet6"))
}

func versionAs(convert func(uint16) lua.LValue) lua.LGFunction {
	return func(L *lua.LState) int {
		if n := negotiationOf(L); n != nil {
			return lval.Return(L, convert(n.Version(n.Server.TLS)))
		}
		state := connectionOf(L).TLS
		if state == nil {
			return lval.Fail(L, "bad request")
		}
		return lval.Return(L, convert(state.Version))
	}
}

func exportKeyingMaterial(L *lua.LState) int {
	const longest = 255 * 32 // what HKDF can expand to
	length, label, state := lval.CheckInt(L, 1), lval.CheckString(L, 2), connectionOf(L).TLS
	var context []byte
	if !lval.IsNil(L.Get(3)) {
		context = checkBytes(L, 3)
	}
	switch {
	case state == nil:
		return lval.Fail(L, "bad request")
	case length < 1 || length > longest || len(label) > 249:
		return lval.Fail(L, "SSL_export_keying_material() failed")
	}
	material, err := state.ExportKeyingMaterial(label, context, length)
	return pushBytes(L, material, err)
}
