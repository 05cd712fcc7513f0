// Package luasocket holds the lua_socket_* and lua_ssl_* directives, which fill
// in ngxapi.SocketSettings. It opens no sockets.
package luasocket

import (
	"time"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/cosocket"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/client"
	"gateway/internal/ngx/redis"
	"gateway/internal/stream/streamcore"
)

type settings = cosocket.Settings

// Module returns the module.
func Module() *config.Module {
	const in = nginxconf.AnyHTTP | nginxconf.LocationIf | streamcore.Anywhere
	rows := ngxapi.SocketSettings
	return &config.Module{
		Name: "lua_socket", Protocol: nginxconf.HTTP,
		Attach: attachIdentity,
		Finish: func(l *config.Loader) error {
			l.Config.AddHooks(config.Hooks{Close: ngxredis.Clients.Of(l.Config).Close})
			l.Config.AddHooks(config.Hooks{Close: ngxclient.Clients.Of(l.Config).Close})
			return nil
		},
		Directives: append([]config.Directive{
			rows.Duration("lua_socket_connect_timeout", in, "60s", func(s *settings) *time.Duration { return &s.Connect }),
			rows.Duration("lua_socket_send_timeout", in, "60s", func(s *settings) *time.Duration { return &s.Send }),
			rows.Duration("lua_socket_read_timeout", in, "60s", func(s *settings) *time.Duration { return &s.Read }),
			rows.Duration("lua_socket_keepalive_timeout", in, "60s", func(s *settings) *time.Duration { return &s.KeepaliveTimeout }),
			rows.Size("lua_socket_buffer_size", in, "4k", func(s *settings) *int64 { return &s.BufferSize }),
			rows.Number("lua_socket_pool_size", in, "30", func(s *settings) *int { return &s.PoolSize }),
			rows.Flag("lua_socket_log_errors", in|nginxconf.ServerIf, "on", func(s *settings) *bool { return &s.LogErrors }),
			config.Unhonoured("lua_socket_send_lowat", in, nginxconf.Takes(1), "nginx ignores it too, except on FreeBSD"),
		}, tlsDirectives()...),
	}
}

// StreamModule applies the directives of Module to streams.
func StreamModule() *config.Module {
	return &config.Module{Name: "stream_lua_socket", Protocol: nginxconf.Stream, Attach: attachIdentity}
}
