package streamproxy

import (
	"context"
	"os"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/net/netio"
	"gateway/internal/upstream/peers"
)

// healthCheck passes if a peer takes a connection. It implements peers.Prober.
type healthCheck struct{ scope *config.Scope }

func setHealthCheck(l *config.Loader, n *conf.Node) error {
	for _, arg := range n.Args {
		if name, _, _ := strings.Cut(arg, "="); name == "match" || name == "udp" {
			return n.Errorf(`the "%s" parameter is not supported: a check is a TCP connection`, name)
		}
	}
	return Groups.AddCheck(l, n, healthCheck{l.Scope}, "the server needs proxy_pass, without variables or balancer_by_lua")
}

func (healthCheck) SetParameter(string, string) bool { return false }

// Probe also shakes hands under proxy_ssl, unless the peer expects a PROXY header first.
func (h healthCheck) Probe(ctx context.Context, addr netio.Addr) error {
	c := key.Of(h.scope)
	ctx, cancel := context.WithTimeout(ctx, c.checkTimeout)
	defer cancel()
	conn, err := c.Probe(ctx, h.scope, addr, c.fixed.Host, c.secure && c.proxyProtocol == 0)
	if err == nil {
		conn.Close()
	} else if ctx.Err() != nil {
		err = peers.ProbeError("connect()", os.ErrDeadlineExceeded)
	}
	return err
}
