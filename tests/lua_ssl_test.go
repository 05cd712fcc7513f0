package tests

import (
	"crypto"
	"crypto/tls"
	"encoding/base64"
	"io"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ocsp"

	"gateway/tests/harness"
)

// handshakeServer starts a TLS server whose own certificate is for default.test.
func handshakeServer(t *testing.T, g *harness.Gateway, inHTTP, inServer string) *harness.Gateway {
	g.WriteCert("default", harness.NewCert(t, "default.test"))
	return g.Start(harness.HTTP(inHTTP + `
		server { listen 127.0.0.1:{{port}} ssl; ssl_certificate default.crt; ssl_certificate_key default.key; ` + inServer + `}`))
}

// shakeAndGet makes one request on a new connection, and returns its body.
func shakeAndGet(g *harness.Gateway, config *tls.Config) (string, tls.ConnectionState, error) {
	config.InsecureSkipVerify = true
	conn := tls.Client(g.Dial(), config)
	if _, err := io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n"); err != nil {
		return "", tls.ConnectionState{}, err
	}
	reply, err := io.ReadAll(conn)
	_, body, _ := strings.Cut(string(reply), "\r\n\r\n")
	return body, conn.ConnectionState(), err
}

func TestLuaChoosesTheCertificate(t *testing.T) {
	t.Parallel()
	g, authority := harness.New(t), harness.NewCert(t, "authority")
	leaf := authority.Issue(t, "chosen.test")
	g.Vars["cert"], g.Vars["key"], g.Vars["other"] = leaf.CertPEM+authority.CertPEM, leaf.KeyPEM, authority.KeyPEM
	signer, _ := authority.TLS.PrivateKey.(crypto.Signer)
	for name, status := range map[string]int{"good": ocsp.Good, "revoked": ocsp.Revoked} {
		answer := ocsp.Response{Status: status, SerialNumber: leaf.TLS.Leaf.SerialNumber, ThisUpdate: time.Now(), RevokedAt: time.Now()}
		der, err := ocsp.CreateResponse(authority.TLS.Leaf, authority.TLS.Leaf, answer, signer)
		if err != nil {
			t.Fatal(err)
		}
		g.Vars[name] = base64.StdEncoding.EncodeToString(der)
	}
	handshakeServer(t, g, `init_by_lua_block {
		ssl, ocsp = require "ngx.ssl", require "ngx.ocsp"
		chain, key = assert(ssl.parse_pem_cert[[{{cert}}]]), assert(ssl.parse_pem_priv_key[[{{key}}]])
		der = assert(ssl.cert_pem_to_der[[{{cert}}]])
	}`, `
		ssl_certificate_by_lua_block {
			local name = ssl.server_name()
			ngx.ctx.name = name
			ngx.sleep(0.001)
			if name == "parsed.test" then
				assert(ssl.set_cert(chain)) assert(ssl.set_priv_key(key))
			elseif name == "der.test" then
				assert(ssl.clear_certs()) assert(ssl.set_der_cert(der))
				assert(not ssl.set_priv_key(ssl.parse_pem_priv_key[[{{other}}]]))
				assert(ssl.set_der_priv_key(ssl.priv_key_pem_to_der[[{{key}}]]))
				local good = ngx.decode_base64("{{good}}")
				assert(ocsp.create_ocsp_request(der)) assert(ocsp.validate_ocsp_response(good, der))
				assert(not ocsp.validate_ocsp_response(ngx.decode_base64("{{revoked}}"), der))
				assert(ocsp.set_ocsp_status_resp(good))
			elseif name == "cleared.test" then ssl.clear_certs()
			elseif name == "exit.test" then ngx.exit(ngx.ERROR)
			elseif name == "error.test" then error("broken")
			end
		}
		location / { content_by_lua_block { ngx.print(ngx.ctx.name, " ", ssl.get_tls1_version_str()) } }`)
	for name, want := range map[string]string{
		"other.test": "default.test", "parsed.test": "chosen.test", "der.test": "chosen.test",
		"cleared.test": "", "exit.test": "", "error.test": "",
	} {
		switch body, state, err := shakeAndGet(g, &tls.Config{ServerName: name}); {
		case (err != nil) != (want == ""):
			t.Errorf("%s: %v", name, err)
		case err != nil:
		case body != name+" TLSv1.3", state.PeerCertificates[0].Subject.CommonName != want, (state.OCSPResponse != nil) != (name == "der.test"):
			t.Errorf("%s: got %q from %s, with a staple of %d bytes", name, body, state.PeerCertificates[0].Subject, len(state.OCSPResponse))
		}
	}
	g.WaitLog(`(?s)broken.*context: ssl_certificate_by_lua\*, client: 127\.0\.0\.1, server: 127\.0\.0\.1:\d+`)
}

func TestLuaReadsTheHelloAndVerifiesClients(t *testing.T) {
	t.Parallel()
	g, authority := harness.New(t), harness.NewCert(t, "authority")
	g.Vars["authority"] = authority.CertPEM
	handshakeServer(t, g, "", `
		ssl_client_hello_by_lua_block {
			local hello = require "ngx.ssl.clienthello"
			ngx.ctx.seen = hello.get_client_hello_ext(0):sub(6) .. " " .. table.concat(hello.get_supported_versions(), ",")
			assert(hello.set_protocols{"TLSv1.2"})
		}
		ssl_certificate_by_lua_block {
			local ssl = require "ngx.ssl"
			assert(ssl.verify_client(ssl.parse_pem_cert[[{{authority}}]]))
		}
		location / { content_by_lua_block { ngx.print(ngx.ctx.seen, " ", ngx.var.ssl_protocol, " ", ngx.var.ssl_client_verify) } }`)
	for want, certificate := range map[string]tls.Certificate{
		"NONE": {}, "SUCCESS": authority.Issue(t, "client").TLS, "FAILED:": harness.NewCert(t, "stranger").TLS,
	} {
		body, _, err := shakeAndGet(g, &tls.Config{
			ServerName:           "a.test",
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil },
		})
		if !strings.HasPrefix(body, "a.test TLSv1.3,TLSv1.2 TLSv1.2 "+want) {
			t.Errorf("want %s, got %q, %v", want, body, err)
		}
	}
}

func TestLuaKeepsSessions(t *testing.T) {
	t.Parallel()
	g := handshakeServer(t, harness.New(t), `
		lua_shared_dict sessions 1m;
		ssl_session_store_by_lua_block {
			local session = require "ngx.ssl.session"
			assert(ngx.shared.sessions:set(session.get_session_id(), session.get_serialized_session()))
		}
		ssl_session_fetch_by_lua_block {
			local session = require "ngx.ssl.session"
			local stored = ngx.shared.sessions:get(session.get_session_id())
			ngx.shared.sessions:flush_all()
			if stored then assert(session.set_serialized_session(stored)) end
		}`, `ssl_session_tickets off; return 200 $ssl_session_reused;`)
	config, reused := &tls.Config{ServerName: "a.test", ClientSessionCache: tls.NewLRUClientSessionCache(1)}, ""
	for range 4 {
		body, _, err := shakeAndGet(g, config)
		if err != nil {
			t.Fatal(err)
		}
		reused += body
	}
	// Each fetch empties the store, so the client's ticket alone resumes nothing.
	if reused != ".r.r" {
		t.Errorf("sessions were reused as %q", reused)
	}
}
