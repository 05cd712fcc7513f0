// Package unsupported names the well-known modules that the gateway does not
// have, so that their directives are refused with a reason and not as unknown.
// It has no behaviour.
package unsupported

import (
	"strings"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
)

const everywhere = conf.StreamUpstream<<1 - 1

// refusals pairs names with a reason. A name that ends in "_*" is a family.
var refusals = [][2]string{
	{"mail", "only HTTP, TCP and UDP are served"},
	{"rtmp rtmp_*", "only HTTP, TCP and UDP are served"},
	{"memc_*", "use a Lua memcached client"},
	{"redis_* redis2_*", "use resty.redis"},
	{"postgres_* drizzle_* rds_*", "use a Lua database client"},
	{"srcache_*", "use proxy_cache"},
	{"subs_filter subs_filter_*", "use body_filter_by_lua"},
	{"xslt_* xml_entities image_filter image_filter_*", "there is no XSLT or image library"},
	{"perl perl_* js_*", "scripts are Lua"},
	{"dav_ext_*", "WebDAV has no PROPFIND and no locks"},
	{"mp4 mp4_* flv hls hls_*", "media files are served whole or by range, and not cut by time"},
	{"geoip_* geoip2 geoip2_*", "GeoIP databases are not read; use geo"},
	{"auth_pam auth_pam_* auth_jwt auth_jwt_* auth_ldap auth_ldap_*", "use auth_request or access_by_lua"},
	{"modsecurity modsecurity_*", "ModSecurity is a C library"},
	{"modern_browser modern_browser_value ancient_browser ancient_browser_value", "use map on $http_user_agent"},
	{"fancyindex fancyindex_*", "use index or autoindex"},
	{"http3 http3_* quic_*", "there is no HTTP/3"},
	{"opentracing opentracing_*", "use the otel_* directives"},
	{"vhost_traffic_status vhost_traffic_status_*", "metrics are on status_listen"},
	{"nchan_* upload_* track_uploads report_uploads", "this third-party module is not built in"},
	{"array_* encrypted_session_* set_form_input set_form_input_multi set_encrypt_session set_decrypt_session xss_*", "do this in Lua"},
	{"set_hashed_upstream set_base32_* set_misc_base32_padding", "do this in Lua"},
}

// Module returns the module.
func Module() *config.Module {
	m := &config.Module{Name: "other modules"}
	for _, refusal := range refusals {
		for name := range strings.FieldsSeq(refusal[0]) {
			m.Directives = append(m.Directives, config.Refused(name, everywhere, refusal[1]))
		}
	}
	return m
}
