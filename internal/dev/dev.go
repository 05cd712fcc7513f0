// Package dev is `gateway dev`: a gateway with its surroundings, which are Redis,
// DNS and a demo backend, in one process on loopback. It adjusts a configuration
// from outside, through app.Options; no module knows that it exists.
package dev

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"gateway/internal/app"
	"gateway/internal/errlog"
	"gateway/internal/hostio"
	"gateway/internal/resolver"
)

// Options says what to run.
type Options struct {
	// Prefix and ConfFile are as in app.Options. With no ConfFile, the embedded
	// example runs in a temporary folder.
	Prefix, ConfFile string
	// Terminal takes every log.
	Terminal *os.File
}

// Session is a gateway that has not started yet, in running surroundings.
type Session struct {
	Gateway *app.App

	terminal io.Writer
	closers  []func()
}

// FindConfig returns the configuration in folder, or "" if it has none.
func FindConfig(folder string) string {
	for _, name := range []string{"conf/nginx.conf", "nginx.conf"} {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			return name
		}
	}
	return ""
}

// New starts the surroundings.
func New(opts Options) (_ *Session, err error) {
	s := &Session{terminal: opts.Terminal}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if opts.ConfFile == "" {
		folder, err := os.MkdirTemp("", "gateway-example-")
		if err != nil {
			return nil, err
		}
		s.onClose(func() { _ = os.RemoveAll(folder) })
		if err := writeExample(folder); err != nil {
			return nil, err
		}
		opts.Prefix, opts.ConfFile = folder+"/", folder+"/conf/nginx.conf"
	}
	redis, err := startRedis()
	if err != nil {
		return nil, fmt.Errorf("starting Redis: %w", err)
	}
	s.onClose(redis.close)
	names, err := startDNS(map[string]netip.Addr{RedisName: redisIP})
	if err != nil {
		return nil, fmt.Errorf("starting DNS: %w", err)
	}
	s.onClose(names.close)
	demo, err := startBackend()
	if err != nil {
		return nil, fmt.Errorf("starting the demo backend: %w", err)
	}
	s.onClose(demo.close)
	redis.server.HSet(exampleRoutes, exampleService, demo.addr)
	s.printf("Redis is %s to scripts, and %s to you", RedisName, redis.addr)

	s.Gateway = app.New(app.Options{
		Prefix: opts.Prefix, ConfFile: opts.ConfFile, Embedded: true, Console: opts.Terminal,
		Host:  localHost{terminal: opts.Terminal},
		Names: &resolver.Env{Servers: []netip.AddrPort{names.addr}, Redirect: redis.redirect, Fallback: true},
		Sink:  func(string) (errlog.Sink, error) { return terminalSink{opts.Terminal}, nil },
	})
	return s, nil
}

// Announce prints the URLs of the started gateway.
func (s *Session) Announce() {
	for _, socket := range s.Gateway.Config().Sockets {
		scheme := "http"
		if socket.TLS {
			scheme = "https"
		}
		s.printf("serving %s://%s/", scheme, onLoopback(socket.Spec))
	}
}

// Close stops the surroundings.
func (s *Session) Close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

func (s *Session) onClose(closer func()) { s.closers = append(s.closers, closer) }

func (s *Session) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(s.terminal, "dev: "+format+"\n", args...)
}

type terminalSink struct{ io.Writer }

func (t terminalSink) WriteLog(_ errlog.Level, line []byte) { _, _ = t.Write(line) }

// localHost keeps a gateway under development off the network, and its logs off the disk.
type localHost struct {
	hostio.Direct
	terminal *os.File
}

func (h localHost) OpenLog(string) (*os.File, error) { return hostio.Duplicate(h.terminal) }

func (h localHost) Listen(spec hostio.ListenSpec) (*os.File, error) {
	return h.Direct.Listen(onLoopback(spec))
}

func onLoopback(spec hostio.ListenSpec) hostio.ListenSpec {
	switch ip := spec.Addr.Addr(); {
	case spec.Path != "" || ip.IsLoopback():
	case ip.Is4():
		spec.Addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), spec.Addr.Port())
	default:
		spec.Addr = netip.AddrPortFrom(netip.IPv6Loopback(), spec.Addr.Port())
	}
	return spec
}
