package dev

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"gateway/conf"
	"gateway/internal/sys/hostio"
)

// Files that exist only in memory.
const (
	throwAwayCertificate = "/(gateway dev)/throw-away.crt"
	throwAwayKey         = "/(gateway dev)/throw-away.key"
)

// localHost keeps a gateway under development from writing files, supplies those
// that production has and a checkout lacks, and has all that it reads watched.
type localHost struct {
	hostio.Direct
	session *Session
}

// OpenLog is asked only for access logs.
func (h localHost) OpenLog(string) (*os.File, error) {
	if h.session.opts.AccessLog {
		return hostio.Duplicate(h.session.opts.Terminal)
	}
	return os.OpenFile(os.DevNull, os.O_WRONLY, 0)
}

func (h localHost) ReadFile(path string) ([]byte, error) {
	if path == throwAwayCertificate || path == throwAwayKey {
		files, err := throwAway()
		return files[path], err
	}
	h.session.watcher.watchFile(path)
	data, err := h.Direct.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && filepath.Base(path) == "mime.types" {
		h.session.terminal.adjusted(path + " is missing, so the built-in one is used")
		return conf.Files.ReadFile("mime.types")
	}
	return data, err
}

func (h localHost) Glob(pattern string) ([]string, error) {
	h.session.watcher.watchPattern(pattern)
	return h.Direct.Glob(pattern)
}

// throwAway makes one self-signed certificate for the process, so that a browser's
// exception for it outlives reloads.
var throwAway = sync.OnceValues(func() (map[string][]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "gateway dev"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 3, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		DNSNames:    []string{"localhost", "*.localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return map[string][]byte{
		throwAwayCertificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		throwAwayKey:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}, err
})
