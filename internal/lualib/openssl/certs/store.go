package certs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gateway/internal/net/certcheck"
)

// OpenSSL's X509_V_FLAG values.
const (
	flagCRLCheck       = 0x4
	flagCRLCheckAll    = 0x8
	flagIgnoreCritical = 0x10
	flagPartialChain   = 0x80000
	flagNoCheckTime    = 0x200000
	// Strict mode, policies, delta lists, the root's own signature and Suite B each refuse more than is checked here.
	flagsUnsupported = 0x20 | 0x80 | 0x100 | 0x200 | 0x400 | 0x2000 | 0x4000 | 0x30000
)

const defaultDepth = 100

// systemBundles are where Debian, Red Hat, and Alpine or macOS keep their roots.
var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}

// A Store has the certificates and revocation lists that others are verified
// against. Its lists are never changed in place, so a copy of it stands by itself.
type Store struct {
	// Flags are OpenSSL's.
	Flags, Depth int
	purpose      string
	roots        *certcheck.Bundle
	lists        []*certcheck.CRL
}

// NewStore returns a store that trusts nothing.
func NewStore() *Store { return &Store{Depth: defaultDepth, roots: certcheck.NewBundle(nil)} }

// Add takes the certificates and revocation lists in PEM text.
func (s *Store) Add(text []byte) error {
	hasLists := bytes.Contains(text, []byte("-----BEGIN X509 CRL"))
	if hasLists {
		lists, err := certcheck.ParseCRLs(text)
		if err != nil {
			return err
		}
		s.lists = slices.Concat(s.lists, lists)
	}
	if hasLists && !bytes.Contains(text, []byte("CERTIFICATE-----")) {
		return nil
	}
	bundle, err := certcheck.ParseRoots(text)
	if err == nil {
		s.roots = s.roots.With(bundle)
	}
	return err
}

// LoadFile adds what a PEM file holds.
func (s *Store) LoadFile(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("system lib: %w", err)
	}
	return s.Add(text)
}

// LoadDirectory adds the files that "openssl rehash" has named. As in OpenSSL, others are not trusted.
func (s *Store) LoadDirectory(path string) error {
	entries, _ := os.ReadDir(path) // OpenSSL takes a missing folder for an empty one
	hash := strings.Repeat("[0-9a-f]", 8)
	for _, entry := range entries {
		isCertificate, _ := filepath.Match(hash+".[0-9]", entry.Name())
		isList, _ := filepath.Match(hash+".r[0-9]", entry.Name())
		if !isCertificate && !isList {
			continue
		}
		// A certificate that cannot be read is only not trusted, but a list could be the one that revokes.
		if err := s.LoadFile(filepath.Join(path, entry.Name())); err != nil && isList {
			return err
		}
	}
	return nil
}

// UseDefault adds the system's roots, or those that SSL_CERT_FILE and SSL_CERT_DIR name.
func (s *Store) UseDefault() error {
	files := systemBundles
	if file := os.Getenv("SSL_CERT_FILE"); file != "" {
		files = []string{file}
	}
	for _, file := range files {
		if s.LoadFile(file) == nil {
			break
		}
	}
	return s.LoadDirectory(os.Getenv("SSL_CERT_DIR"))
}

// SetPurpose makes every verification check for a purpose, such as sslserver.
func (s *Store) SetPurpose(name string) error {
	if !certcheck.KnownPurpose(name) {
		return fmt.Errorf("invalid purpose %q", name)
	}
	s.purpose = name
	return nil
}

func (s *Store) trust() *certcheck.Trust {
	return &certcheck.Trust{Roots: s.roots, CRLs: s.lists, Depth: s.Depth}
}

func revocationDepth(flags int) int {
	switch {
	case flags&flagCRLCheck == 0:
		return 0
	case flags&flagCRLCheckAll == 0:
		return 1
	}
	return math.MaxInt
}

// Verify checks the first certificate, with the others as possible issuers, and returns its chain.
// The store's own purpose comes before the one given, and its flags are added.
func (s *Store) Verify(sent [][]byte, purpose string, flags int) (chain [][]byte, err error) {
	flags |= s.Flags
	if flags&flagsUnsupported != 0 {
		return nil, fmt.Errorf("unsupported verification flags %#x", flags&flagsUnsupported)
	}
	parsed, err := parseAll(sent)
	if err != nil {
		return nil, err
	}
	path, problem := s.trust().Path(parsed, certcheck.Policy{
		Purpose: cmp.Or(s.purpose, purpose), Revocation: revocationDepth(flags), PartialChain: flags&flagPartialChain != 0,
		IgnoreTime: flags&flagNoCheckTime != 0, IgnoreCritical: flags&flagIgnoreCritical != 0,
	}, time.Now())
	if problem != nil {
		return nil, errors.New(problem.Text)
	}
	for _, c := range path {
		chain = append(chain, c.Raw)
	}
	return chain, nil
}

// CheckRevocation checks a chain that Verify returned against the store's lists.
func (s *Store) CheckRevocation(chain [][]byte) error {
	path, err := parseAll(chain)
	if err != nil {
		return err
	}
	if problem := s.trust().CheckRevocation(path, revocationDepth(s.Flags|flagCRLCheck), time.Now()); problem != nil {
		return errors.New(problem.Text)
	}
	return nil
}
