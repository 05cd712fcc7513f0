package tests

import (
	"strings"
	"testing"

	"gateway/tests/harness"
)

// withEncryptedKeys writes a CA, and a server's and a client's certificate whose keys have different passwords.
func withEncryptedKeys(t *testing.T) *harness.Gateway {
	g, openssl, ca := harness.New(t), harness.NewOpenSSL(t), harness.NewCert(t, "ca")
	g.Write("ca.crt", ca.CertPEM)
	for name, encrypt := range map[string]string{"server": "pkey -aes256", "client": "pkey -traditional -aes128"} {
		cert := ca.Issue(t, name)
		g.Write(name+".crt", cert.CertPEM)
		g.Write(name+".key", string(openssl.Run(encrypt+" -passout pass:for-"+name, []byte(cert.KeyPEM)...)))
	}
	return g
}

const encryptedServer = `server {
	listen 127.0.0.1:{{port_tls}} ssl;
	ssl_certificate {{prefix}}/server.crt;
	ssl_certificate_key {{prefix}}/server.key;
	ssl_client_certificate {{prefix}}/ca.crt;
	ssl_verify_client on;
	location / { content_by_lua_block {
		ngx.say(require("resty.openssl.ssl").from_request():get_peer_certificate():get_subject_name():tostring())
	} }
}`

func TestPasswordFilesOpenEncryptedKeys(t *testing.T) {
	t.Parallel()
	g := withEncryptedKeys(t)
	g.Write("passwords", "\ufefffor-server\r\n\r\nwrong\r\nfor-client")
	g.Start(harness.Server(`
		proxy_ssl_password_file {{prefix}}/passwords;
		proxy_ssl_certificate {{prefix}}/client.crt;
		location /fixed {
			proxy_ssl_certificate_key {{prefix}}/client.key;
			proxy_pass https://127.0.0.1:{{port_tls}};
		}
		location /chosen {
			set $name client;
			proxy_ssl_certificate_key {{prefix}}/$name.key;
			proxy_pass https://127.0.0.1:{{port_tls}};
		}
		location /lua { content_by_lua_block {
			local ssl, socket = require "ngx.ssl", ngx.socket.tcp()
			local function read(name) return io.open("{{prefix}}/" .. name):read("*a") end
			assert(not ssl.priv_key_pem_to_der(read "client.key") and ssl.priv_key_pem_to_der(read "client.key", "for-client"))
			assert(socket:connect("127.0.0.1", {{port_tls}}))
			assert(not require("resty.openssl.ssl").from_socket(socket))
			assert(socket:setclientcert(ssl.parse_pem_cert(read "client.crt"), ssl.parse_pem_priv_key(read "client.key", "for-client")))
			assert(socket:sslhandshake())
			ngx.say(require("resty.openssl.ssl").from_socket(socket):get_peer_certificate():get_subject_name():tostring())
		} }`, `ssl_password_file {{prefix}}/passwords;`+encryptedServer))
	g.Get("/fixed").Expect(200, "CN=client\n")
	g.Get("/chosen").Expect(200, "CN=client\n")
	g.Get("/lua").Expect(200, "CN=server\n")
}

func TestAnEncryptedKeyIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	g := withEncryptedKeys(t)
	g.Write("wrong", "for-client\n")
	for directive, want := range map[string]string{
		"": "the key is encrypted", "ssl_password_file {{prefix}}/wrong;": "wrong password",
		"ssl_password_file {{prefix}}/missing;": `missing" failed (2: No such file or directory)`,
	} {
		if result := g.Check(harness.HTTP(directive + encryptedServer)); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%q: %+v", directive, result)
		}
	}
}
