package otel

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"gateway/internal/net/certcheck"
)

// environment is what the OTEL_* variables say of whether to trace, and where to. The SDK reads the rest itself.
type environment struct {
	read bool
	// automatic is set if requests are traced with no directive, and collector is then where to.
	automatic bool
	collector *client
	// disabled is set if nothing is, whatever the directives say.
	disabled bool
	// context is the default of otel_trace_context.
	context int
	// warning does not stop the start, since a platform may set the variables for all its programs.
	warning string
}

// option is an OTEL_EXPORTER_OTLP_* variable, in its form for traces if that is set.
type option struct{ name, value string }

func optionNamed(suffix string) option {
	name := "OTEL_EXPORTER_OTLP_TRACES_" + suffix
	if strings.TrimSpace(os.Getenv(name)) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return option{name, strings.TrimSpace(os.Getenv(name))}
}

// mustBe does not repeat the value, which may hold a password.
func (o option) mustBe(wanted string) error { return fmt.Errorf("%s must be %s", o.name, wanted) }

// words returns the items of a variable that is a list.
func words(name string) []string {
	return strings.Fields(strings.ToLower(strings.ReplaceAll(os.Getenv(name), ",", " ")))
}

type fileReader func(path string) ([]byte, error)

// readEnvironment leaves the choice of a collector to an otel_exporter block, if there is one.
func readEnvironment(hasExporter bool, read fileReader) environment {
	e, exporters := environment{read: true}, words("OTEL_TRACES_EXPORTER")
	e.disabled = slices.Contains(words("OTEL_SDK_DISABLED"), "true") || slices.Contains(exporters, "none")
	if e.disabled || hasExporter || optionNamed("ENDPOINT").value == "" && len(exporters) == 0 {
		return e
	}
	err := errors.New("OTEL_TRACES_EXPORTER must be otlp or none")
	if len(exporters) == 0 || slices.Contains(exporters, "otlp") {
		e.collector, err = clientFromEnvironment(read)
	}
	if err != nil {
		return environment{read: true, disabled: true, warning: "tracing is off: " + err.Error()}
	}
	e.automatic = true
	if propagators := words("OTEL_PROPAGATORS"); len(propagators) == 0 || slices.Contains(propagators, "tracecontext") {
		e.context = extract | inject
	} else if !slices.Contains(propagators, "none") {
		e.warning = "traces are not propagated: OTEL_PROPAGATORS lacks tracecontext, the only one that is built in"
	}
	return e
}

func clientFromEnvironment(read fileReader) (*client, error) {
	protocol, compression, timeout := optionNamed("PROTOCOL"), optionNamed("COMPRESSION"), optionNamed("TIMEOUT")
	c := newClient(strings.EqualFold(protocol.value, "grpc"))
	if !c.grpc && !strings.EqualFold(cmp.Or(protocol.value, "http/protobuf"), "http/protobuf") {
		return nil, protocol.mustBe("grpc or http/protobuf")
	}
	c.gzip = strings.EqualFold(compression.value, "gzip")
	if !c.gzip && !strings.EqualFold(cmp.Or(compression.value, "none"), "none") {
		return nil, compression.mustBe("gzip or none")
	}
	if timeout.value != "" {
		milliseconds, err := strconv.ParseUint(timeout.value, 10, 31)
		if err != nil {
			return nil, timeout.mustBe("a number of milliseconds")
		}
		c.timeout = time.Duration(milliseconds) * time.Millisecond
	}
	return c, cmp.Or(c.readEndpoint(optionNamed("ENDPOINT")), c.readHeaders(optionNamed("HEADERS")), c.readCertificates(read))
}

func (c *client) readEndpoint(endpoint option) error {
	if c.grpc && endpoint.value == "" {
		endpoint.value = "http://localhost:4317"
	}
	u, err := url.Parse(cmp.Or(endpoint.value, "http://localhost:4318"))
	isURL := err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
	switch {
	case isURL && u.User != nil:
		return endpoint.mustBe("a URL with no user; credentials go in OTEL_EXPORTER_OTLP_HEADERS")
	case isURL && c.grpc:
		c.setGRPCTarget(u.Host, u.Scheme == "https")
	case isURL && strings.Contains(endpoint.name, "_TRACES_"):
		c.url = u.String()
	case isURL:
		c.url = u.JoinPath("v1/traces").String()
	case c.grpc && strings.HasPrefix(endpoint.value, "unix:"):
		c.setGRPCTarget(endpoint.value, false)
	case c.grpc && httpguts.ValidHostHeader(endpoint.value):
		c.setGRPCTarget(endpoint.value, !strings.EqualFold(optionNamed("INSECURE").value, "true"))
	default:
		return endpoint.mustBe("a URL that starts with http:// or https://")
	}
	return nil
}

func (c *client) readHeaders(headers option) error {
	for pair := range strings.SplitSeq(headers.value, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, escaped, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if !found || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return headers.mustBe("NAME=VALUE pairs, with commas between them and the values percent-encoded")
		}
		c.headers.Add(name, value)
	}
	return nil
}

func (c *client) readCertificates(read fileReader) error {
	if roots := optionNamed("CERTIFICATE"); roots.value != "" {
		if err := c.trust(read, roots.value); err != nil {
			return fmt.Errorf("%s: %w", roots.name, err)
		}
	}
	certificate, private := optionNamed("CLIENT_CERTIFICATE"), optionNamed("CLIENT_KEY")
	if certificate.value == "" && private.value == "" {
		return nil
	}
	certificateText, certificateErr := read(certificate.value)
	privateText, privateErr := read(private.value)
	pair, err := tls.X509KeyPair(certcheck.WithoutBOM(certificateText), certcheck.WithoutBOM(privateText))
	if err := cmp.Or(certificateErr, privateErr, err); err != nil {
		return fmt.Errorf("%s and %s: %w", certificate.name, private.name, err)
	}
	c.tls.Certificates = []tls.Certificate{pair}
	return nil
}

// trust puts the certificates of a file in place of the system's roots.
func (c *client) trust(read fileReader, path string) error {
	text, err := read(path)
	if err != nil {
		return fmt.Errorf(`failed to open "%s": %w`, path, err)
	}
	c.tls.RootCAs = x509.NewCertPool()
	if !c.tls.RootCAs.AppendCertsFromPEM(certcheck.WithoutBOM(text)) {
		return fmt.Errorf(`no certificate in "%s"`, path)
	}
	return nil
}
