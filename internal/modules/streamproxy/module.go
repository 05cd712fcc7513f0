// Package streamproxy is ngx_stream_proxy_module and ngx_stream_upstream_module: it connects
// a session to a peer, and relays bytes or datagrams. Groups and tries belong to package
// peers. It does not look at what it relays.
package streamproxy

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/modules/upstreamssl"
	"gateway/internal/stream/streamcore"
	"gateway/internal/upstream/balance"
	"gateway/internal/upstream/peers"
)

// Groups are the upstreams of the stream block.
var Groups = peers.NewFamily(conf.Stream, conf.StreamUpstream, 0, func(*config.Config) int { return 1 })

type settings struct {
	peers.Settings
	ssl upstreamssl.Options

	pass *config.Template
	// fixed is the destination, unless pass has variables.
	fixed   *peers.Destination
	passPos conf.Pos

	secure, nextUpstream, halfClose bool
	bufferSize                      int64
	uploadRate, downloadRate        *config.Template
	requests, responses             int
	checkTimeout                    time.Duration

	// proxyProtocol is the version of the header to send, or 0. clientTLS is for version 2.
	proxyProtocol int
	clientTLS     clientTLS
	alpn          []*config.Template

	// bulkBuffers are for a direction whose last read filled its buffer. Both pools hold *[]byte.
	buffers, bulkBuffers *sync.Pool
}

// unlimited is proxy_responses' default.
const unlimited = math.MaxInt32

var key = config.NewSettings[settings](nil)

// Module returns the module.
func Module() *config.Module {
	const in = streamcore.Anywhere
	size := func(name, def string) config.Directive {
		return key.Size(name, in, def, func(c *settings) *int64 { return &c.bufferSize })
	}
	return &config.Module{
		Name: "stream_proxy", Protocol: conf.Stream, Variables: variables(), Attach: attach, Finish: Groups.Finish,
		Directives: slices.Concat(
			Groups.Directives(),
			peers.Directives("proxy", in, func(s *config.Scope) *peers.Settings { return &key.Of(s).Settings }),
			upstreamssl.Directives("proxy", in, func(s *config.Scope) *upstreamssl.Options { return &key.Of(s).ssl }),
			[]config.Directive{
				{Name: "proxy_pass", In: conf.StreamServer, Args: conf.Takes(1), Set: setPass},
				key.Duration("proxy_timeout", in, "10m", func(c *settings) *time.Duration { return &c.Timeouts.Read }),
				size("proxy_buffer_size", "16k"), size("proxy_downstream_buffer", ""), size("proxy_upstream_buffer", ""),
				key.Template("proxy_upload_rate", in, "", func(c *settings) **config.Template { return &c.uploadRate }),
				key.Template("proxy_download_rate", in, "", func(c *settings) **config.Template { return &c.downloadRate }),
				key.Number("proxy_requests", in, "0", func(c *settings) *int { return &c.requests }),
				key.Number("proxy_responses", in, strconv.Itoa(unlimited), func(c *settings) *int { return &c.responses }),
				key.Flag("proxy_next_upstream", in, "on", func(c *settings) *bool { return &c.nextUpstream }),
				key.Choice("proxy_protocol", in, "off", func(c *settings) *int { return &c.proxyProtocol }, "off", "on", "v2"),
				{Name: "proxy_ssl_alpn", In: in, Args: conf.AtLeast(1), Set: setALPN},
				key.Flag("proxy_half_close", in, "off", func(c *settings) *bool { return &c.halfClose }),
				key.Flag("proxy_ssl", in, "off", func(c *settings) *bool { return &c.secure }),
				{
					Name: "health_check", In: conf.StreamServer, Args: conf.AtLeast(0), Repeat: true, Set: setHealthCheck,
					Support: conf.Extension, Note: "As in NGINX Plus, without match= and udp.",
				},
				config.Noted(key.Duration("health_check_timeout", in, "5s", func(c *settings) *time.Duration { return &c.checkTimeout }),
					conf.Extension, "As in NGINX Plus."),
			},
		),
	}
}

func setPass(l *config.Loader, n *conf.Node) (err error) {
	c := key.Of(l.Scope)
	streamcore.ScopeOf(l.Scope).Content, c.passPos = c.serve, n.Pos
	c.pass, err = l.Template(n.Args[0])
	if err != nil {
		return err
	}
	if text, constant := c.pass.Constant(); constant {
		c.fixed = new(peers.Destination)
		*c.fixed, err = parseDestination(text)
	}
	return err
}

func parseDestination(text string) (peers.Destination, error) {
	target, problem := peers.ParseAddress(text, 0)
	if problem != "" {
		return peers.Destination{}, fmt.Errorf(`%s in upstream "%s"`, problem, peers.OneLine(text))
	}
	if target.Addr.Path != "" {
		return peers.Destination{Host: text, Dial: target}, nil
	}
	return peers.Destination{Host: peers.WithoutPort(text), HasPort: target.Port != 0, Dial: target}, nil
}

// find looks for a group of the destination's name. Without one it needs a port.
func find(cfg *config.Config, d *peers.Destination) error {
	Groups.Find(cfg, d)
	if d.Group == nil && !d.HasPort && d.Dial.Addr.Path == "" {
		return fmt.Errorf(`no port in upstream "%s"`, d.Host)
	}
	return nil
}

func attach(l *config.Loader, s *config.Scope) error {
	c := key.Of(s)
	if c.pass == nil {
		return nil
	}
	if c.bufferSize == 0 {
		return errors.New(`"proxy_buffer_size" must not be zero`)
	}
	size := min(c.bufferSize, maxBuffer)
	c.buffers, c.bulkBuffers = newBuffers(size), newBuffers(min(bulkFactor*size, maxBuffer))
	if c.proxyProtocol == 2 {
		if err := c.clientTLS.compile(l); err != nil {
			return err
		}
	}
	if c.secure {
		if err := c.ssl.Compile(l, "proxy"); err != nil {
			return err
		}
		c.TLS = &c.ssl
	}
	if c.fixed == nil {
		return nil
	}
	err := find(l.Config, c.fixed)
	if err == nil {
		err = Groups.Bind(l, c.fixed)
	}
	if err != nil {
		return &conf.Error{Pos: c.passPos, Message: err.Error()}
	}
	if !c.fixed.Group.Scripted() {
		Groups.PlaceChecks(l, c.fixed.Group)
	}
	return nil
}

// maxBuffer bounds proxy_buffer_size. A larger read gains nothing.
const maxBuffer = 1 << 20

// bulkFactor is how many times proxy_buffer_size a busy direction reads at once, for fewer system calls.
const bulkFactor = 4

func newBuffers(size int64) *sync.Pool {
	return &sync.Pool{New: func() any { return new(make([]byte, size)) }}
}

// SetChooser makes a script the balancing method of the upstream block that n stands in. It
// runs before each try, and returns Next to go on, or how the session ends.
func SetChooser(l *config.Loader, n *conf.Node, choose func(*streamcore.Session, *balance.Choice) streamcore.Status) {
	peers.SetScript(l, n, func(s config.Session, choice *balance.Choice) error {
		if status := choose(s.(*streamcore.Session), choice); status != streamcore.Next {
			return ending(status)
		}
		return nil
	})
}

// ending is the status with which a script ended the session.
type ending streamcore.Status

func (e ending) Error() string { return "ended with " + strconv.Itoa(int(e)) }

func variables() config.Variables[*streamcore.Session] {
	of := func(s *streamcore.Session) *peers.Tries {
		if p, ok := s.Upstream.(*proxy); ok {
			return &p.Tries
		}
		return nil
	}
	return append(peers.Variables(of),
		peers.Variable("upstream_first_byte_time", of, func(dst []byte, t *peers.Try) []byte { return peers.AppendTime(dst, t.Header) }),
		peers.Variable("upstream_session_time", of, func(dst []byte, t *peers.Try) []byte { return peers.AppendTime(dst, t.Response) }),
	)
}
