// Package streamcore is nginx's stream core: the stream block and its servers, and a
// session's way through the phases. It opens no sockets and knows no Lua; a transport
// feeds it sessions, and modules give it behaviour.
//
// A session runs from start to end on one goroutine. Only the methods that say so may be
// called from another.
package streamcore

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	conf "gateway/internal/config/nginxconf"
)

// Anywhere is the stream block and its servers.
const Anywhere = conf.Stream | conf.StreamServer

// Core is the settings of ngx_stream_core_module in one block.
type Core struct {
	PrereadSize                          int64
	PrereadTimeout, ProxyProtocolTimeout time.Duration
	NoDelay                              bool
}

// Scope is the stream part of a block.
type Scope struct {
	*config.Scope
	// Server is the server block around it, or nil.
	Server *Server
	Core   Core
	// Content serves the session once the phases have let it through.
	Content Handler

	handlers [phaseCount][]Handler
	loggers  []func(*Session)
}

var scopes = config.NewSettings(func(s *Scope, block *config.Scope) { *s = Scope{Scope: block, Core: s.Core} })

// ScopeOf returns the stream part of a block.
func ScopeOf(s *config.Scope) *Scope { return scopes.Of(s) }

// Handle adds a handler to a phase of this block. Call it from Attach.
func (s *Scope) Handle(phase Phase, h Handler) { s.handlers[phase] = append(s.handlers[phase], h) }

// HandleFirst is Handle for a handler that runs before those added so far.
func (s *Scope) HandleFirst(phase Phase, h Handler) {
	s.handlers[phase] = slices.Insert(s.handlers[phase], 0, h)
}

// OnLog adds to the log phase of this block. Call it from Attach.
func (s *Scope) OnLog(fn func(*Session)) { s.loggers = append(s.loggers, fn) }

// Server is a server block.
type Server struct {
	inbound.Server
	Scope *Scope
	// ALPN is ssl_alpn.
	ALPN []string
}

// The stream forms of what HTTP has too.
type (
	Address = inbound.Address[*Server]
	Socket  = inbound.Socket[*Server]
)

// Service is the stream part of a configuration.
type Service struct {
	// Sockets are the sockets to listen on.
	Sockets []*Socket

	listens inbound.Listens[*Server]
}

var services = config.NewState[Service]()

// ServiceOf returns the stream part of a configuration.
func ServiceOf(c *config.Config) *Service { return services.Of(c) }

// Module is the module of the stream block. It goes before the other stream modules.
func Module() *config.Module {
	core, one := config.Rows[Core](func(s *config.Scope) *Core { return &ScopeOf(s).Core }), conf.Takes(1)
	return &config.Module{
		Name: "stream", Protocol: conf.Stream, Variables: variables(), Attach: attach, Finish: finish,
		Directives: []config.Directive{
			{Name: "stream", In: conf.Main, Block: true, Set: func(l *config.Loader, n *conf.Node) error {
				if l.Config.Mounting == config.Mounted {
					return n.Fails("is not supported: a mounted configuration opens no sockets")
				}
				l.Enter(n, conf.Stream, nil)
				return nil
			}},
			{Name: "server", In: conf.Stream, Block: true, Repeat: true, Set: setServer},
			{Name: "listen", In: conf.StreamServer, Args: conf.AtLeast(1), Repeat: true, Set: setListen},
			{Name: "server_name", In: conf.StreamServer, Args: conf.AtLeast(1), Repeat: true, Set: inbound.SetServerName},
			config.ErrorLog(Anywhere),
			core.Size("preread_buffer_size", Anywhere, "16k", func(c *Core) *int64 { return &c.PrereadSize }),
			core.Duration("preread_timeout", Anywhere, "30s", func(c *Core) *time.Duration { return &c.PrereadTimeout }),
			core.Duration("proxy_protocol_timeout", Anywhere, "30s", func(c *Core) *time.Duration { return &c.ProxyProtocolTimeout }),
			core.Flag("tcp_nodelay", Anywhere, "on", func(c *Core) *bool { return &c.NoDelay }),
			config.NoEffect("variables_hash_max_size", conf.Stream, one),
			config.NoEffect("variables_hash_bucket_size", conf.Stream, one),
			config.NoEffect("server_names_hash_max_size", conf.Stream, one),
			config.NoEffect("server_names_hash_bucket_size", conf.Stream, one),
			config.Refused("pass", conf.StreamServer, "a connection cannot move to another listener; use proxy_pass with proxy_protocol"),
		},
	}
}

func setServer(l *config.Loader, n *conf.Node) error {
	l.Enter(n, conf.StreamServer, func(block *config.Scope) {
		s := ScopeOf(block)
		s.Server = &Server{Scope: s}
		s.Server.Begin(block)
	})
	return nil
}

func setListen(l *config.Loader, n *conf.Node) error {
	specs, err := config.ListenAddresses(n, "")
	if err != nil {
		return err
	}
	var o inbound.ListenOptions
	for _, arg := range n.Args[1:] {
		if arg == "udp" {
			o.Spec.Datagram = true
		} else if err := o.Parse(n, arg); err != nil {
			return err
		}
	}
	for _, arg := range n.Args[1:] {
		name, _, _ := strings.Cut(arg, "=")
		if o.Spec.Datagram && slices.Contains([]string{"backlog", "ssl", "so_keepalive", "proxy_protocol", "fastopen"}, name) {
			return n.Fails(`"` + name + `" parameter is incompatible with "udp"`)
		}
	}
	return ServiceOf(l.Config).listens.Add(ScopeOf(l.Scope).Server, specs, o, n.Pos)
}

func attach(_ *config.Loader, block *config.Scope) error {
	switch s := ScopeOf(block); {
	case s.Server == nil:
	case !s.Server.Listens():
		return errors.New(`no "listen" is defined for server`)
	case s.Content == nil:
		return errors.New("no handler for server")
	}
	return nil
}

func finish(l *config.Loader) (err error) {
	service := ServiceOf(l.Config)
	for _, a := range service.listens.Addresses() {
		for _, server := range a.Servers() {
			if server != a.Default && !server.Named() { // nothing could ever choose it
				return &conf.Error{Pos: server.Block.Pos, Message: `duplicate "` + a.Spec.String() + `" address and port pair`}
			}
		}
	}
	service.Sockets, err = service.listens.Sockets(l.Config)
	return err
}

func variables() config.Variables[*Session] {
	number := func(name string, get func(*Session) int64) config.Variable[*Session] {
		return config.Variable[*Session]{Name: name, Append: func(dst []byte, s *Session) ([]byte, bool) {
			return strconv.AppendInt(dst, get(s), 10), true
		}}
	}
	return append(inbound.Variables[*Session](), config.Variables[*Session]{
		number("bytes_sent", func(s *Session) int64 { return s.Sent.Load() }),
		number("bytes_received", func(s *Session) int64 { return s.Received.Load() }),
		{Name: "status", Append: func(dst []byte, s *Session) ([]byte, bool) { return fmt.Appendf(dst, "%03d", s.Status), true }},
		{Name: "session_time", Append: func(dst []byte, s *Session) ([]byte, bool) {
			return config.AppendSeconds(dst, time.Since(s.Conn.Start)), true
		}},
		{Name: "server_name", Get: func(s *Session) (string, bool) { return s.Scope.Server.Name, true }},
		{Name: "protocol", Get: func(s *Session) (string, bool) {
			if s.Datagrams != nil {
				return "UDP", true
			}
			return "TCP", true
		}},
	}...)
}
