package dev

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"syscall"

	"gateway/internal/cli/debugger"
	"gateway/internal/config"
	"gateway/internal/modules/lua"
)

// DefaultDebugPort is where --debug listens.
const DefaultDebugPort = 8071

// openDebugger listens on loopback whatever --bind says, since a client can run any code.
func (s *Session) openDebugger() error {
	if s.opts.DebugPort == 0 {
		return nil
	}
	addr := netip.AddrPortFrom(loopback, s.opts.DebugPort)
	listener, err := net.Listen("tcp4", addr.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return inUse(addr, fmt.Sprintf("--debug=%d", freePortAfter(addr)))
	} else if err != nil {
		return fmt.Errorf("starting the debugger: %w", err)
	}
	s.debugger = new(debugger.Server)
	go acceptEach(listener, s.debugger.Serve)
	stop := func() {
		_ = listener.Close()
		s.debugger.Detach()
	}
	s.onClose(stop)
	// A shutdown waits for the workers, and so for a stopped call.
	leaving := make(chan os.Signal, 1)
	signal.Notify(leaving, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	go func() {
		<-leaving
		stop()
	}()
	return nil
}

func (s *Session) attachDebugger(cfg *config.Config) {
	if s.debugger == nil {
		return
	}
	for _, runtime := range lua.Runtimes(cfg) {
		runtime.Trace(s.debugger.Trace)
	}
}
