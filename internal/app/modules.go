package app

import (
	"gateway/internal/httpcore"
	"gateway/internal/modules/accesslog"
	"gateway/internal/modules/conditional"
	"gateway/internal/modules/echo"
	"gateway/internal/modules/grpc"
	"gateway/internal/modules/gzip"
	"gateway/internal/modules/headers"
	"gateway/internal/modules/index"
	"gateway/internal/modules/lua"
	"gateway/internal/modules/luasocket"
	"gateway/internal/modules/process"
	"gateway/internal/modules/proxy"
	"gateway/internal/modules/resolve"
	"gateway/internal/modules/rewrite"
	"gateway/internal/modules/ssi"
	"gateway/internal/modules/ssl"
	"gateway/internal/modules/static"
	"gateway/internal/modules/upstream"
)

// Modules lists every module but the core. Within a phase, handlers run in this order.
func Modules() []*httpcore.Module {
	return []*httpcore.Module{
		process.Module(),

		// Names and TLS.
		resolve.Module(),
		ssl.Module(),

		// The client's address, and variables.

		// Rewriting.
		rewrite.Module(),

		// Limits and access.

		// Request headers.

		// Lua.
		luasocket.Module(),
		lua.Module(),

		// Files.
		index.Module(),
		static.Module(),

		// Upstreams.
		upstream.Module(),
		proxy.Module(),
		grpc.Module(),

		// Other content.
		echo.Module(),

		// Filters.
		headers.Module(),
		gzip.Module(),
		ssi.Module(),
		conditional.Module(),

		// Logs.
		accesslog.Module(),
	}
}
