package unsupported

import (
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
)

// Newer returns the refusals of what nginx and lua-nginx-module document beyond the reference's build.
func Newer() *config.Module {
	const lua = conf.AnyHTTP | conf.LocationIf // a stream's Lua has its own rows
	m := &config.Module{Name: "other builds and releases"}
	refuse := func(in conf.Context, names, why string) {
		for name := range strings.FieldsSeq(names) {
			m.Directives = append(m.Directives, config.Refused(name, in, why))
		}
	}
	refuse(lua, "proxy_ssl_certificate_by_lua_block proxy_ssl_certificate_by_lua_file", "use proxy_ssl_certificate with variables")
	refuse(lua, "proxy_ssl_verify_by_lua_block proxy_ssl_verify_by_lua_file lua_upstream_skip_openssl_default_verify", "use proxy_ssl_verify")
	refuse(everywhere, "tunnel_*", "CONNECT is not served")
	refuse(everywhere, "xml_external_entities", "there is no XSLT library")
	refuse(everywhere, "degradation degrade google_perftools_profiles", "it depends on C's allocator")
	refuse(everywhere, "devpoll_* eventport_events kqueue_* iocp_threads post_acceptex acceptex_read", "that event method cannot be tuned")
	refuse(everywhere, "api status_zone state queue ntlm match keyval keyval_zone zone_sync zone_sync_* session_log session_log_* "+
		"auth_require auth_oidc oidc_provider num_map internal_redirect f4f f4f_buffer_size mgmt mqtt mqtt_* proxy_session_drop "+
		"ssl_key_log proxy_ssl_key_log grpc_ssl_key_log uwsgi_ssl_key_log "+
		"proxy_cache_purge fastcgi_cache_purge uwsgi_cache_purge scgi_cache_purge", "this directive of NGINX Plus is not built in")
	m.Directives = append(m.Directives, config.Unhonoured("lua_ssl_key_log", lua, conf.Takes(1), "the keys of TLS sessions are never written"))
	return m
}
