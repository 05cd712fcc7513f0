package ngxapi

import (
	"errors"
	"math"
	"strings"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/cosocket"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/net/resp"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/tracing"
)

func socketRows() []Row {
	return []Row{
		{Name: "ngx.socket.tcp", Phases: luart.Yieldable, Fn: socketTCP, Support: nginxconf.Partial,
			Note: "sslhandshake does not check a stapled OCSP response, and its session is a userdata."},
		{Name: "ngx.socket.stream", Phases: luart.Yieldable, Fn: socketTCP},
		{Name: "ngx.socket.connect", Phases: luart.Yieldable, Fn: socketConnect},
		{Name: "ngx.socket.udp", Phases: luart.Yieldable, Fn: socketUDP},
	}
}

var (
	// SocketSettings is the key to the lua_socket_* and lua_ssl_* settings of a block.
	SocketSettings = config.NewSettings[cosocket.Settings](nil)
	// SocketPools is the key to the pools of a configuration's workers.
	SocketPools = config.NewState[cosocket.Registry]()

	workerPools luart.Key[*cosocket.Pools]
)

func poolsOf(L *lua.LState) *cosocket.Pools {
	return workerPools.Get(L, func(L *lua.LState) *cosocket.Pools { return SocketPools.Of(EnvOf(L).Scope().Config).NewPools() })
}

// socketCaller lets a socket wait and log as the running task.
type socketCaller struct{ task *luart.Task }

// CallerOf returns the running task, as a socket calls it.
func CallerOf(L *lua.LState) socketCaller { return socketCaller{luart.TaskOf(L)} }

func (c socketCaller) env() *Env { return c.task.Host.(*Env) }
func (c socketCaller) Failed()   { c.task.SocketFailed() }

func (c socketCaller) Redis() *resp.Tally { return &c.task.Redis }

func (c socketCaller) Span() *tracing.Span { return c.task.Span }

func (c socketCaller) Wait(w cosocket.Wait) {
	c.task.Wait(luart.Wait{On: w.Call, Op: w.Op, Peer: w.Peer, Long: w.Long}, w.Call.Run)
}

func (c socketCaller) Log(level errlog.Level, message string) {
	if strings.HasPrefix(message, "lua tcp ") || strings.HasPrefix(message, "lua ssl ") {
		message = c.task.Worker().LogPrefix() + message
	}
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
type sendBuffer struct{ Bytes []byte }

const maxPooledSend = 64 << 10

var sendBuffers = sync.Pool{New: func() any { return &sendBuffer{make([]byte, 0, 1024)} }}

// NewSendBuffer returns an empty buffer.
func NewSendBuffer() *sendBuffer { return sendBuffers.Get().(*sendBuffer) }

// Release gives the buffer back.
func (b *sendBuffer) Release() {
	if cap(b.Bytes) <= maxPooledSend {
		b.Bytes = b.Bytes[:0]
		sendBuffers.Put(b)
	}
}

// AddArgument adds argument 2 of send, which unlike an item of an array may be nil or a boolean.
func (b *sendBuffer) AddArgument(L *lua.LState) {
	v := lval.Arg(L, 2)
	bytes, ok := Flattener{L: L, Arg: 2, Strict: true}.Append(b.Bytes, v)
	if !ok && v.Type() != lua.LTNil && v.Type() != lua.LTBool {
		lval.ArgError(L, 2, "string, number, boolean, nil, or array table expected, got "+lval.TypeName(v))
	}
	b.Bytes = bytes
}
