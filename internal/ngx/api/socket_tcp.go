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

// A tcpSocket is the state of an object from ngx.socket.tcp or ngx.req.socket.
type tcpSocket struct {
	cosocket.Socket
	socketOwner
	certificate *tls.Certificate
	redis       redisState
}

// TaskEnded implements luart.Cleanup.
func (s *tcpSocket) TaskEnded() {
	s.Close()
	s.outlive(s)
}

func (s *tcpSocket) drop() {
	s.Close()
	s.disown(s)
}

// A socket cannot be made in init_by_lua, so none is ever copied.
var tcpClass = lval.NewClass[*tcpSocket]("__tcp_cosocket_mt", lval.Shared, lval.NoValues)

func newTCP(L *lua.LState) *lua.LTable {
	return tcpClass.NewTable(new(tcpSocket), tcpClass.Metatable(L, tcpMethods))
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
	return lval.Return(L, newTCP(L))
}

func socketConnect(L *lua.LState) int {
	object := newTCP(L)
	L.Insert(object, 1)
	if n := tcpConnect(L); n > 1 {
		return n
	}
	return lval.Return(L, object)
}

// checkTCP returns the socket in argument 1. Any other table counts as a socket
// that was never connected, as it does in nginx.
func checkTCP(L *lua.LState) *tcpSocket {
	object := lval.CheckTable(L, 1)
	s, _ := tcpClass.InTable(object)
	if s == nil {
		s = new(tcpSocket)
		lval.SetInt(object, 1, tcpClass.New(s, lua.LNil))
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
	if problem := connectTCP(L, L.Get(1), host, L.Get(3), options, n); problem != "" {
		return lval.Fail(L, problem)
	}
	return lval.Return(L, lval.Int(1))
}

// connectTCP connects a socket object, and returns why it could not. Options,
// which may be nil, were argument number arg.
func connectTCP(L *lua.LState, object lua.LValue, host string, port lua.LValue, options *lua.LTable, arg int) string {
	s, holder := tcpClass.InTable(object)
	c := callerOf(L)
	scope := c.env().Scope()
	req := cosocket.Request{Settings: SocketSettings.Of(scope), Names: scope.Names(), Pools: poolsOf(L), Host: host}
	if run := movesOf(c.task); run != nil {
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

func readPoolOptions(L *lua.LState, req *cosocket.Request, options *lua.LTable, arg int) {
	size := lval.Index(L, options, lua.LString("pool_size"))
	if n, ok := lval.ToNumber(size); ok {
		req.PoolSize = checkPoolSize(L, arg, lval.ToInt(n))
	} else if !lval.IsNil(size) {
		lval.ArgError(L, arg, `bad "pool_size" option type: `+lval.TypeName(size))
	}
	if n, ok := lval.ToNumber(lval.Index(L, options, lua.LString("backlog"))); ok {
		req.Queue, req.Backlog = true, lval.ToInt(n)
		if req.Backlog < 0 {
			lval.ArgError(L, arg, `bad "backlog" option value: `+strconv.Itoa(req.Backlog))
		}
		if req.PoolSize == 0 {
			req.PoolSize = req.Settings.PoolSize
		}
	}
	name := lval.Index(L, options, lua.LString("pool"))
	req.Pool, req.NamedPool = lval.AsString(name)
	if !req.NamedPool && !lval.IsNil(name) {
		lval.ArgError(L, arg, `bad "pool" option type: `+lval.TypeName(name))
	}
}

func checkPoolSize(L *lua.LState, arg, size int) int {
	if size <= 0 {
		lval.ArgError(L, arg, `bad "pool_size" option value: `+strconv.Itoa(size))
	}
	return size
}

// ready returns why the running task cannot use those directions of the socket, or nil.
func (s *tcpSocket) ready(L *lua.LState, c socketCaller, read, write bool) error {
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

func (s *tcpSocket) readyToSend(L *lua.LState, c socketCaller) error {
	return c.noteClosed(s.ready(L, c, false, true), "send", ", ft:0 eof:0")
}

func (s *tcpSocket) readyToReceive(L *lua.LState, c socketCaller) error {
	return c.noteClosed(s.ready(L, c, true, false), "receive", ", ft:0 eof:0")
}

func tcpSend(L *lua.LState) int {
	lval.CheckCount(L, 2, 2, "expecting 2 arguments (including the object), but got %d")
	s, c := checkTCP(L), callerOf(L)
	if err := s.readyToSend(L, c); err != nil {
		return lval.Fail(L, err.Error())
	}
	buffer := newSendBuffer()
	defer buffer.release()
	buffer.addArgument(L)
	if len(buffer.bytes) > 0 {
		// A Redis client written in Lua comes this way. Where its reply ends is not known.
		if buffer.bytes[0] == '*' {
			traceRedis(L, buffer.bytes).end(lua.LNil)
		}
		if err := s.Send(c, buffer.bytes); err != nil {
			return lval.Fail(L, err.Error())
		}
	}
	return lval.Return(L, lval.Int(len(buffer.bytes)))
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
	s, c := checkTCP(L), callerOf(L)
	err := s.readyToReceive(L, c)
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
	s, c := checkTCP(L), callerOf(L)
	if err := s.readyToReceive(L, c); err != nil {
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
	socket   *tcpSocket
	boundary *cosocket.Boundary
	// arrived is set when a call with a size has reached the boundary, which the next call reports.
	arrived bool
}

func (it *untilIterator) next(L *lua.LState) int {
	size := 0
	if lval.CheckCount(L, 0, 1, "expecting 0 or 1 arguments, but seen %d") == 1 {
		size = max(0, lval.CheckInt(L, 1))
	}
	s, c := it.socket, callerOf(L)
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
	return checkTCP(L).closeCall(L)
}

func (s *tcpSocket) closeCall(L *lua.LState) int {
	err := s.ready(L, callerOf(L), true, true)
	if s.Busy(true, true) == nil {
		s.drop()
	}
	return lval.ReturnOr(L, lval.Int(1), err)
}

func tcpSetTimeout(L *lua.LState) int {
	lval.CheckCount(L, 2, 2, "ngx.socket settimeout: expecting 2 arguments (including the object) but seen %d")
	return checkTCP(L).setTimeouts(L, 2, 2, 2)
}

func tcpSetTimeouts(L *lua.LState) int {
	lval.CheckCount(L, 4, 4, "ngx.socket settimeout: expecting 4 arguments (including the object) but seen %d")
	return checkTCP(L).setTimeouts(L, 2, 3, 4)
}

// setTimeouts takes the timeouts from the arguments with those numbers.
func (s *tcpSocket) setTimeouts(L *lua.LState, connect, send, read int) int {
	s.Timeouts = cosocket.Timeouts{Connect: checkTimeout(L, connect), Send: checkTimeout(L, send), Read: checkTimeout(L, read)}
	return 0
}

func tcpSetKeepalive(L *lua.LState) int {
	lval.CheckCount(L, 1, 3, "expecting 1 to 3 arguments (including the object), but got %d")
	return checkTCP(L).keepaliveCall(L)
}

func (s *tcpSocket) keepaliveCall(L *lua.LState) int {
	c := callerOf(L)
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
	return checkTCP(L).reusedCall(L)
}

func (s *tcpSocket) reusedCall(L *lua.LState) int {
	if !s.IsOpen() && s.Busy(false, false) == nil {
		return lval.Fail(L, "closed")
	}
	return lval.Return(L, lval.Int(s.Reused()))
}

// checkConnected is checkTCP for the methods that nginx refuses before the first connect.
func checkConnected(L *lua.LState) *tcpSocket {
	s := checkTCP(L)
	if s.Settings() == nil {
		lval.Error(L, "socket is never created nor connected")
	}
	return s
}

func tcpGetOption(L *lua.LState) int {
	s := checkConnected(L)
	if lval.IsNil(L.Get(2)) {
		return lval.Fail(L, `missing the "option" argument`)
	}
	value, err := s.Option(lval.ToString(L, L.Get(2)), nil)
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	return lval.Return(L, lval.Int(value))
}

func tcpSetOption(L *lua.LState) int {
	s := checkConnected(L)
	for i, what := range []string{"option", "value"} {
		if lval.IsNil(L.Get(2 + i)) {
			return lval.Fail(L, `missing the "`+what+`" argument`)
		}
	}
	value := 0
	if on, ok := L.Get(3).(lua.LBool); !ok {
		value = lval.CheckInt(L, 3)
	} else if on {
		value = 1
	}
	if _, err := s.Option(lval.ToString(L, L.Get(2)), &value); err != nil {
		return lval.Fail(L, err.Error())
	}
	return lval.Return(L, lua.LTrue)
}
