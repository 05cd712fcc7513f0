package ocspcheck

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ocsp"

	"gateway/internal/net/dial"
	"gateway/internal/net/resolver"
)

const (
	askTimeout = time.Minute // as in nginx
	replyLimit = 64 << 10
)

// Responder is where questions go.
type Responder struct {
	// URL is as it was written.
	URL        string
	target     dial.Target
	host, path string
}

// ParseResponder reads an http:// URL.
func ParseResponder(text string) (*Responder, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" {
		return nil, fmt.Errorf(`invalid URL prefix in OCSP responder "%s"`, text)
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16)
	target, problem := dial.ReadTarget(strings.TrimSuffix(u.Host, ":"+u.Port()), uint16(port))
	if err != nil || problem != "" || target.Addr.Path != "" {
		return nil, fmt.Errorf(`invalid host in OCSP responder "%s"`, text)
	}
	return &Responder{URL: text, target: target, host: u.Host, path: strings.TrimSuffix(u.EscapedPath(), "/")}, nil
}

// Responder returns stated, unless it is nil, or else the one that the certificate names.
func (s Subject) Responder(stated *Responder) (*Responder, error) {
	switch {
	case stated != nil:
		return stated, nil
	case len(s.Certificate.OCSPServer) == 0:
		return nil, errors.New("no OCSP responder URL in the certificate")
	}
	return ParseResponder(s.Certificate.OCSPServer[0])
}

// Ask returns the responder's answer, unjudged.
func (r *Responder) Ask(ctx context.Context, names *resolver.Settings, about Subject) ([]byte, error) {
	question, err := ocsp.CreateRequest(about.Certificate, about.Issuer, nil)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	conn, _, err := (&dial.Dialer{Names: names}).Dial(ctx, r.target)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, conn.Interrupt)()
	encoded := url.QueryEscape(base64.StdEncoding.EncodeToString(question))
	if _, err := fmt.Fprintf(conn, "GET %s/%s HTTP/1.0\r\nHost: %s\r\n\r\n", r.path, encoded, r.host); err != nil {
		return nil, err
	}
	reply, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, replyLimit)), nil)
	if err != nil {
		return nil, fmt.Errorf("OCSP responder sent invalid response: %w", err)
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("OCSP responder sent status %d", reply.StatusCode)
	}
	return io.ReadAll(reply.Body)
}
