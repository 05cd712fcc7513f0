package ngxredis

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/net/resp"
	"gateway/internal/ngx/api"
)

// A client is a resty.redis object.
type client struct{ *ngxapi.TCPSocket }

// idle is the state of a client that has needed none, which saves most of them an allocation.
var idle redisState

// state is for reading only.
func (s client) state() *redisState {
	if state, ok := s.Client.(*redisState); ok {
		return state
	}
	return &idle
}

func (s client) edit() *redisState {
	if s.Client == nil {
		s.Client = new(redisState)
	}
	return s.state()
}

// VisitValues implements luart.Holder.
func (r *redisState) VisitValues(visit func(lua.LValue)) {
	if r.subscribed != nil {
		for _, message := range r.subscribed.messages {
			visit(message)
		}
	}
}

// redisState is what a client remembers between commands.
type redisState struct {
	pipeline *redisPipeline
	// module is the prefix of the next command, as in red:bf():add().
	module     string
	subscribed *redisSubscription
}

type redisPipeline struct {
	requests []byte
	count    int
}

var redisObject = lval.NewShape("_sock")

// commonRedisCommands are in the module from the start, for scripts that list it.
const commonRedisCommands = `get set mget mset del incr decr llen lindex lpop lpush lrange linsert
	hexists hget hset hmget hdel smembers sismember sadd srem sdiff sinter sunion
	zrange zrangebyscore zrank zadd zrem zincrby auth eval expire script sort`

func openRestyRedis(L *lua.LState) lua.LValue {
	module, class, lazy := lval.NewTable(0, 64), lval.NewTable(0, 1), lval.NewTable(0, 1)
	lval.SetString(class, "__index", module)
	lval.SetString(lazy, "__index", L.NewFunction(redisUnknownCommand))
	module.Metatable = lazy
	lval.SetString(module, "_VERSION", lua.LString("0.31"))
	lval.SetString(module, "new", L.NewClosure(redisNew, class))
	lval.SetString(module, "add_commands", L.NewClosure(redisAddCommands, module))
	lval.SetString(module, "register_module_prefix", L.NewClosure(redisRegisterPrefix, module))
	lval.SetString(module, "array_to_hash", L.NewFunction(redisArrayToHash))
	lval.SetString(module, "set_timeout", L.NewFunction(func(L *lua.LState) int { return mustRedis(L).SetTimeouts(L, 2, 2, 2) }))
	lval.SetString(module, "set_timeouts", L.NewFunction(func(L *lua.LState) int { return mustRedis(L).SetTimeouts(L, 2, 3, 4) }))
	method := func(name string, fn func(client, *lua.LState) int) {
		lval.SetString(module, name, newRedisMethod(L, fn))
	}
	method("connect", redisConnect)
	method("close", client.CloseCall)
	method("get_reused_times", client.ReusedCall)
	method("set_keepalive", redisKeepalive)
	method("init_pipeline", redisInitPipeline)
	method("cancel_pipeline", redisCancelPipeline)
	method("commit_pipeline", redisCommitPipeline)
	method("hmset", redisHMSet)
	method("read_reply", redisReadMessage)
	for _, kind := range []channelKind{plainChannels, patternChannels} {
		method(kind.prefix()+"subscribe", kind.subscribe)
		method(kind.prefix()+"unsubscribe", kind.unsubscribe)
	}
	for name := range strings.FieldsSeq(commonRedisCommands) {
		defineRedisCommand(L, module, name)
	}
	return module
}

func redisNew(L *lua.LState) int {
	ngxapi.CheckPhase(L, luart.Yieldable)
	object := redisObject.New(ngxapi.NewTCP(L))
	object.Metatable = L.Get(lua.UpvalueIndex(1))
	return lval.Return(L, object)
}

func redisSocketObject(L *lua.LState) lua.LValue {
	return lval.GetString(lval.CheckTable(L, 1), "_sock")
}

func mustRedis(L *lua.LState) client {
	s, _ := ngxapi.TCPClass.InTable(redisSocketObject(L))
	if s == nil {
		lval.Error(L, "not initialized")
	}
	return client{s}
}

func newRedisMethod(L *lua.LState, fn func(client, *lua.LState) int) *lua.LFunction {
	return L.NewFunction(func(L *lua.LState) int {
		s, _ := ngxapi.TCPClass.InTable(redisSocketObject(L))
		if s == nil {
			return lval.Fail(L, "not initialized")
		}
		return fn(client{s}, L)
	})
}

func defineRedisCommand(L *lua.LState, module *lua.LTable, name string) *lua.LFunction {
	fn := newRedisMethod(L, func(s client, L *lua.LState) int {
		command := name
		if s.state().module != "" {
			command, s.edit().module = s.state().module+"."+name, ""
		}
		return s.command(L, command, lval.Args(L)[1:])
	})
	lval.SetString(module, name, fn)
	return fn
}

// redisUnknownCommand makes any name a command, the first time that it is used.
func redisUnknownCommand(L *lua.LState) int {
	name, ok := L.Get(2).(lua.LString)
	if !ok {
		return 0
	}
	return lval.Return(L, defineRedisCommand(L, lval.CheckTable(L, 1), string(name)))
}

func redisAddCommands(L *lua.LState) int {
	for i := range L.GetTop() {
		defineRedisCommand(L, L.Get(lua.UpvalueIndex(1)).(*lua.LTable), lval.CheckString(L, i+1))
	}
	return 0
}

func redisRegisterPrefix(L *lua.LState) int {
	prefix := lval.CheckString(L, 1)
	lval.SetString(L.Get(lua.UpvalueIndex(1)).(*lua.LTable), prefix, newRedisMethod(L, func(s client, L *lua.LState) int {
		s.edit().module = prefix
		return lval.Return(L, L.Get(1))
	}))
	return 0
}

func redisArrayToHash(L *lua.LState) int {
	list := lval.CheckTable(L, 2)
	n := lval.Len(list)
	hash := lval.NewTable(0, n/2)
	for i := 1; i <= n; i += 2 {
		key := lval.GetInt(list, i)
		lval.CheckKey(L, key)
		lval.Set(hash, key, lval.GetInt(list, i+1))
	}
	return lval.Return(L, hash)
}

func redisConnect(s client, L *lua.LState) int {
	ngxapi.CheckPhase(L, luart.Yieldable)
	host, ok := L.Get(2).(lua.LString)
	if !ok {
		lval.Error(L, "bad argument #1 host: string expected, got "+lval.TypeName(L.Get(2)))
	}
	port, arg := L.Get(3), 4
	if strings.HasPrefix(string(host), "unix:") {
		port, arg = lua.LNil, 3
	} else if _, ok := lval.ToNumber(port); !ok {
		lval.Error(L, "bad argument #2 port: number expected, got "+lval.TypeName(port))
	}
	options, ok := L.Get(arg).(*lua.LTable)
	if !ok && !lval.IsNil(L.Get(arg)) {
		lval.Errorf(L, "bad argument #%d opts: nil or table expected, got %s", arg-1, lval.TypeName(L.Get(arg)))
	}
	if s.state().subscribed != nil {
		s.edit().subscribed = nil
	}
	span := traceRedisConnect(L, L.Get(2))
	if problem := ngxapi.ConnectTCP(L, redisSocketObject(L), string(host), port, options, arg); problem != "" {
		span.End(lua.LString(problem))
		return lval.Fail(L, problem)
	}
	span.End(lua.LNil)
	option := func(name string) lua.LValue { return lval.Index(L, options, lua.LString(name)) }
	if options == nil || !lval.Truthy(option("ssl")) {
		return lval.Return(L, lval.Int(1), lua.LNil)
	}
	if _, problem := s.Handshake(L, nil, option("server_name"), option("ssl_verify")); problem != "" {
		return lval.Fail(L, "failed to do ssl handshake: "+problem)
	}
	return lval.Return(L, lua.LTrue, lua.LNil)
}

func redisKeepalive(s client, L *lua.LState) int {
	if s.state().subscribed != nil {
		return lval.Fail(L, "subscribed state")
	}
	return s.KeepaliveCall(L)
}

func redisHMSet(s client, L *lua.LState) int {
	if L.GetTop() != 3 {
		return s.command(L, "hmset", lval.Args(L)[1:])
	}
	args := []lua.LValue{L.Get(2)}
	for field, value := range lval.All(lval.CheckTable(L, 3)) {
		args = append(args, field, value)
	}
	return s.command(L, "hmset", args)
}

// appendRedisCommand encodes a command. Like the original, it drops nils at the
// End and sends anything else as tostring gives it.
func appendRedisCommand(L *lua.LState, dst []byte, name string, args []lua.LValue) []byte {
	for len(args) > 0 && lval.IsNil(args[len(args)-1]) {
		args = args[:len(args)-1]
	}
	dst = resp.AppendWord(resp.AppendCommand(dst, 1+len(args)), name)
	for _, arg := range args {
		switch v := arg.(type) {
		case lua.LString:
			dst = resp.AppendWord(dst, string(v))
		case lua.LNumber:
			dst = resp.AppendWord(dst, lval.AppendNumber(make([]byte, 0, 32), float64(v)))
		default:
			dst = resp.AppendWord(dst, lval.ToString(L, v))
		}
	}
	return dst
}

// command runs a command and returns its reply and error, or adds it to the pipeline.
func (s client) command(L *lua.LState, name string, args []lua.LValue) int {
	if p := s.state().pipeline; p != nil {
		p.requests = appendRedisCommand(L, p.requests, name, args)
		p.count++
		return 0
	}
	reply := s.exchange(L, name, args)
	return lval.Return(L, reply.value, reply.problem)
}

func (s client) exchange(L *lua.LState, name string, args []lua.LValue) (reply redisReply) {
	buffer := ngxapi.NewSendBuffer()
	buffer.Bytes = appendRedisCommand(L, buffer.Bytes, name, args)
	span := ngxapi.TraceRedis(L, buffer.Bytes)
	err := s.sendRedis(L, buffer.Bytes)
	buffer.Release()
	if err != nil {
		reply = redisFailure(err)
	} else {
		reply = s.readAnswer(L)
	}
	span.Got(reply.value, false)
	if reply.value == lua.LFalse {
		span.Refused(reply.problem)
	} else {
		span.End(reply.problem)
	}
	return reply
}

func (s client) sendRedis(L *lua.LState, requests []byte) error {
	c := ngxapi.CallerOf(L)
	if err := s.ReadyToSend(L, c); err != nil || len(requests) == 0 {
		return err
	}
	return s.Ask(c, requests)
}

func redisInitPipeline(s client, _ *lua.LState) int {
	s.edit().pipeline = &redisPipeline{requests: make([]byte, 0, 256)}
	return 0
}

func redisCancelPipeline(s client, _ *lua.LState) int {
	s.edit().pipeline = nil
	return 0
}

func redisCommitPipeline(s client, L *lua.LState) int {
	p := s.state().pipeline
	if p == nil {
		return lval.Fail(L, "no pipeline")
	}
	s.edit().pipeline = nil
	span := ngxapi.TraceRedis(L, p.requests)
	if err := s.sendRedis(L, p.requests); err != nil {
		span.End(lua.LString(err.Error()))
		return lval.Fail(L, err.Error())
	}
	replies := s.readReplies(L, p.count, 1)
	span.Got(replies.value, true)
	span.EndPipeline(replies.problem)
	if replies.failed() {
		return lval.Return(L, replies.value, replies.problem)
	}
	return lval.Return(L, replies.value)
}
