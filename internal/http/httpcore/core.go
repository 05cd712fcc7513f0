// Package httpcore is nginx's HTTP core: it has the directives that make
// servers and locations, and takes a request through phases, variables, filters
// and subrequests. It touches no wire format and no Lua; a transport feeds it
// requests, and modules give it behaviour.
//
// A request runs from start to end on one goroutine. Only the methods that say
// so may be called from another.
package httpcore

import (
	"time"

	"gateway/internal/config"
	"gateway/internal/config/inbound"
	conf "gateway/internal/config/nginxconf"
)

// Core is the settings of ngx_http_core_module in one block.
type Core struct {
	DefaultType string
	types       map[string]string
	root        documentRoot
	errorPages  []errorPage

	Internal, RecursiveErrorPages bool
	satisfyAny                    int
	authDelay                     time.Duration

	MaxBodySize, BodyBufferSize int64
	BodyTempPath                string
	// BodyInFile is client_body_in_file_only: BodyFileOff, BodyFileKeep or BodyFileClean.
	BodyInFile int

	HeaderBufferSize, LargeHeaderSize int64
	LargeHeaderCount                  int
	IgnoreInvalidHeaders, Underscores bool
	MergeSlashes                      bool
	// MaxHeaders is 0 for no limit.
	MaxHeaders            int
	earlyRead, earlyHints []*config.Template
	quirks                browserQuirks

	HeaderTimeout, BodyTimeout, SendTimeout time.Duration
	// KeepAliveHeader is the time announced in a Keep-Alive header, or 0.
	KeepAliveTimeout, KeepAliveHeader, KeepAliveTime time.Duration
	KeepAliveRequests                                int
	// KeepAliveMinTimeout is how long after a response neither a shutdown nor a lack of room closes the connection.
	KeepAliveMinTimeout time.Duration
	// Lingering is lingering_close: LingerOff, LingerOn or LingerAlways.
	Lingering                       int
	LingeringTime, LingeringTimeout time.Duration
	ResetTimedOut                   bool

	Chunked                   bool
	PostponeOutput            int64
	limitRate, limitRateAfter *config.Template
	// ServerTokens is 0 for off.
	ServerTokens int

	AbsoluteRedirect, ServerNameInRedirect, PortInRedirect bool
	LogNotFound, LogSubrequest                             bool
	msiePadding                                            bool
	// SubrequestBufferSize is subrequest_output_buffer_size.
	SubrequestBufferSize int64
	postAction           string

	HTTP2        bool
	HTTP2Streams int
	// HTTP2Preread is a request body's first window, and HTTP2Chunk the largest DATA frame of a response.
	HTTP2Preread, HTTP2Chunk int64
}

// The values of Core.BodyInFile.
const (
	BodyFileOff = iota
	BodyFileKeep
	BodyFileClean
)

// The values of Core.Lingering.
const (
	LingerOff = iota
	LingerOn
	LingerAlways
)

// CoreModule is the module of the http block. It goes first in the list.
func CoreModule() *config.Module {
	var directives []config.Directive
	for _, rows := range [][]config.Directive{structureRows(), limitRows(), responseRows(), earlyRows(), browserRows(), inertRows()} {
		directives = append(directives, rows...)
	}
	return &config.Module{
		Name: "core", Protocol: conf.HTTP, Directives: directives, Variables: coreVariables(), Attach: attachCore, Finish: finishListens,
	}
}

func attachCore(_ *config.Loader, block *config.Scope) error {
	s := ScopeOf(block)
	if s.locations != nil {
		s.locations.index()
	}
	if s.Kind == conf.Server {
		if s.Core.earlyRead != nil {
			s.HandleFirst(PostRead, readEarly)
		}
		return s.service.listenByDefault(s.Server)
	}
	return nil
}

const (
	anywhere    = conf.AnyHTTP
	inServer    = conf.HTTP | conf.Server
	anywhereIf  = conf.AnyHTTP | conf.LocationIf
	coreOnly    = conf.Server | conf.Location
	bodyTempDir = "client_body_temp"
)

var core = config.Rows[Core](func(s *config.Scope) *Core { return &ScopeOf(s).Core })

func structureRows() []config.Directive {
	return []config.Directive{
		config.ErrorLog(conf.Main | anywhere),
		{Name: "http", In: conf.Main, Block: true, Set: func(l *config.Loader, n *conf.Node) error {
			l.Enter(n, conf.HTTP, nil)
			return nil
		}},
		{Name: "server", In: conf.HTTP, Block: true, Repeat: true, Set: setServer},
		{
			Name: "listen", In: conf.Server, Args: conf.AtLeast(1), Repeat: true, Set: setListen,
			Note: "Also takes [`transparent`](cubeegress.md#transparent-listeners).",
		},
		{Name: "server_name", In: conf.Server, Args: conf.AtLeast(1), Repeat: true, Set: inbound.SetServerName},
		{Name: "location", In: coreOnly, Args: conf.Between(1, 2), Block: true, Repeat: true, Set: setLocation},
		{Name: "limit_except", In: conf.Location, Args: conf.AtLeast(1), Block: true, Set: setLimitExcept},
		{Name: "internal", In: conf.Location, Set: func(l *config.Loader, _ *conf.Node) error {
			ScopeOf(l.Scope).Core.Internal = true
			return nil
		}},
		{Name: "root", In: anywhereIf, Args: conf.Takes(1), Default: "html", Set: setRoot},
		{Name: "alias", In: conf.Location, Args: conf.Takes(1), Set: setRoot},
		{Name: "error_page", In: anywhereIf, Args: conf.AtLeast(2), Repeat: true, Set: setErrorPage},
		core.Flag("recursive_error_pages", anywhere, "off", func(c *Core) *bool { return &c.RecursiveErrorPages }),
		core.Choice("satisfy", anywhere, "all", func(c *Core) *int { return &c.satisfyAny }, "all", "any"),
		core.Duration("auth_delay", anywhere, "0s", func(c *Core) *time.Duration { return &c.authDelay }),
		core.Flag("http2", inServer, "off", func(c *Core) *bool { return &c.HTTP2 }),
		core.Text("post_action", anywhereIf, "", func(c *Core) *string { return &c.postAction }),
	}
}

func limitRows() []config.Directive {
	return []config.Directive{
		core.Size("client_max_body_size", anywhere, "1m", func(c *Core) *int64 { return &c.MaxBodySize }),
		core.Size("client_body_buffer_size", anywhere, "8k", func(c *Core) *int64 { return &c.BodyBufferSize }),
		{Name: "client_body_temp_path", In: anywhere, Args: conf.Between(1, 4), Set: func(l *config.Loader, n *conf.Node) error {
			ScopeOf(l.Scope).Core.BodyTempPath = l.Config.Path(n.Args[0])
			return l.Config.Host.MakeDir(ScopeOf(l.Scope).Core.BodyTempPath)
		}, Support: conf.Partial, Note: "files are not spread over subfolders"},
		core.Choice("client_body_in_file_only", anywhere, "off", func(c *Core) *int { return &c.BodyInFile }, "off", "on", "clean"),
		core.Size("client_header_buffer_size", inServer, "1k", func(c *Core) *int64 { return &c.HeaderBufferSize }),
		{Name: "large_client_header_buffers", In: inServer, Args: conf.Takes(2), Default: "4 8k", Set: setLargeHeaderBuffers},
		config.Noted(core.Number("max_headers", inServer, "0", func(c *Core) *int { return &c.MaxHeaders }), conf.Full, "0, the default, is no limit"),
		core.Flag("ignore_invalid_headers", inServer, "on", func(c *Core) *bool { return &c.IgnoreInvalidHeaders }),
		core.Flag("underscores_in_headers", inServer, "off", func(c *Core) *bool { return &c.Underscores }),
		core.Flag("merge_slashes", inServer, "on", func(c *Core) *bool { return &c.MergeSlashes }),
		core.Duration("client_header_timeout", inServer, "60s", func(c *Core) *time.Duration { return &c.HeaderTimeout }),
		core.Duration("client_body_timeout", anywhere, "60s", func(c *Core) *time.Duration { return &c.BodyTimeout }),
		core.Duration("send_timeout", anywhere, "60s", func(c *Core) *time.Duration { return &c.SendTimeout }),
		{Name: "keepalive_timeout", In: anywhere, Args: conf.Between(1, 2), Default: "75s", Set: setKeepAliveTimeout},
		core.Duration("keepalive_min_timeout", anywhere, "0", func(c *Core) *time.Duration { return &c.KeepAliveMinTimeout }),
		core.Duration("keepalive_time", anywhere, "1h", func(c *Core) *time.Duration { return &c.KeepAliveTime }),
		core.Number("keepalive_requests", anywhere, "1000", func(c *Core) *int { return &c.KeepAliveRequests }),
		core.Choice("lingering_close", anywhere, "on", func(c *Core) *int { return &c.Lingering }, "off", "on", "always"),
		core.Duration("lingering_time", anywhere, "30s", func(c *Core) *time.Duration { return &c.LingeringTime }),
		core.Duration("lingering_timeout", anywhere, "5s", func(c *Core) *time.Duration { return &c.LingeringTimeout }),
		core.Flag("reset_timedout_connection", anywhere, "off", func(c *Core) *bool { return &c.ResetTimedOut }),
		core.Number("http2_max_concurrent_streams", inServer, "128", func(c *Core) *int { return &c.HTTP2Streams }),
		config.Noted(core.Size("http2_body_preread_size", inServer, "64k", func(c *Core) *int64 { return &c.HTTP2Preread }), conf.Partial, "at least 64k"),
		core.Size("http2_chunk_size", anywhere, "16k", func(c *Core) *int64 { return &c.HTTP2Chunk }),
		core.Template("limit_rate", anywhereIf, "", func(c *Core) **config.Template { return &c.limitRate }),
		core.Template("limit_rate_after", anywhereIf, "", func(c *Core) **config.Template { return &c.limitRateAfter }),
		core.Size("subrequest_output_buffer_size", anywhere, "4k", func(c *Core) *int64 { return &c.SubrequestBufferSize }),
	}
}

func responseRows() []config.Directive {
	return []config.Directive{
		{Name: "types", In: anywhere, Block: true, Repeat: true, Set: setTypes},
		core.Text("default_type", anywhere, "text/plain", func(c *Core) *string { return &c.DefaultType }),
		core.Choice("server_tokens", anywhere, "on", func(c *Core) *int { return &c.ServerTokens }, "off", "on", "build"),
		core.Flag("chunked_transfer_encoding", anywhere, "on", func(c *Core) *bool { return &c.Chunked }),
		core.Size("postpone_output", anywhere, "1460", func(c *Core) *int64 { return &c.PostponeOutput }),
		core.Flag("absolute_redirect", anywhere, "on", func(c *Core) *bool { return &c.AbsoluteRedirect }),
		core.Flag("server_name_in_redirect", anywhere, "off", func(c *Core) *bool { return &c.ServerNameInRedirect }),
		core.Flag("port_in_redirect", anywhere, "on", func(c *Core) *bool { return &c.PortInRedirect }),
		core.Flag("log_not_found", anywhere, "on", func(c *Core) *bool { return &c.LogNotFound }),
		core.Flag("log_subrequest", anywhere, "off", func(c *Core) *bool { return &c.LogSubrequest }),
		core.Flag("msie_padding", anywhere, "on", func(c *Core) *bool { return &c.msiePadding }),
	}
}

func inertRows() []config.Directive {
	one := conf.Takes(1)
	rows := []config.Directive{
		config.NoEffect("output_buffers", anywhere, conf.Takes(2)),
		config.Unhonoured("http2_push", anywhere, one, "nothing is pushed, as in nginx since 1.25.1"),
		config.Unhonoured("http2_push_preload", anywhere, one, "nothing is pushed, as in nginx since 1.25.1"),
	}
	for _, name := range []string{"sendfile", "tcp_nopush", "tcp_nodelay", "client_body_in_single_buffer"} {
		rows = append(rows, config.Directive{
			Name: name, In: anywhereIf, Args: one, Support: conf.NoEffect,
			Set: func(_ *config.Loader, n *conf.Node) error {
				_, err := n.Flag(0)
				return err
			},
		})
	}
	for _, name := range []string{
		"sendfile_max_chunk", "send_lowat", "aio", "aio_write", "read_ahead", "directio", "directio_alignment",
		"types_hash_max_size", "types_hash_bucket_size",
	} {
		rows = append(rows, config.NoEffect(name, anywhere, one))
	}
	for _, name := range []string{
		"variables_hash_max_size", "variables_hash_bucket_size", "server_names_hash_max_size",
		"server_names_hash_bucket_size", "connection_pool_size", "request_pool_size", "http2_recv_buffer_size",
		"http2_pool_size", "http2_streams_index_size", "http2_max_concurrent_pushes",
		// These are obsolete in nginx too, which ignores them.
		"http2_max_requests", "http2_max_field_size", "http2_max_header_size", "http2_recv_timeout", "http2_idle_timeout",
	} {
		rows = append(rows, config.NoEffect(name, inServer, one))
	}
	return rows
}

func setLargeHeaderBuffers(l *config.Loader, n *conf.Node) (err error) {
	c := &ScopeOf(l.Scope).Core
	c.LargeHeaderCount, err = n.Number(0)
	if err != nil || c.LargeHeaderCount == 0 {
		return n.Fails("invalid value")
	}
	c.LargeHeaderSize, err = n.Size(1)
	if err != nil || c.LargeHeaderSize == 0 {
		return n.Fails("invalid value")
	}
	return nil
}

func setKeepAliveTimeout(l *config.Loader, n *conf.Node) (err error) {
	c := &ScopeOf(l.Scope).Core
	c.KeepAliveTimeout, err = n.Duration(0)
	if err == nil && len(n.Args) > 1 {
		c.KeepAliveHeader, err = n.Duration(1)
	}
	return err
}
