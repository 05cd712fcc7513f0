package httpcore

import (
	"net/netip"
	"os"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/config/nginxconf"
	"gateway/internal/sys/hostio"
)

func setListen(l *config.Loader, n *nginxconf.Node) error {
	specs, err := config.ListenAddresses(n, "80")
	if err != nil {
		return err
	}
	var o inbound.ListenOptions
	for _, arg := range n.Args[1:] {
		switch arg {
		case "default":
			o.Default = true
		case "http2":
			o.HTTP2 = true
		case "quic":
			return n.Errorf(`the "quic" parameter is not supported: there is no HTTP/3`)
		default:
			if err := o.Parse(n, arg); err != nil {
				return err
			}
		}
	}
	s := ScopeOf(l.Scope)
	return s.service.listens.Add(s.Server, specs, o, n.Pos)
}

func (s *Service) listenByDefault(server *VirtualServer) error {
	if server.Listens() {
		return nil
	}
	if c := server.Scope.Config; c.Mounting != config.NotMounted {
		mounts.Of(c).addAnyPort(server)
		return nil
	}
	port := uint16(8000)
	if os.Getuid() == 0 {
		port = 80
	}
	specs := []hostio.ListenSpec{{Addr: netip.AddrPortFrom(netip.IPv4Unspecified(), port)}}
	return s.listens.Add(server, specs, inbound.ListenOptions{}, server.Scope.Pos)
}

func finishListens(l *config.Loader) (err error) {
	service := ServiceOf(l.Config)
	finishMount(l.Config, service.listens.Addresses())
	service.Sockets, err = service.listens.Sockets(l.Config)
	if err != nil {
		return err
	}
	if http := l.Config.Block(nginxconf.HTTP); http != nil && ScopeOf(http).Core.BodyTempPath == "" && !l.Config.Test {
		// A prefix that cannot be written in is no reason not to start: bodies then spill to the system's folder.
		_ = l.Config.Host.MakeDir(l.Config.Path(bodyTempDir))
	}
	return nil
}
