package upstream

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/http1"
	"gateway/internal/http/httphead"
	"gateway/internal/net/netio"
	"gateway/internal/upstream/peers"
)

// healthCheck is the HTTP side of a health_check directive. It implements peers.Prober.
type healthCheck struct {
	uri   string
	scope *config.Scope
}

// checked is the options of the *_pass that a block's health checks belong to.
var checked = config.NewSettings[*Options](nil)

func setHealthCheck(l *config.Loader, n *conf.Node) error {
	for _, arg := range n.Args {
		if name, _, _ := strings.Cut(arg, "="); name == "match" || name == "type" || strings.HasPrefix(name, "grpc_") {
			return n.Errorf(`the "%s" parameter is not supported: a check is an HTTP GET that passes on 2xx or 3xx`, name)
		}
	}
	return Groups.AddCheck(l, n, &healthCheck{"/", l.Scope},
		"the location needs proxy_pass or grpc_pass, without variables or balancer_by_lua")
}

func (h *healthCheck) SetParameter(name, value string) (ok bool) {
	switch name {
	case "uri":
		h.uri, ok = value, strings.HasPrefix(value, "/") && GuardWord(value) == value
	case "keepalive_time": // each check has a connection of its own
		_, ok = conf.ParseDuration(value)
	}
	return ok
}

// Probe uses the location's timeouts and TLS.
func (h *healthCheck) Probe(ctx context.Context, addr netio.Addr) error {
	o := *checked.Of(h.scope)
	conn, err := o.Probe(ctx, h.scope, addr, o.Pass.Fixed.Host, o.Pass.Fixed.TLS)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Interrupt)()
	conn.SetWriteTimeout(o.Timeouts.Send)
	if _, err := conn.Write(h.request(o)); err != nil {
		return peers.ProbeError("send()", err)
	}
	if o.Timeouts.Read > 0 {
		_ = conn.SetReadDeadline(time.Now().Add(o.Timeouts.Read)) // fails only on a closed socket
	}
	return readVerdict(bufio.NewReader(io.LimitReader(conn, probeLimit)))
}

// probeLimit is how much of a reply to a check is read.
const probeLimit = 64 << 10

func (h *healthCheck) request(o *Options) []byte {
	headers := httphead.Fields{{Name: "Host", Value: o.Pass.Fixed.Authority}, {Name: "User-Agent", Value: "nginx (health check)"}}
	framing := NewNames([]string{"Connection", "Content-Length", "Transfer-Encoding", "Upgrade"})
	for _, header := range o.Headers {
		if value, constant := header.Value.Constant(); constant && value != "" && !framing.Has(header.Name) {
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
		return peers.ProbeError("recv()", err)
	}
	switch status, _, kind := http1.ParseStatusLine(line); {
	case kind != http1.Plain:
		return errors.New("upstream sent no valid HTTP/1.0 header")
	case status.Code < 200 || status.Code > 399:
		return errors.New("status " + status.Text)
	}
	return nil
}
