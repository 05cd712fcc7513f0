package tests

import (
	"crypto/tls"
	"io"
	"strings"
	"testing"

	"gateway/tests/harness"
)

func TestStreamOffersProtocolsToItsPeer(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.WriteCert("site", harness.NewCert(t, "site.test"))
	g.Start(streamConfig(`server { listen 127.0.0.1:{{port}}; proxy_pass 127.0.0.1:{{port_peer}};
			proxy_ssl on; proxy_ssl_alpn $ssl_alpn_protocol other over-$protocol; }
		server { listen 127.0.0.1:{{port_peer}} ssl; ssl_certificate site.crt; ssl_certificate_key site.key;
			ssl_alpn over-TCP; return $ssl_alpn_protocol; }`))
	expectRest(t, g.Dial(), "over-TCP")
}

func TestStreamDescribesItsClientInABinaryHeader(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.WriteCert("site", harness.NewCert(t, "site.test"))
	g.Vars["echo"] = streamPeer(t, "127.0.0.1:0", echoStream).Addr().String()
	g.Start(streamConfig(`proxy_protocol v2;
		server { listen 127.0.0.1:{{port}}; proxy_pass 127.0.0.1:{{port_peer}}; }
		server { listen 127.0.0.1:{{port_peer}} proxy_protocol; return $proxy_protocol_addr:$proxy_protocol_port; }
		server { listen 127.0.0.1:{{port_tls}} ssl; ssl_certificate site.crt; ssl_certificate_key site.key;
			proxy_half_close on; proxy_pass {{echo}}; }`))
	conn := g.Dial()
	expectRest(t, conn, conn.LocalAddr().String())

	secure := tls.Client(dialStream(t, "tcp", harness.Addr(g.Port("port_tls"))), &tls.Config{InsecureSkipVerify: true, ServerName: "site.test"})
	converse(t, secure, "", "\r\n\r\n\x00\r\nQUIT\n\x21\x11")
	_ = secure.CloseWrite()
	rest, err := io.ReadAll(secure)
	if want := "\x01\x00\x00\x00\x01\x21\x00\x07TLSv1.3"; err != nil || !strings.Contains(string(rest), want) || !strings.Contains(string(rest), "\x02\x00\x09site.test") {
		t.Errorf("the header ends in %q (%v), want the name and %q", rest, err, want)
	}
}
