package spec

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"slices"

	"github.com/valyala/fasthttp"
	glua "github.com/yuin/gopher-lua"

	"gateway/internal/cli/dev"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// The limits on a request to a stub.
const maxStubHead, maxStubBody = 128 << 10, 256 << 20

// stub is a backend whose replies come from a function of the spec.
type stub struct {
	addr netip.AddrPort
	// inTest is set if it goes with the test that made it, and not with the file.
	inTest  bool
	handler glua.LValue
	root    luart.Root
	close   func()
}

// openStub takes the address to stand in for or "", whether to speak TLS, and the handler, and returns
// the port. The handler gets a method, a URI, a body and a list of header names and values in turn. It
// returns a status, a body and such a list, or nothing to drop the connection.
func (f *file) openStub(L *glua.LState) int {
	target, useTLS, handler := lval.CheckString(L, 1), lval.Truthy(L.Get(2)), lval.CheckFunction(L, 3)
	s, err := f.listen(target, useTLS, handler)
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	s.root.Set(L, handler)
	f.mu.Lock()
	defer f.mu.Unlock()
	s.inTest, f.stubs = f.open != nil && f.open.isTest, append(f.stubs, s)
	return lval.Return(L, lval.Int(int(s.addr.Port())))
}

func (f *file) listen(target string, useTLS bool, handler glua.LValue) (*stub, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s, undo := &stub{addr: listener.Addr().(*net.TCPAddr).AddrPort(), handler: handler}, func() {}
	if useTLS {
		var certificate tls.Certificate
		certificate, err = dev.ThrowAwayCertificate()
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
	}
	if err == nil && target != "" {
		undo, err = f.rig.Lead(target, s.addr)
	}
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	s.close = func() {
		undo()
		end()
		_ = listener.Close()
	}
	server := &fasthttp.Server{
		Handler:        func(ctx *fasthttp.RequestCtx) { f.serve(life, s, ctx) },
		ReadBufferSize: maxStubHead, MaxRequestBodySize: maxStubBody,
		NoDefaultServerHeader: true, NoDefaultContentType: true, DisablePreParseMultipartForm: true, DisableHeaderNamesNormalizing: true,
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer context.AfterFunc(life, func() { _ = conn.Close() })()
				_ = server.ServeConn(conn) // The gateway sees what went wrong.
			}()
		}
	}()
	return s, nil
}

func (f *file) serve(life context.Context, s *stub, ctx *fasthttp.RequestCtx) {
	var fields []string
	for name, value := range ctx.Request.Header.AllInOrder() {
		fields = append(fields, string(name), string(value))
	}
	answered := false
	f.worker.Run(f.call(func(L *glua.LState) int {
		if life.Err() != nil {
			return 0
		}
		defer context.AfterFunc(life, luart.TaskOf(L).Ref().Abort)()
		for _, value := range []glua.LValue{s.handler, glua.LString(ctx.Method()), glua.LString(ctx.RequestURI()), glua.LString(ctx.PostBody()), list(fields)} {
			L.Push(value)
		}
		lval.Call(L, 4, 3)
		headers, ok := L.Get(3).(*glua.LTable)
		if !ok {
			return 0
		}
		ctx.SetStatusCode(lval.CheckInt(L, 1))
		ctx.SetBodyString(lval.CheckString(L, 2))
		for i := 1; i < lval.Len(headers); i += 2 {
			ctx.Response.Header.Add(lval.RawString(lval.GetInt(headers, i)), lval.RawString(lval.GetInt(headers, i+1)))
		}
		answered = true
		return 0
	}))
	if !answered {
		_ = ctx.Conn().Close()
	}
}

// closeStubs closes those of the test that has ended, or all.
func (f *file) closeStubs(onlyOfTest bool) {
	f.closeStubsIf(func(s *stub) bool { return s.inTest || !onlyOfTest })
}

func (f *file) closeStubsIf(match func(*stub) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stubs = slices.DeleteFunc(f.stubs, func(s *stub) bool {
		if !match(s) {
			return false
		}
		s.close()
		s.root.Release()
		return true
	})
}
