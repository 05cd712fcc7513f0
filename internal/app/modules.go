package app

import (
	"gateway/internal/config"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/transport"
	"gateway/internal/modules/access"
	"gateway/internal/modules/accesslog"
	"gateway/internal/modules/addition"
	"gateway/internal/modules/authbasic"
	"gateway/internal/modules/authrequest"
	"gateway/internal/modules/autoindex"
	"gateway/internal/modules/cgi"
	"gateway/internal/modules/charset"
	"gateway/internal/modules/codings"
	"gateway/internal/modules/conditional"
	"gateway/internal/modules/dav"
	"gateway/internal/modules/echo"
	"gateway/internal/modules/emptygif"
	"gateway/internal/modules/geo"
	"gateway/internal/modules/gopass"
	"gateway/internal/modules/grpc"
	"gateway/internal/modules/gunzip"
	"gateway/internal/modules/gzip"
	"gateway/internal/modules/gzipstatic"
	"gateway/internal/modules/headers"
	"gateway/internal/modules/headersmore"
	"gateway/internal/modules/index"
	"gateway/internal/modules/limit"
	"gateway/internal/modules/lua"
	"gateway/internal/modules/luasocket"
	"gateway/internal/modules/memcached"
	"gateway/internal/modules/mirror"
	"gateway/internal/modules/otel"
	"gateway/internal/modules/process"
	"gateway/internal/modules/proxy"
	"gateway/internal/modules/randomindex"
	"gateway/internal/modules/realip"
	"gateway/internal/modules/referer"
	"gateway/internal/modules/resolve"
	"gateway/internal/modules/rewrite"
	"gateway/internal/modules/securelink"
	"gateway/internal/modules/setmisc"
	"gateway/internal/modules/slice"
	"gateway/internal/modules/splitclients"
	"gateway/internal/modules/ssi"
	"gateway/internal/modules/ssl"
	"gateway/internal/modules/sslpreread"
	"gateway/internal/modules/static"
	"gateway/internal/modules/sticky"
	"gateway/internal/modules/streamproxy"
	"gateway/internal/modules/streamscript"
	"gateway/internal/modules/stubstatus"
	"gateway/internal/modules/subfilter"
	"gateway/internal/modules/tryfiles"
	"gateway/internal/modules/unsupported"
	"gateway/internal/modules/upstream"
	"gateway/internal/modules/userid"
	"gateway/internal/modules/varmap"
	"gateway/internal/stream/streamcore"
)

// Modules lists every module. Within a phase, handlers run in this order.
func Modules() []*config.Module { return modulesWith(gopass.Extension{}) }

func modulesWith(extension gopass.Extension) []*config.Module {
	return []*config.Module{
		httpcore.CoreModule(),
		process.Module(),
		transport.EngineModule(),

		// Names and TLS.
		resolve.Module(),
		ssl.Module(),

		// The client's address, and variables.
		realip.Module(),
		varmap.Module(),
		geo.Module(),
		splitclients.Module(),
		referer.Module(),
		securelink.Module(),

		// Rewriting.
		rewrite.Module(),
		setmisc.Module(),

		// Limits and access.
		limit.Requests(),
		limit.Connections(),
		access.Module(),
		authbasic.Module(),
		authrequest.Module(),

		// Request headers.
		headersmore.Module(),

		// What a Go program adds: before Lua, which takes its modules, and before files.
		gopass.Module(extension),

		// Lua.
		luasocket.Module(),
		lua.Module(),

		// Files.
		tryfiles.Module(),
		mirror.Module(),
		randomindex.Module(),
		index.Module(),
		autoindex.Module(),
		dav.Module(),
		codings.Zstd(),
		codings.Brotli(),
		gzipstatic.Module(),
		static.Module(),

		// Upstreams.
		upstream.Module(),
		sticky.Module(),
		proxy.Module(),
		grpc.Module(),
		cgi.FastCGI(),
		cgi.UWSGI(),
		cgi.SCGI(),
		memcached.Module(),

		// Other content.
		echo.Module(),
		stubstatus.Module(),
		emptygif.Module(),

		// Filters.
		headers.Module(),
		gzip.Module(),
		gunzip.Module(),
		ssi.Module(),
		addition.Module(),
		userid.Module(),
		slice.Module(),
		conditional.Module(),
		subfilter.Module(),
		charset.Module(),

		// Logs.
		accesslog.Module(),

		// Tracing.
		otel.Module(),

		// Streams.
		streamcore.Module(),
		realip.StreamModule(),
		streamscript.Module(),
		limit.Streams(),
		access.StreamModule(),
		ssl.StreamModule(),
		sslpreread.Module(),
		luasocket.StreamModule(),
		lua.StreamModule(),
		streamproxy.Module(),
		accesslog.StreamModule(),

		// What is left is refused.
		unsupported.Module(),
		unsupported.Newer(),
	}
}
