package lua

import (
	"slices"
	"strconv"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/modules/streamproxy"
	"gateway/internal/modules/streamscript"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/luahttp"
	"gateway/internal/ngx/redis"
	"gateway/internal/ngx/ssl"
	"gateway/internal/ngx/stream"
	"gateway/internal/stream/streamcore"
	"gateway/internal/upstream/balance"
)

// streamSettings are a stream block's handlers.
type streamSettings struct {
	preread, content, log *handler
	// prereadFirst moves the handler before ssl_preread.
	prereadFirst bool
}

var streamKey = config.NewSettings[streamSettings](nil)

// Why no script runs in the handshake with a peer.
const (
	useCertificateVariables = "no script runs in a peer's handshake; give proxy_ssl_certificate a variable"
	useVerify               = "no script runs in a peer's handshake; use proxy_ssl_verify"
)

// StreamModule returns what streams have beside the directives of Module.
func StreamModule() *config.Module {
	const in = streamcore.Anywhere
	return &config.Module{
		Name: "stream_lua", Protocol: nginxconf.Stream, Attach: attachStream,
		Directives: slices.Concat(
			handlerRows("preread_by_lua", in, func(s *config.Scope) **handler { return &streamKey.Of(s).preread }),
			handlerRows("content_by_lua", nginxconf.StreamServer, func(s *config.Scope) **handler {
				streamcore.ScopeOf(s).Content = serveStream
				return &streamKey.Of(s).content
			}),
			handlerRows("log_by_lua", in, func(s *config.Scope) **handler { return &streamKey.Of(s).log }),
			balancerRows(nginxconf.StreamUpstream, func(l *config.Loader, n *nginxconf.Node, h *handler) {
				streamproxy.SetChooser(l, n, func(s *streamcore.Session, choice *balance.Choice) streamcore.Status {
					return streamEnv(s).Balance(h.chunkFor(s), choice)
				})
			}),
			[]config.Directive{
				config.Refused("proxy_ssl_certificate_by_lua_block", nginxconf.StreamServer, useCertificateVariables),
				config.Refused("proxy_ssl_certificate_by_lua_file", nginxconf.StreamServer, useCertificateVariables),
				config.Refused("proxy_ssl_verify_by_lua_block", nginxconf.StreamServer, useVerify),
				config.Refused("proxy_ssl_verify_by_lua_file", nginxconf.StreamServer, useVerify),
				config.Refused("lua_upstream_skip_openssl_default_verify", nginxconf.StreamServer, useVerify),
				config.Unhonoured("lua_ssl_key_log", in, nginxconf.Takes(1), "the keys of TLS sessions are never written"),
				streamKey.Flag("preread_by_lua_no_postpone", nginxconf.Stream, "off", func(s *streamSettings) *bool { return &s.prereadFirst }),
				ngxstream.CheckClientAbort.Flag("lua_check_client_abort", in, "off", func(on *bool) *bool { return on }),
				{Name: "lua_add_variable", In: in, Args: nginxconf.Takes(1), Repeat: true, Set: func(l *config.Loader, n *nginxconf.Node) error {
					_, err := streamscript.Define(l, n.Args[0], nil)
					return err
				}},
			},
		),
		Variables: config.Variables[*streamcore.Session]{{Name: "pid", Get: func(s *streamcore.Session) (string, bool) {
			return strconv.Itoa(machineOf(s.Block()).pid(s.Conn)), true
		}}},
		Finish: func(l *config.Loader) error { return finish(l, nginxconf.Stream, StreamRows) },
	}
}

// StreamRows returns the Lua API of the stream block.
func StreamRows() []ngxapi.Row {
	return slices.Concat(ngxapi.Rows(), ngxredis.Rows(), ngxstream.Rows(luahttp.SSLClientHello.Bit|luahttp.SSLCert.Bit), ngxssl.Rows())
}

func attachStream(_ *config.Loader, block *config.Scope) error {
	attachCapture(block)
	attachSSL(block)
	c, scope := streamKey.Of(block), streamcore.ScopeOf(block)
	if h := c.preread; h != nil {
		add := scope.Handle
		if c.prereadFirst {
			add = scope.HandleFirst
		}
		add(streamcore.Preread, func(s *streamcore.Session) streamcore.Status {
			return streamEnv(s).Handle(ngxstream.Preread, h.chunkFor(s))
		})
	}
	if h := c.log; h != nil {
		scope.OnLog(func(s *streamcore.Session) { streamEnv(s).Run(ngxstream.Log, h.chunkFor(s)) })
	}
	return nil
}

func serveStream(s *streamcore.Session) streamcore.Status {
	return streamEnv(s).Handle(ngxstream.Content, streamKey.Of(s.Block()).content.chunkFor(s))
}

// streamEnv returns the surroundings of a session's handlers, with the worker that runs them.
func streamEnv(s *streamcore.Session) *ngxstream.Env {
	env, m := ngxstream.SessionEnv(s), machineOf(s.Block())
	switch {
	case env.Worker != nil:
	case vmKey.Of(s.Block()).codeCache:
		env.Worker = m.workerOf(s.Conn)
	default:
		env.Worker = m.newTransient(s.Conn)
		s.OnEnd(func() { go m.transient.retire(env.Worker) })
	}
	return env
}
