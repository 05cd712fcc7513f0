package luahttp

import "gateway/internal/luart"

// HTTP's phases. Their bits are those of ngx.get_raw_phase.
var (
	Set             = &luart.Phase{Name: "set", Context: "set_by_lua*", Bit: 1 << 0}
	Rewrite         = &luart.Phase{Name: "rewrite", Context: "rewrite_by_lua*", Bit: 1 << 1, Yields: true}
	Access          = &luart.Phase{Name: "access", Context: "access_by_lua*", Bit: 1 << 2, Yields: true}
	Content         = &luart.Phase{Name: "content", Context: "content_by_lua*", Bit: 1 << 3, Yields: true}
	Log             = &luart.Phase{Name: "log", Context: "log_by_lua*", Bit: 1 << 4}
	HeaderFilter    = &luart.Phase{Name: "header_filter", Context: "header_filter_by_lua*", Bit: 1 << 5}
	BodyFilter      = &luart.Phase{Name: "body_filter", Context: "body_filter_by_lua*", Bit: 1 << 6}
	Balancer        = &luart.Phase{Name: "balancer", Context: "balancer_by_lua*", Bit: 1 << 9}
	SSLCert         = &luart.Phase{Name: "ssl_cert", Context: "ssl_certificate_by_lua*", Bit: 1 << 10, Yields: true}
	SSLSessionStore = &luart.Phase{Name: "ssl_session_store", Context: "ssl_session_store_by_lua*", Bit: 1 << 11, FailureContext: "session_store_by_lua*"}
	SSLSessionFetch = &luart.Phase{Name: "ssl_session_fetch", Context: "ssl_session_fetch_by_lua*", Bit: 1 << 12, Yields: true}
	SSLClientHello  = &luart.Phase{Name: "ssl_client_hello", Context: "ssl_client_hello_by_lua*", Bit: 1 << 14, Yields: true}
	ServerRewrite   = &luart.Phase{Name: "server_rewrite", Context: "server_rewrite_by_lua*", Bit: 1 << 15, Yields: true}
	PreContent      = &luart.Phase{Name: "precontent", Context: "precontent_by_lua*", Bit: 1 << 16, Yields: true}
)

// Phases lists all that run in the VMs of the http block, in the order of their bits.
var Phases = []*luart.Phase{
	Set, Rewrite, Access, Content, Log, HeaderFilter, BodyFilter, luart.Timer, luart.InitWorker, Balancer, SSLCert,
	SSLSessionStore, SSLSessionFetch, luart.ExitWorker, SSLClientHello, ServerRewrite, PreContent, luart.Init, luart.Thread,
}
