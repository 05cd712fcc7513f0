package ngxapi

import (
	"crypto/tls"
	"net/netip"
	"strconv"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cosocket"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/net/dial"
)

// A TCPSocket is the state of an object from ngx.socket.tcp or ngx.req.socket.
type TCPSocket struct {
	cosocket.Socket
	socketOwner
	certificate *tls.Certificate
	// Client is the state of a protocol client written in Go, such as resty.redis, or nil.
	Client luart.Holder
}

func (s *TCPSocket) visit(visit func(lua.LValue)) {
	if s.Client != nil {
		s.Client.VisitValues(visit)
	}
}

// TaskEnded implements luart.Cleanup.
func (s *TCPSocket) TaskEnded() {
	s.Close()
	s.outlive(s)
}

// Drop closes the socket.
func (s *TCPSocket) Drop() {
	s.Close()
	s.disown(s)
}

// TCPClass is the class of TCP sockets. One cannot be made in init_by_lua, so none is ever copied.
var TCPClass = lval.NewClass("__tcp_cosocket_mt", lval.Shared, (*TCPSocket).visit)

// NewTCP returns a socket object that is not connected.
func NewTCP(L *lua.LState) *lua.LTable {
	methods := tcpMethods
	if EnvOf(L).inStream() {
		methods = streamTCPMethods
	}
	class := TCPClass.Metatable(L, methods)
	if lval.Metatable(L, class) == nil {
		addRefusedMethods(L, class)
	}
	return TCPClass.NewTable(new(TCPSocket), class)
}

func tcpMethods() lval.Functions {
	return lval.Functions{
		"bind": tcpBind, "connect": tcpConnect, "close": tcpClose, "send": tcpSend,
		"receive": tcpReceive, "receiveany": tcpReceiveAny, "receiveuntil": tcpReceiveUntil,
		"settimeout": tcpSetTimeout, "settimeouts": tcpSetTimeouts,
		"setkeepalive": tcpSetKeepalive, "getreusedtimes": tcpReusedTimes,
		"getoption": tcpGetOption, "setoption": tcpSetOption,
		"sslhandshake": tcpHandshake, "setclientcert": tcpSetClientCert,
	}
}

func socketTCP(L *lua.LState) int {
	lval.CheckCount(L, 0, 0, "expecting zero arguments, but got %d")
	return lval.Return(L, NewTCP(L))
}

func socketConnect(L *lua.LState) int {
	object := NewTCP(L)
	L.Insert(object, 1)
	if n := tcpConnect(L); n > 1 {
		return n
	}
	return lval.Return(L, object)
}

// checkTCP returns the socket in argument 1. Any other table counts as a socket
// that was never connected, as it does in nginx.
func checkTCP(L *lua.LState) *TCPSocket {
	object := lval.CheckTable(L, 1)
	s, _ := TCPClass.InTable(object)
	if s == nil {
		s = new(TCPSocket)
		lval.SetInt(object, 1, TCPClass.New(s, lua.LNil))
	}
	return s
}

// checkAddress reads argument 2 of bind.
func checkAddress(L *lua.LState, local *netip.Addr) int {
	addr, err := netip.ParseAddr(lval.CheckString(L, 2))
	if err != nil {
		return lval.Fail(L, "bad address")
	}
	*local = addr
	return lval.Return(L, lua.LTrue)
}

func tcpBind(L *lua.LState) int {
	lval.CheckCount(L, 2, 2, "expecting 2 arguments, but got %d")
	CheckPhase(L, luart.Yieldable)
	return checkAddress(L, &checkTCP(L).Local)
}

func tcpConnect(L *lua.LState) int {
	n := lval.CheckCount(L, 2, 4, "ngx.socket connect: expecting 2, 3, or 4 arguments (including the object), but seen %d")
	CheckPhase(L, luart.Yieldable)
	checkTCP(L)
	host := lval.CheckString(L, 2)
	options, _ := L.Get(n).(*lua.LTable)
	if problem := ConnectTCP(L, L.Get(1), host, L.Get(3), options, n); problem != "" {
		return lval.Fail(L, problem)
	}
	return lval.Return(L, lval.Int(1))
}

// ConnectTCP connects a socket object, and returns why it could not. Options,
// which may be nil, were argument number arg.
func ConnectTCP(L *lua.LState, object lua.LValue, host string, port lua.LValue, options *lua.LTable, arg int) string {
	s, holder := TCPClass.InTable(object)
	c := CallerOf(L)
	scope := c.env().Scope()
	req := cosocket.Request{Settings: SocketSettings.Of(scope), Names: scope.Names(), Pools: poolsOf(L), Host: host}
	if run := MovesOf(c.task); run != nil {
		req.Observer = run
	}
	if options != nil {
		readPoolOptions(L, &req, options, arg)
	}
	if number, ok := lval.ToNumber(port); ok {
		n := lval.ToInt(number)
		if n < 0 || n > 65535 {
			return "bad port number: " + strconv.Itoa(n)
		}
		req.Port = uint16(n)
	} else if !dial.IsUnix(host) {
		return "missing the port number"
	}
	s.checkOwner(L, c)
	if err := s.Busy(true, true); err != nil {
		return err.Error()
	}
	s.claim(c, s, holder)
	if err := s.Connect(c, &req); err != nil {
		s.disown(s)
		return err.Error()
	}
	return ""
}

// ready returns why the running task cannot use those directions of the socket, or nil.
func (s *TCPSocket) ready(L *lua.LState, c socketCaller, read, write bool) error {
	s.checkOwner(L, c)
	if err := s.Busy(read, write); err != nil {
		return err
	}
	if !(read && s.CanRead() || write && s.CanWrite()) {
		return cosocket.ErrClosed
	}
	if read != write && !c.task.Phase.Yields {
		CheckPhase(L, luart.Yieldable) // a socket of an earlier phase cannot wait in this one
	}
	return nil
}

// ReadyToSend returns why the running task cannot send, or nil.
func (s *TCPSocket) ReadyToSend(L *lua.LState, c socketCaller) error {
	return c.noteClosed(s.ready(L, c, false, true), "send", ", ft:0 eof:0")
}

// ReadyToReceive returns why the running task cannot receive, or nil.
func (s *TCPSocket) ReadyToReceive(L *lua.LState, c socketCaller) error {
	return c.noteClosed(s.ready(L, c, true, false), "receive", ", ft:0 eof:0")
}

func tcpSend(L *lua.LState) int {
	lval.CheckCount(L, 2, 2, "expecting 2 arguments (including the object), but got %d")
	s, c := checkTCP(L), CallerOf(L)
	if err := s.ReadyToSend(L, c); err != nil {
		return lval.Fail(L, err.Error())
	}
	buffer := NewSendBuffer()
	defer buffer.Release()
	buffer.AddArgument(L)
	if len(buffer.Bytes) > 0 {
		// A Redis or HTTP client written in Lua comes this way. Where its reply ends is not known.
		if buffer.Bytes[0] == '*' {
			TraceRedis(L, buffer.Bytes).End(lua.LNil)
		} else if first := buffer.Bytes[0]; 'A' <= first && first <= 'Z' {
			traceHTTPHead(L, buffer.Bytes)
		}
		if err := s.Send(c, buffer.Bytes); err != nil {
			return lval.Fail(L, err.Error())
		}
	}
	return lval.Return(L, lval.Int(len(buffer.Bytes)))
}

// received returns the data, or nil, the error and what had arrived.
func received(L *lua.LState, data []byte, err error) int {
	if err != nil {
		return lval.Return(L, lua.LNil, lua.LString(err.Error()), lua.LString(data))
	}
	return lval.Return(L, lua.LString(data))
}

func tcpReceive(L *lua.LState) int {
	n := lval.CheckCount(L, 1, 2, "expecting 1 or 2 arguments (including the object), but got %d")
	s, c := checkTCP(L), CallerOf(L)
	err := s.ReadyToReceive(L, c)
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	var data []byte
	pattern, isString := L.Get(2).(lua.LString)
	switch size, isSize := lval.ToNumber(L.Get(2)); {
	case isSize && size > -1:
		data, err = s.ReadN(c, lval.ToInt(size))
	case n == 1 || pattern == "*l":
		data, err = s.ReadLine(c)
	case pattern == "*a":
		data, err = s.ReadAll(c)
	case isString && !isSize && (len(pattern) != 2 || pattern[0] != '*'):
		lval.ArgError(L, 2, "bad pattern argument: "+string(pattern))
	default:
		lval.ArgError(L, 2, "bad pattern argument")
	}
	return received(L, data, err)
}

func tcpReceiveAny(L *lua.LState) int {
	lval.CheckCount(L, 2, 2, "expecting 2 arguments (including the object), but got %d")
	s, c := checkTCP(L), CallerOf(L)
	if err := s.ReadyToReceive(L, c); err != nil {
		return lval.Fail(L, err.Error())
	}
	limit, _ := lval.ToNumber(L.Get(2))
	if lval.ToInt(limit) <= 0 {
		lval.ArgError(L, 2, "bad max argument")
	}
	data, err := s.ReadAny(c, lval.ToInt(limit))
	return received(L, data, err)
}

func tcpReceiveUntil(L *lua.LState) int {
	inclusive := lua.LNil
	if lval.CheckCount(L, 2, 3, "expecting 2 or 3 arguments (including the object), but got %d") == 3 {
		inclusive = lval.Index(L, lval.CheckTable(L, 3), lua.LString("inclusive"))
	}
	if kind := inclusive.Type(); kind != lua.LTNil && kind != lua.LTBool {
		lval.Error(L, `bad "inclusive" option value type: `+lval.TypeName(inclusive))
	}
	s, pattern := checkTCP(L), lval.CheckString(L, 2)
	if pattern == "" {
		return lval.Fail(L, "pattern is empty")
	}
	it := &untilIterator{socket: s, boundary: cosocket.NewBoundary(pattern, lval.Truthy(inclusive))}
	return lval.Return(L, L.NewClosure(it.next, L.Get(1))) // the upvalue keeps the object from being collected
}

type untilIterator struct {
	socket   *TCPSocket
	boundary *cosocket.Boundary
	// arrived is set when a call with a size has reached the boundary, which the next call reports.
	arrived bool
}

func (it *untilIterator) next(L *lua.LState) int {
	size := 0
	if lval.CheckCount(L, 0, 1, "expecting 0 or 1 arguments, but seen %d") == 1 {
		size = max(0, lval.CheckInt(L, 1))
	}
	s, c := it.socket, CallerOf(L)
	if err := s.ready(L, c, true, false); err != nil {
		return lval.Fail(L, err.Error())
	}
	if it.arrived {
		it.arrived = false
		return lval.Return(L, lua.LNil, lua.LNil, lua.LNil)
	}
	data, found, err := s.ReadUntil(c, it.boundary, size)
	it.arrived = found && size > 0
	return received(L, data, err)
}

func tcpClose(L *lua.LState) int {
	lval.CheckCount(L, 1, 1, "expecting 1 argument (including the object) but seen %d")
	return checkTCP(L).CloseCall(L)
}

// CloseCall is the close method, once the socket has been found.
func (s *TCPSocket) CloseCall(L *lua.LState) int {
	err := s.ready(L, CallerOf(L), true, true)
	if s.Busy(true, true) == nil {
		s.Drop()
	}
	return lval.ReturnOr(L, lval.Int(1), err)
}

func tcpSetTimeout(L *lua.LState) int {
	lval.CheckCount(L, 2, 2, "ngx.socket settimeout: expecting 2 arguments (including the object) but seen %d")
	return checkTCP(L).SetTimeouts(L, 2, 2, 2)
}

func tcpSetTimeouts(L *lua.LState) int {
	lval.CheckCount(L, 4, 4, "ngx.socket settimeout: expecting 4 arguments (including the object) but seen %d")
	return checkTCP(L).SetTimeouts(L, 2, 3, 4)
}

// SetTimeouts takes the timeouts from the arguments with those numbers.
func (s *TCPSocket) SetTimeouts(L *lua.LState, connect, send, read int) int {
	s.Timeouts = cosocket.Timeouts{Connect: checkTimeout(L, connect), Send: checkTimeout(L, send), Read: checkTimeout(L, read)}
	return 0
}

func tcpSetKeepalive(L *lua.LState) int {
	lval.CheckCount(L, 1, 3, "expecting 1 to 3 arguments (including the object), but got %d")
	return checkTCP(L).KeepaliveCall(L)
}

// KeepaliveCall is the setkeepalive method, once the socket has been found.
func (s *TCPSocket) KeepaliveCall(L *lua.LState) int {
	c := CallerOf(L)
	if err := s.ready(L, c, true, true); err != nil {
		return lval.Fail(L, err.Error())
	}
	settings := SocketSettings.Of(c.env().Scope())
	idle := min(lval.OptInt(L, 2, int(settings.KeepaliveTimeout.Milliseconds())), maxIdleMilliseconds)
	size := settings.PoolSize
	if !s.Pooled() {
		size = checkPoolSize(L, L.GetTop(), lval.OptInt(L, 3, size))
	}
	if c.task.Worker().Timers().Exiting() {
		poolsOf(L).Close()
	}
	err := s.Keepalive(time.Duration(idle)*time.Millisecond, size)
	if !s.IsOpen() {
		s.disown(s)
	}
	return lval.ReturnOr(L, lval.Int(1), err)
}

// maxIdleMilliseconds, some thirty years, keeps a duration from overflowing.
const maxIdleMilliseconds = 1 << 40

func tcpReusedTimes(L *lua.LState) int {
	lval.CheckCount(L, 1, 1, "expecting 1 argument (including the object), but got %d")
	return checkTCP(L).ReusedCall(L)
}

// ReusedCall is the getreusedtimes method, once the socket has been found.
func (s *TCPSocket) ReusedCall(L *lua.LState) int {
	if !s.IsOpen() && s.Busy(false, false) == nil {
		return lval.Fail(L, "closed")
	}
	return lval.Return(L, lval.Int(s.Reused()))
}
