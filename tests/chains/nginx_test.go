package chains

import (
	"crypto/ecdsa"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"gateway/tests/harness"
)

// answer is what the scenario's client gets.
func (s scenario) answer(g *harness.Gateway, host string) (string, error) {
	client := &tls.Certificate{PrivateKey: s.key}
	for _, c := range s.sent {
		client.Certificate = append(client.Certificate, c.Raw)
	}
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{
		ServerName: host, InsecureSkipVerify: true,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return client, nil },
	}}
	request := must(http.NewRequest(http.MethodGet, "https://"+g.Addr(), nil))
	request.Host = host
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	return string(body), err
}

// "openssl verify" stops at the first problem. nginx reports the last, which also decides optional_no_ca.
func TestRandomClientsAsNginxJudgesThem(t *testing.T) {
	reference(t)
	nginx := harness.Need(t, "nginx")
	const batch = 50
	for first := *firstSeed; first < *firstSeed+*cases/4; first += batch {
		t.Run(fmt.Sprint(first), func(t *testing.T) { compareWithNginx(t, nginx, first, first+batch) })
	}
}

func compareWithNginx(t *testing.T, nginx string, first, end uint64) {
	ours, theirs, cert := harness.New(t), harness.New(t), harness.NewCert(t, "a.test")
	write := func(name string, text []byte) {
		ours.Write("conf/"+name, string(text))
		theirs.Write("conf/"+name, string(text))
	}
	write("a.pem", []byte(cert.CertPEM+cert.KeyPEM))
	scenarios := map[string]scenario{}
	var config strings.Builder
	config.WriteString(`access_log off; ssl_certificate a.pem; ssl_certificate_key a.pem; error_page 495 = /refused;
		client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
		server { listen 127.0.0.1:{{port}} ssl; }`)
	for seed := first; seed < end; seed++ {
		s, host := generate(seed), fmt.Sprint("seed", seed)
		key, isECDSA := s.key.(*ecdsa.PrivateKey)
		if s.trusted == nil || isECDSA && key.Params().BitSize < 256 {
			continue // there would be no handshake
		}
		scenarios[host] = s
		write(host+".crt", certificatesPEM(s.trusted))
		fmt.Fprintf(&config, `server { listen 127.0.0.1:{{port}}; server_name %s; ssl_client_certificate %[1]s.crt;
			ssl_verify_client optional_no_ca; ssl_verify_depth %d;
			location / { return 200 "in $ssl_client_verify"; } location /refused { return 200 "refused $ssl_client_verify"; }`, host, s.depth)
		if s.crls != nil {
			write(host+".crl", s.crlsPEM())
			fmt.Fprintf(&config, "ssl_crl %s.crl;", host)
		}
		config.WriteString("}\n")
	}
	ours.Start(harness.HTTP(config.String()))
	theirs.Write("conf/nginx.conf", theirs.Expand("daemon off; master_process off; pid nginx.pid; events {} http {"+config.String()+"}"))
	server := exec.Command(nginx, "-p", theirs.Prefix, "-c", "conf/nginx.conf", "-e", theirs.Path("error.log"), "-g", "error_log error.log;")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	theirs.WaitFile("nginx.pid", `\d`)
	for host, s := range scenarios {
		got, ourErr := s.answer(ours, host)
		want, theirErr := s.answer(theirs, host)
		if got != want || ourErr != nil || theirErr != nil {
			t.Errorf("%s: got %q, %v; nginx says %q, %v", host, got, ourErr, want, theirErr)
		}
	}
}
