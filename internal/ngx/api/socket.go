package ngxapi

import (
	"errors"
	"math"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config/nginxconf"
	"gateway/internal/cosocket"
	"gateway/internal/http/httpcore"
	"gateway/internal/lualib/dnscodec"
	"gateway/internal/lualib/websocket"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/net/resp"
	"gateway/internal/sys/errlog"
)

func socketRows() []Row {
	return []Row{
		{Name: "ngx.socket.tcp", Phases: luart.Yieldable, Fn: socketTCP, Support: nginxconf.Partial,
			Note: "sslhandshake does not check a stapled OCSP response, and its session is a userdata."},
		{Name: "ngx.socket.stream", Phases: luart.Yieldable, Fn: socketTCP},
		{Name: "ngx.socket.connect", Phases: luart.Yieldable, Fn: socketConnect},
		{Name: "ngx.socket.udp", Phases: luart.Yieldable, Fn: socketUDP},
		{Name: "ngx.req.socket", Phases: luart.Rewrite | luart.ServerRewrite | luart.Access | luart.Content, Fn: reqSocket,
			Note: "Also reads the body of an HTTP/2 request, which nginx refuses."},
		{Module: "resty.websocket.protocol", Value: websocket.Open},
		{Module: "resty.dns.codec", Value: dnscodec.Open, Note: "The wire format under resty.dns.resolver."},
	}
}

var (
	// SocketSettings is the key to the lua_socket_* and lua_ssl_* settings of a block.
	SocketSettings = httpcore.NewSettings[cosocket.Settings](nil)
	// SocketPools is the key to the pools of a configuration's workers.
	SocketPools = httpcore.NewState[cosocket.Registry]()

	workerPools luart.Key[*cosocket.Pools]
)

func poolsOf(L *lua.LState) *cosocket.Pools {
	return workerPools.Get(L, func(L *lua.LState) *cosocket.Pools { return SocketPools.Of(EnvOf(L).Scope().Config).NewPools() })
}

// socketCaller lets a socket wait and log as the running task.
type socketCaller struct{ task *luart.Task }

func callerOf(L *lua.LState) socketCaller { return socketCaller{luart.TaskOf(L)} }

func (c socketCaller) env() *Env { return c.task.Host.(*Env) }
func (c socketCaller) Failed()   { c.task.SocketFailed() }

func (c socketCaller) Redis() *resp.Tally { return &c.task.Redis }

func (c socketCaller) Wait(w cosocket.Wait) {
	c.task.Wait(luart.Wait{On: w.Call, Op: w.Op, Peer: w.Peer, Long: w.Long}, w.Call.Run)
}

func (c socketCaller) Log(level errlog.Level, message string) {
	c.task.Log.Log(level, c.task.Source, message)
}

// noteClosed logs, as nginx does, if err says that a socket was closed. It returns err.
func (c socketCaller) noteClosed(err error, verb, state string) error {
	if !errors.Is(err, cosocket.ErrClosed) {
		return err
	}
	if SocketSettings.Of(c.env().Scope()).LogErrors {
		c.Log(errlog.Error, "attempt to "+verb+" data on a closed socket: u:0000000000000000, c:0000000000000000"+state)
	}
	c.Failed()
	return err
}

// A socketClass is the metatable of one kind of socket, which each VM builds
// when it first needs it, and keeps in its registry as nginx does.
type socketClass struct {
	key     string
	methods func() map[string]lua.LGFunction
}

// newObject returns a table whose first item holds state, as nginx's sockets do.
func (class *socketClass) newObject(L *lua.LState, state luart.Cleanup) *lua.LTable {
	meta, built := lval.GetString(L.G.Registry, class.key).(*lua.LTable)
	if !built {
		meta = lval.NewTable(0, 16)
		for name, fn := range class.methods() {
			lval.SetString(meta, name, L.NewFunction(fn))
		}
		lval.SetString(meta, "__index", meta)
		lval.SetString(L.G.Registry, class.key, meta)
	}
	box := &socketBox{data: lua.LUserData{Value: state, Metatable: lua.LNil}}
	box.items[0] = &box.data
	object := lval.NewList(box.items[:])
	object.Metatable = meta
	return object
}

// socketBox makes one allocation of a socket object's parts.
type socketBox struct {
	items [1]lua.LValue
	data  lua.LUserData
}

// socketIn returns the state in a socket object, or the zero T.
func socketIn[T luart.Cleanup](object lua.LValue) (state T, holder *lua.LUserData) {
	if table, ok := object.(*lua.LTable); ok {
		holder, ok = lval.GetInt(table, 1).(*lua.LUserData)
		if ok {
			state, _ = holder.Value.(T)
		}
	}
	return state, holder
}

// checkArgs raises nginx's error, made from format and the count, unless there are low to high arguments.
func checkArgs(L *lua.LState, low, high int, format string) int {
	n := L.GetTop()
	if n < low || n > high {
		lval.Errorf(L, format, n)
	}
	return n
}

// socketResult returns 1, or nil and the error.
func socketResult(L *lua.LState, err error) int {
	if err != nil {
		return failure(L, err.Error())
	}
	return push(L, lval.Int(1))
}

// checkTimeout reads milliseconds. Zero, as for anything but a number, means the default.
func checkTimeout(L *lua.LState, n int) time.Duration {
	ms, _ := lval.ToNumber(L.Get(n))
	if ms <= -1 || ms > math.MaxInt32 || math.IsNaN(ms) {
		lval.Error(L, "bad timeout value")
	}
	return time.Duration(ms) * time.Millisecond
}

// A sendBuffer gathers what one call sends. It is the call's own until release,
// since the call may wait.
type sendBuffer struct{ bytes []byte }

const (
	maxPooledSend = 64 << 10
	// maxSendNesting stops a table that contains itself.
	maxSendNesting = 200
)

var sendBuffers = sync.Pool{New: func() any { return &sendBuffer{make([]byte, 0, 1024)} }}

func newSendBuffer() *sendBuffer { return sendBuffers.Get().(*sendBuffer) }

func (b *sendBuffer) release() {
	if cap(b.bytes) <= maxPooledSend {
		b.bytes = b.bytes[:0]
		sendBuffers.Put(b)
	}
}

// addArgument adds argument 2 of send.
func (b *sendBuffer) addArgument(L *lua.LState) {
	switch v := L.Get(2); v.Type() {
	case lua.LTNil, lua.LTBool:
		b.bytes = append(b.bytes, lval.RawString(v)...)
	case lua.LTString, lua.LTNumber, lua.LTTable:
		b.addFragment(L, v, 0)
	default:
		lval.ArgError(L, 2, "string, number, boolean, nil, or array table expected, got "+lval.TypeName(v))
	}
}

func (b *sendBuffer) addFragment(L *lua.LState, fragment lua.LValue, depth int) {
	switch v := fragment.(type) {
	case lua.LString:
		if len(b.bytes)+len(v) > lval.MaxStringLength {
			lval.Error(L, "no memory")
		}
		b.bytes = append(b.bytes, v...)
	case lua.LNumber:
		b.bytes = lval.AppendNumber(b.bytes, float64(v))
	case *lua.LTable:
		if depth == maxSendNesting {
			lval.ArgError(L, 2, "table nested too deeply")
		}
		lval.Poll(L)
		last := 0
		for key := range lval.All(v) {
			i, _ := key.(lua.LNumber)
			if i < 1 || lua.LNumber(lval.ToInt(float64(i))) != i {
				lval.ArgError(L, 2, "non-array table found")
			}
			last = max(last, int(i))
		}
		for i := 1; i <= last; i++ {
			b.addFragment(L, lval.GetInt(v, i), depth+1)
		}
	default:
		lval.ArgError(L, 2, "bad data type "+lval.TypeName(v)+" found")
	}
}
