package luart

// Phase is where Lua runs. Phases are bits, so that a set of them is a mask.
type Phase uint32

// The phases.
const (
	Set Phase = 1 << iota
	Rewrite
	Access
	Content
	Log
	HeaderFilter
	BodyFilter
	Timer
	InitWorker
	Balancer
	SSLCert
	SSLSessionStore
	SSLSessionFetch
	ExitWorker
	SSLClientHello
	ServerRewrite
	PreContent
	Init
	// Thread is a function run by ngx.run_worker_thread.
	Thread

	// AnyPhase is every phase.
	AnyPhase = Thread<<1 - 1
	// Yieldable are the phases in which Lua may wait.
	Yieldable = Rewrite | ServerRewrite | Access | PreContent | Content | Timer | SSLClientHello | SSLCert | SSLSessionFetch
)

var phaseNames = map[Phase]struct{ name, context string }{
	Set:             {"set", "set_by_lua*"},
	Rewrite:         {"rewrite", "rewrite_by_lua*"},
	Access:          {"access", "access_by_lua*"},
	Content:         {"content", "content_by_lua*"},
	Log:             {"log", "log_by_lua*"},
	HeaderFilter:    {"header_filter", "header_filter_by_lua*"},
	BodyFilter:      {"body_filter", "body_filter_by_lua*"},
	Timer:           {"timer", "ngx.timer"},
	InitWorker:      {"init_worker", "init_worker_by_lua*"},
	Balancer:        {"balancer", "balancer_by_lua*"},
	SSLCert:         {"ssl_cert", "ssl_certificate_by_lua*"},
	SSLSessionStore: {"ssl_session_store", "ssl_session_store_by_lua*"},
	SSLSessionFetch: {"ssl_session_fetch", "ssl_session_fetch_by_lua*"},
	ExitWorker:      {"exit_worker", "exit_worker_by_lua*"},
	SSLClientHello:  {"ssl_client_hello", "ssl_client_hello_by_lua*"},
	ServerRewrite:   {"server_rewrite", "server_rewrite_by_lua*"},
	PreContent:      {"precontent", "precontent_by_lua*"},
	Init:            {"init", "init_by_lua*"},
	Thread:          {"thread", "ngx.run_worker_thread"},
}

// String is the name that ngx.get_phase gives, such as "header_filter".
func (p Phase) String() string { return phaseNames[p].name }

// Context is the name in nginx's errors, such as "header_filter_by_lua*".
func (p Phase) Context() string { return phaseNames[p].context }
