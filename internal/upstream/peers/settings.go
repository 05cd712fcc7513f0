package peers

import (
	"context"
	"crypto/tls"
	"math"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/net/netio"
	"gateway/internal/sys/hostio"
	"gateway/internal/upstream/backend"
	"gateway/internal/upstream/balance"
)

// Settings are the directives of one block that say how peers are connected to and retried.
type Settings struct {
	Timeouts balance.Timeouts
	// TLS is set by the protocol, if its connections may be encrypted.
	TLS TLS

	socketKeepalive, transparent bool
	bind                         *config.Template
	receiveBuffer, sendBuffer    int64
	nextTries                    int
	nextTimeout                  time.Duration
}

// TLS is a block's *_ssl_* directives. The session is nil for a health check.
type TLS interface {
	// Secure adds to key what TLS makes particular about a connection to host. A script's
	// serverName, unless it is empty, replaces the name.
	Secure(s config.Session, key backend.Key, host, serverName string) backend.Key
	// Certificate returns the one to present on such a connection, or nil.
	Certificate(cfg *config.Config, key *backend.Key) (*tls.Certificate, error)
}

// Directives returns those of Settings that every protocol has, under a prefix such as "proxy".
func Directives(prefix string, in conf.Context, of config.Rows[Settings]) []config.Directive {
	return []config.Directive{
		of.Duration(prefix+"_connect_timeout", in, "60s", func(o *Settings) *time.Duration { return &o.Timeouts.Connect }),
		of.Flag(prefix+"_socket_keepalive", in, "off", func(o *Settings) *bool { return &o.socketKeepalive }),
		of.Size(prefix+"_socket_rcvbuf", in, "0", func(o *Settings) *int64 { return &o.receiveBuffer }),
		of.Size(prefix+"_socket_sndbuf", in, "0", func(o *Settings) *int64 { return &o.sendBuffer }),
		of.Number(prefix+"_next_upstream_tries", in, "0", func(o *Settings) *int { return &o.nextTries }),
		of.Duration(prefix+"_next_upstream_timeout", in, "0", func(o *Settings) *time.Duration { return &o.nextTimeout }),
		{Name: prefix + "_bind", In: in, Args: conf.Between(1, 2), Set: func(l *config.Loader, n *conf.Node) error {
			return setBind(l, n, of(l.Scope))
		}},
	}
}

func setBind(l *config.Loader, n *conf.Node, o *Settings) (err error) {
	o.transparent = len(n.Args) == 2
	if o.transparent && n.Args[1] != "transparent" {
		return n.BadParameter(n.Args[1])
	}
	o.bind = nil
	if n.Args[0] == "off" {
		return nil
	}
	if o.transparent {
		*bindsTransparently.Of(l.Config) = true
	}
	o.bind, err = l.Template(n.Args[0])
	if err != nil {
		return err
	}
	if text, constant := o.bind.Constant(); constant {
		if _, ok := parseLocal(text); !ok {
			return n.Errorf(`invalid address "%s"`, text)
		}
	}
	return nil
}

// parseLocal reads an address to connect from, whose port is optional.
func parseLocal(text string) (netip.AddrPort, bool) {
	if ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")); err == nil {
		return netip.AddrPortFrom(ip, 0), true
	}
	local, err := netip.ParseAddrPort(text)
	return local, err == nil
}

func (o *Settings) dialOptions(local netip.AddrPort, timeout time.Duration) netio.DialOptions {
	options := netio.DialOptions{Local: local, Timeout: timeout}
	if o.socketKeepalive || o.transparent || o.receiveBuffer > 0 || o.sendBuffer > 0 {
		options.Control = func(fd int) error {
			for option, size := range map[int]int64{syscall.SO_RCVBUF: o.receiveBuffer, syscall.SO_SNDBUF: o.sendBuffer} {
				if size > 0 {
					_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, option, int(min(size, math.MaxInt32))) // the system's size serves too
				}
			}
			if o.transparent && local.IsValid() {
				if err := hostio.MakeTransparent(fd, local.Addr().Is6()); err != nil {
					return os.NewSyscallError("setsockopt", err)
				}
			}
			if !o.socketKeepalive {
				return nil
			}
			return os.NewSyscallError("setsockopt", syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_KEEPALIVE, 1))
		}
	}
	return options
}

// route applies the redirections of `gateway dev`.
func route(s *config.Scope, addr netio.Addr) netio.Addr {
	if addr.IP.IsValid() {
		addr.IP = s.Names().Env.Route(addr.IP)
	}
	return addr
}

// Probe connects for a health check. There is no session, so settings with variables are left out.
func (o *Settings) Probe(ctx context.Context, scope *config.Scope, addr netio.Addr, host string, secure bool) (*backend.Conn, error) {
	key := backend.Key{Addr: addr}
	if o.bind != nil {
		if text, constant := o.bind.Constant(); constant {
			key.Local, _ = parseLocal(text)
		}
	}
	socket, err := netio.Dial(ctx, route(scope, addr), o.dialOptions(key.Local, o.Timeouts.Connect))
	if err != nil {
		return nil, ProbeError("connect()", err)
	}
	conn := backend.NewConn(socket, key, time.Now())
	if !secure {
		return conn, nil
	}
	defer context.AfterFunc(ctx, socket.Interrupt)()
	conn.Key = o.TLS.Secure(nil, key, host, "")
	certificate, err := o.TLS.Certificate(scope.Config, &conn.Key)
	if err == nil {
		err = conn.Handshake(certificate, o.Timeouts.Connect)
	}
	if err != nil {
		conn.Close()
		return nil, ProbeError("SSL_do_handshake()", err)
	}
	return conn, nil
}
