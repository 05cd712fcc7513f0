package otel

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/klauspost/compress/gzip"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"gateway/internal/net/netio"
)

const (
	grpcMethod = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
	// grpcPrefix is the flag and length before a message.
	grpcPrefix     = 5
	defaultTimeout = 10 * time.Second
	maxAttempts    = 5
	maxReply       = 64 << 10
)

// client is the SDK's otlptrace.Client, for both forms of OTLP, on net/http. The SDK's own two link
// grpc-go, whose debug pages keep the linker from dropping unused methods anywhere in the program.
// That costs megabytes of memory even with tracing off.
type client struct {
	url string
	// socket, if set, is the path of a Unix socket to dial.
	socket     string
	grpc, gzip bool
	headers    http.Header
	tls        *tls.Config
	// timeout is for one attempt, or 0 for none. backoff is the first pause after one.
	timeout, backoff time.Duration

	transport *http.Transport
}

func newClient(grpc bool) *client {
	return &client{grpc: grpc, headers: http.Header{}, tls: new(tls.Config), timeout: defaultTimeout, backoff: time.Second}
}

// setGRPCTarget takes HOST:PORT or unix:PATH.
func (c *client) setGRPCTarget(target string, secure bool) {
	target = strings.TrimPrefix(target, "dns:///")
	if path, ok := strings.CutPrefix(target, "unix:"); ok {
		c.socket, target = strings.TrimPrefix(path, "//"), "localhost"
	}
	c.url = "http://" + target + grpcMethod
	if secure {
		c.url = "https://" + target + grpcMethod
	}
}

// Start implements otlptrace.Client. It connects to nothing: the first batch does.
func (c *client) Start(context.Context) error {
	c.transport = &http.Transport{
		TLSClientConfig: c.tls, TLSHandshakeTimeout: defaultTimeout, Protocols: new(http.Protocols), DisableCompression: true, IdleConnTimeout: time.Minute,
	}
	c.transport.Protocols.SetHTTP1(!c.grpc)
	c.transport.Protocols.SetHTTP2(c.grpc)
	c.transport.Protocols.SetUnencryptedHTTP2(c.grpc)
	if !c.grpc || strings.HasPrefix(c.url, "https:") {
		c.transport.Proxy = http.ProxyFromEnvironment
	}
	dialer := net.Dialer{Timeout: defaultTimeout, Control: admit}
	c.transport.DialContext = dialer.DialContext
	if c.socket != "" {
		c.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "unix", c.socket)
		}
	}
	c.headers.Set("User-Agent", cmp.Or(c.headers.Get("User-Agent"), "gateway"))
	contentType, encodingHeader := "application/x-protobuf", "Content-Encoding"
	if c.grpc {
		contentType, encodingHeader = "application/grpc", "Grpc-Encoding"
		c.headers.Set("TE", "trailers")
	}
	c.headers.Set("Content-Type", contentType)
	if c.gzip {
		c.headers.Set(encodingHeader, "gzip")
	}
	return nil
}

// admit keeps the exporter behind the process's fence. It cannot be led to another address.
func admit(network, address string, _ syscall.RawConn) error {
	addr := netio.Addr{Path: address}
	if network != "unix" {
		ip, err := netip.ParseAddrPort(address)
		if err != nil {
			ip = netip.AddrPortFrom(netip.IPv4Unspecified(), 0) // An endpoint such as ":4317" has no host.
		}
		addr = netio.Addr{IP: ip}
	}
	to, err := netio.Admit(addr, false)
	if err == nil && to != addr {
		return syscall.ECONNREFUSED
	}
	return err
}

// Stop implements otlptrace.Client.
func (c *client) Stop(context.Context) error {
	c.transport.CloseIdleConnections()
	return nil
}

// retryable is a failure after which OTLP allows the batch to be sent again, no sooner than after.
type retryable struct {
	error
	after time.Duration
}

// UploadTraces implements otlptrace.Client.
func (c *client) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	body, err := c.encode(spans)
	if err != nil {
		return err
	}
	for attempt, pause := 1, c.backoff; ; attempt, pause = attempt+1, 2*pause {
		err := c.send(ctx, body)
		again, ok := errors.AsType[retryable](err)
		if !ok {
			return err
		}
		c.transport.CloseIdleConnections() // the collector may have moved
		if attempt == maxAttempts {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(max(again.after, pause/2+rand.N(pause))):
		}
	}
}

// encode uses TracesData, which OTLP defines to have the bytes of an export request, and whose package needs no gRPC.
func (c *client) encode(spans []*tracepb.ResourceSpans) ([]byte, error) {
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	var compressed byte
	if err == nil && c.gzip {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, err = writer.Write(body)
		err = errors.Join(err, writer.Close())
		body, compressed = packed.Bytes(), 1
	}
	if c.grpc {
		body = append(binary.BigEndian.AppendUint32([]byte{compressed}, uint32(len(body))), body...)
	}
	return body, err
}

// send follows no redirect, which would take the headers' credentials elsewhere.
func (c *client) send(ctx context.Context, body []byte) error {
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = c.headers.Clone()
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return retryable{error: err}
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	switch {
	case slices.Contains([]int{429, 502, 503, 504}, response.StatusCode):
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
		return retryable{errors.New(response.Status), time.Duration(seconds) * time.Second}
	case response.StatusCode/100 != 2:
		return errors.New(response.Status)
	case err != nil:
		return retryable{error: err}
	case !c.grpc:
		return rejections(reply)
	}
	fields := response.Trailer
	if fields.Get("Grpc-Status") == "" {
		fields = response.Header
	}
	code := fields.Get("Grpc-Status")
	if code == "0" {
		return rejections(reply[min(grpcPrefix, len(reply)):])
	}
	err = fmt.Errorf("gRPC status %s: %s", cmp.Or(code, "missing"), fields.Get("Grpc-Message"))
	if slices.Contains([]string{"1", "4", "10", "11", "14", "15"}, code) {
		return retryable{error: err}
	}
	return err
}

// rejections reads partial_success.rejected_spans, each the first field of its message.
func rejections(reply []byte) error {
	if partial, ok := bytes.CutPrefix(reply, protowire.AppendTag(nil, 1, protowire.BytesType)); ok {
		partial, _ = protowire.ConsumeBytes(partial)
		if count, ok := bytes.CutPrefix(partial, protowire.AppendTag(nil, 1, protowire.VarintType)); ok {
			if n, _ := protowire.ConsumeVarint(count); n > 0 {
				return fmt.Errorf("the collector rejected %d spans of a batch", n)
			}
		}
	}
	return nil
}
