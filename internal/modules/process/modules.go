package process

import (
	"path/filepath"
	"slices"
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/sys/errlog"
)

var (
	builtIn = []string{
		"ndk_http", "ngx_http_lua", "ngx_http_echo", "ngx_http_set_misc", "ngx_http_headers_more_filter",
		"ngx_stream", "ngx_stream_lua", "ngx_otel",
		"ngx_http_brotli_filter", "ngx_http_brotli_static", "ngx_http_zstd_filter", "ngx_http_zstd_static",
	}
	// idle modules do nothing until one of their directives is used, and those are
	// refused. Distributions load them whether or not a configuration needs them.
	idle = strings.Fields(`ngx_stream_geoip ngx_stream_geoip2 ngx_stream_js ngx_mail ngx_rtmp
		ngx_nchan ngx_http_geoip ngx_http_geoip2 ngx_http_image_filter ngx_http_xslt_filter ngx_http_perl
		ngx_http_js ngx_http_auth_pam ngx_http_dav_ext ngx_http_cache_purge ngx_http_fancyindex ngx_http_subs_filter
		ngx_http_uploadprogress ngx_http_upstream_fair
		ngx_http_memc ngx_http_srcache_filter`)
)

func loadModule(l *config.Loader, n *conf.Node) error {
	switch name := strings.TrimSuffix(filepath.Base(n.Args[0]), "_module.so"); {
	case slices.Contains(builtIn, name):
	case slices.Contains(idle, name):
		l.Logf(errlog.Notice, n.Pos, `module "%s" is not built in, so its directives are refused`, n.Args[0])
	default:
		return n.Errorf(`module "%s" is not supported: it is not built in, and C modules cannot be loaded`, n.Args[0])
	}
	return nil
}
