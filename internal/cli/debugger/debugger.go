// Package debugger is `gateway dev --debug`: a server of the Debug Adapter Protocol
// over luart's line events. It knows a configuration only as a file with Lua blocks in it.
//
// A stopped call keeps its worker, and does the client's work on its own goroutine.
// The client sees one thread, so a call that stops in another worker waits its turn.
package debugger

import (
	"net"
	"path/filepath"
	"sync/atomic"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
)

// Server takes one client at a time. The zero value is ready.
type Server struct{ client atomic.Pointer[client] }

// resolve gives the one name by which breakpoints know a file.
func resolve(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return filepath.Clean(path)
}

// Serve answers a client until it leaves. It must be a local one, since it can run any code.
func (s *Server) Serve(conn net.Conn) { newClient(s, conn).serve() }

// Detach ends the client's session, and lets stopped calls go on.
func (s *Server) Detach() {
	if c := s.client.Load(); c != nil {
		c.event("terminated", nil)
		_ = c.conn.Close()
	}
}

// Trace is a luart.Tracer.
func (s *Server) Trace(path string, _ func() []int) luart.LineHook {
	path = resolve(path)
	return func(L *lua.LState, line int) {
		if c := s.client.Load(); c != nil {
			c.reached(L, path, line)
		}
	}
}
