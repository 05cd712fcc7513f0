package tests

import (
	"crypto/tls"
	"os"
	"testing"

	"gateway/tests/harness"
)

func TestReplacedCertificatesArePickedUp(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	// mount lays a version out as Kubernetes does, behind a link that is swapped.
	mount := func(version string, c *harness.Cert) {
		g.WriteCert(version+"/site", c)
		if err := os.Symlink(version, g.Path("conf/next")); err != nil {
			t.Fatal(err)
		}
		if err := os.Rename(g.Path("conf/next"), g.Path("conf/data")); err != nil {
			t.Fatal(err)
		}
	}
	mount("v1", harness.NewCert(t, "one"))
	g.Env = []string{"GATEWAY_CERTIFICATE_WATCH=20ms"}
	g.Start("status_listen 127.0.0.1:{{port_status}}; " + harness.HTTP(`ssl_certificate data/site.crt; ssl_certificate_key data/site.key;
		server { listen 127.0.0.1:{{port}} ssl; return 200; }
		server { listen 127.0.0.1:{{port_fixed}} ssl; ssl_certificate_watch off; return 200; }`))
	served := func(port string) string {
		conn, err := tls.Dial("tcp", harness.Addr(g.Port(port)), &tls.Config{InsecureSkipVerify: true})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = conn.Close() }()
		return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
	}
	expect := func(port, want string) {
		t.Helper()
		if got := served(port); got != want {
			t.Errorf("%s serves %s, want %s", port, got, want)
		}
	}
	expect("port", "one")

	// Times in a certificate are whole seconds.
	expiry := func() float64 {
		return g.Metrics()[`gateway_ssl_certificate_expiry_timestamp_seconds{file="`+g.Path("conf/data/site.crt")+`"}`]
	}
	first := expiry()
	var two *harness.Cert
	harness.Eventually(t, "a certificate that expires later", func() bool {
		two = harness.NewCert(t, "two")
		return float64(two.TLS.Leaf.NotAfter.Unix()) > first
	})
	mount("v2", two)
	g.WaitLog(`certificate "data/site.crt" was replaced`)
	expect("port", "two")
	expect("port_fixed", "one")
	if got := expiry(); got != float64(two.TLS.Leaf.NotAfter.Unix()) {
		t.Errorf("the expiry's metric went from %v to %v", first, got)
	}

	three := harness.NewCert(t, "three")
	g.Write("conf/v2/site.crt", three.CertPEM)
	g.WaitLog("does not match.*the certificate in use is kept")
	expect("port", "two")
	g.Write("conf/v2/site.key", three.KeyPEM)
	harness.Eventually(t, "the third certificate", func() bool { return served("port") == "three" })
}
