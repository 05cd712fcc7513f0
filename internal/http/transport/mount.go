package transport

import (
	"net"
	"net/netip"
	"sync"

	"github.com/valyala/fasthttp"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
)

// Mount takes requests from another program's fasthttp.Server. It is a listener with no socket.
type Mount struct {
	listener listener
	// tuned has the open connections of NewServer's servers, whose timeouts stand in for the
	// configuration's and so are ours to lift. A RequestCtx does not say which server it is from.
	tuned sync.Map

	mu    sync.Mutex
	calls map[*mountedCall]struct{}
}

// Mount returns the way in for requests that no socket of s carried.
func (s *Server) Mount() *Mount { return &s.mount }

// NewServer returns a server with no handler, whose limits are those of c's http block.
func (m *Mount) NewServer(c *config.Config) *fasthttp.Server {
	server := &fasthttp.Server{
		StreamRequestBody: true, DisablePreParseMultipartForm: true, ReadBufferSize: *headRoom.Of(c),
		NoDefaultServerHeader: true, SecureErrorLogMessage: true, CloseOnShutdown: true, Logger: silence{},
		// A streamed body has no limit but client_max_body_size. This is only how much is read ahead.
		MaxRequestBodySize: readAhead,
		ConnState: func(c net.Conn, state fasthttp.ConnState) {
			switch state {
			case fasthttp.StateActive:
				if _, known := m.tuned.Load(c); !known {
					m.tuned.Store(c, true)
				}
			case fasthttp.StateClosed, fasthttp.StateHijacked:
				m.tuned.Delete(c)
			case fasthttp.StateNew, fasthttp.StateIdle:
			}
		},
	}
	if http := c.Block(nginxconf.HTTP); http != nil {
		core := &httpcore.ScopeOf(http).Core
		server.ReadTimeout, server.WriteTimeout, server.IdleTimeout = core.HeaderTimeout, core.SendTimeout, core.KeepAliveTimeout
	}
	return server
}

// Handle runs a request through the current configuration. It returns once fasthttp
// has something to write, which may be before the request has ended. begin sees the request first.
func (m *Mount) Handle(ctx *fasthttp.RequestCtx, begin func(*httpcore.Request)) {
	var b *binding
	if m.listener.binding.Load() != nil && !m.listener.closed.Load() {
		b = m.listener.enter()
	}
	if b == nil {
		turnAway(ctx, fasthttp.StatusServiceUnavailable)
		return
	}
	cfg, local, remote := b.gen.config, addrOf(ctx.LocalAddr()), addrOf(ctx.RemoteAddr())
	address := httpcore.MountedAddress(cfg, local.IP, local.Path)
	if address == nil {
		cfg.Main.Log.Logf(errlog.Error, "no server is configured for %s, client: %s", local, inbound.AddressText(remote))
		b.gen.leave()
		turnAway(ctx, fasthttp.StatusMisdirectedRequest)
		return
	}
	info := &httpcore.Connection{
		Number: ctx.ConnID(), Start: ctx.ConnTime(), Local: local.IP, Remote: remote.IP,
		LocalText: inbound.AddressText(local), RemoteText: inbound.AddressText(netio.Addr{IP: remote.IP}),
	}
	if state := ctx.TLSConnectionState(); state != nil {
		info.TLS = &httpcore.TLSState{ConnectionState: *state, Server: address.ServerOfSNI(state.ServerName).Base()}
		if problem := handshakeProblem(address, info.TLS); problem != "" {
			cfg.Main.Log.Logf(errlog.Error, "%s, client: %s", problem, info.RemoteText)
			b.gen.leave()
			turnAway(ctx, fasthttp.StatusMisdirectedRequest)
			return
		}
	}
	_, tuned := m.tuned.Load(ctx.Conn())
	call := newMountedCall(ctx, &conn{listener: &m.listener, info: info, stats: cfg.Stats}, address, tuned)
	call.mount, call.gen = m, b.gen
	begin(call.request)
	m.mu.Lock()
	m.calls[call] = struct{}{}
	m.mu.Unlock()
	if b.gen.closed.Load() { // too early for cutOff to see the call
		call.request.Interrupt()
	}
	cfg.Stats.Requests.Add(1)
	m.listener.server.workers.submit(call)
	<-call.released
}

// handshakeProblem says why the configuration might have refused a handshake that the program made, or returns "".
func handshakeProblem(address *httpcore.Address, state *httpcore.TLSState) string {
	switch server := state.Server; {
	case server.RejectHandshake:
		return "handshake rejected"
	case address.Default.OnClientHello != nil || server.OnCertificate != nil:
		return "the server's Lua hooks did not see the TLS handshake, which the program made"
	case state.Version < server.TLSPolicy.Under(address.Default.TLSPolicy).Lowest:
		return "the TLS version is older than ssl_protocols allows"
	}
	return ""
}

func turnAway(ctx *fasthttp.RequestCtx, status int) {
	ctx.Error(fasthttp.StatusMessage(status), status)
	ctx.SetConnectionClose()
}

// addrOf gives 0.0.0.0:0 for an address that is not a socket's, which no listen directive matches.
func addrOf(addr net.Addr) netio.Addr {
	switch addr := addr.(type) {
	case *net.UnixAddr:
		return netio.Addr{Path: addr.Name}
	case *net.TCPAddr:
		if ip := addr.AddrPort(); ip.Addr().IsValid() {
			return netio.Addr{IP: netip.AddrPortFrom(ip.Addr().Unmap().WithZone(""), ip.Port())}
		}
	}
	return netio.Addr{IP: netip.AddrPortFrom(netip.IPv4Unspecified(), 0)}
}

// cutOff interrupts the requests that g is still serving.
func (m *Mount) cutOff(g *Generation) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for call := range m.calls {
		if call.gen == g {
			call.request.Interrupt()
		}
	}
}
