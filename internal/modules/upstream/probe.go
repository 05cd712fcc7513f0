package upstream

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"gateway/internal/config"
	"gateway/internal/http/http1"
	"gateway/internal/http/httphead"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/backend"
)

// probe asks a peer once, with the location's timeouts and TLS. There is no client's request,
// so settings with variables are left out.
func (h *healthCheck) probe(ctx context.Context, addr netio.Addr) error {
	o, key := h.options, backend.Key{Addr: addr}
	key.Local, _ = ParseLocal(constantOr(o.bind, "")) // none if it is not an address
	socket, err := netio.Dial(ctx, route(h.scope, addr), o.dialOptions(key.Local, o.Timeouts.Connect))
	if err != nil {
		return probeError("connect()", err)
	}
	if t := o.Pass.Fixed; t.TLS {
		key.TLS, key.ServerName = &o.ssl.client.TLS, strings.Trim(withoutPort(constantOr(o.ssl.name, t.host)), "[]")
	}
	conn := backend.NewConn(socket, key, time.Now())
	defer conn.Close()
	defer context.AfterFunc(ctx, socket.Interrupt)()
	if key.TLS != nil {
		if err := conn.Handshake(o.ssl.client.certificate, o.Timeouts.Connect); err != nil {
			return probeError("SSL_do_handshake()", err)
		}
	}
	socket.SetWriteTimeout(o.Timeouts.Send)
	if _, err := conn.Write(h.request()); err != nil {
		return probeError("send()", err)
	}
	if o.Timeouts.Read > 0 {
		_ = socket.SetReadDeadline(time.Now().Add(o.Timeouts.Read)) // fails only on a closed socket
	}
	return readVerdict(bufio.NewReader(io.LimitReader(conn, probeLimit)))
}

// probeLimit is how much of a reply to a check is read.
const probeLimit = 64 << 10

func (h *healthCheck) request() []byte {
	headers := httphead.Fields{{Name: "Host", Value: h.options.Pass.Fixed.Authority}, {Name: "User-Agent", Value: "nginx (health check)"}}
	framing := NewNames([]string{"Connection", "Content-Length", "Transfer-Encoding", "Upgrade"})
	for _, header := range h.options.Headers {
		if value := constantOr(header.Value, ""); value != "" && !framing.Has(header.Name) {
			headers.Set(header.Name, value)
		}
	}
	request := []byte("GET " + h.uri + " HTTP/1.1\r\nConnection: close\r\n")
	for _, field := range headers {
		request = http1.AppendField(request, field.Name, field.Value)
	}
	return append(request, http1.CRLF...)
}

func readVerdict(reply *bufio.Reader) error {
	line, err := reply.ReadString('\n')
	if errors.Is(err, io.EOF) {
		return errors.New("upstream prematurely closed connection")
	} else if err != nil {
		return probeError("recv()", err)
	}
	switch status, _, kind := http1.ParseStatusLine(line); {
	case kind != http1.Plain:
		return errors.New("upstream sent no valid HTTP/1.0 header")
	case status.Code < 200 || status.Code > 399:
		return errors.New("status " + status.Text)
	}
	return nil
}

func probeError(call string, err error) error {
	if netio.Errno(err) != 0 {
		err = netio.Errno(err)
	}
	return errors.New(call + " failed " + errlog.Errno(err))
}

func constantOr(t *config.Template, otherwise string) string {
	if t != nil {
		if text, constant := t.Constant(); constant {
			return text
		}
	}
	return otherwise
}
