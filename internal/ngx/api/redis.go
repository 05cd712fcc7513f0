package ngxapi

import (
	"context"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/redisclient"
	"gateway/internal/sys/ascii"
)

// RedisClients holds the clients of gateway.redis, which all workers share.
var RedisClients = config.NewState[redisclient.Set]()

func redisRows() []Row {
	return []Row{{
		Module: "gateway.redis", Name: "new", Fn: newPooledRedis,
		Support: nginxconf.Extension, Note: "See [Redis](redis.md).",
	}}
}

// redisBatch is a pipeline or a transaction that is being built.
type redisBatch struct {
	client   *redisclient.Client
	commands []redisclient.Command
	atomic   bool
}

var (
	redisClientClass = lval.NewClass[*redisclient.Client]("gateway.redis client", lval.Shared, lval.NoValues)
	redisBatchClass  = lval.NewClass("gateway.redis pipeline", (*redisBatch).clone, lval.NoValues)
)

func (b *redisBatch) clone(func(lua.LValue) lua.LValue) *redisBatch {
	return &redisBatch{b.client, b.commands[:len(b.commands):len(b.commands)], b.atomic}
}

var pooledRedisMetatable luart.Key[*lua.LTable]

// buildPooledRedisMetatable makes any other name a command, on its first use.
func buildPooledRedisMetatable(L *lua.LState) *lua.LTable {
	begin := func(atomic bool) lua.LGFunction {
		return func(L *lua.LState) int {
			batch := &redisBatch{client: redisClientClass.Check(L, 1), atomic: atomic}
			return lval.Return(L, redisBatchClass.New(batch, pooledRedisMetatable.Get(L, buildPooledRedisMetatable)))
		}
	}
	methods := lval.Functions{
		"pipeline": begin(false), "transaction": begin(true), "commit": commitRedisBatch,
		"call": func(L *lua.LState) int { return pooledRedisCommand(L, lval.CheckString(L, 2), 3) },
	}.Table(L)
	metatable, fallback := lval.NewTable(0, 1), lval.NewTable(0, 1)
	lval.SetString(fallback, "__index", L.NewFunction(func(L *lua.LState) int {
		name := lval.CheckString(L, 2)
		method := L.NewFunction(func(L *lua.LState) int { return pooledRedisCommand(L, name, 2) })
		lval.SetString(lval.CheckTable(L, 1), name, method)
		return lval.Return(L, method)
	}))
	methods.Metatable = fallback
	lval.SetString(metatable, "__index", methods)
	return metatable
}

func newPooledRedis(L *lua.LState) int {
	scope := EnvOf(L).Scope()
	options := redisOptions(L, lval.CheckTable(L, 1))
	options.Names = *scope.Names()
	client, err := RedisClients.Of(scope.Config).Get(options, &SocketSettings.Of(scope.Config.Block(nginxconf.HTTP)).TLS)
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	return lval.Return(L, redisClientClass.New(client, pooledRedisMetatable.Get(L, buildPooledRedisMetatable)))
}

// pooledRedisCommand runs or queues a command whose arguments start at first.
func pooledRedisCommand(L *lua.LState, name string, first int) int {
	name = ascii.Lower(name)
	if redisclient.Stateful(name) {
		return lval.Errorf(L, `"%s" needs a connection of its own: use an option of new(), transaction(), or resty.redis`, name)
	}
	command := append(make(redisclient.Command, 0, L.GetTop()), name)
	for i := first; i <= L.GetTop(); i++ {
		command = append(command, lval.CheckString(L, i))
	}
	if batch, ok := redisBatchClass.Of(L.Get(1)); ok {
		batch.commands = append(batch.commands, command)
		return lval.Return(L, L.Get(1))
	}
	client := redisClientClass.Check(L, 1)
	return awaitRedis(L, name, client, []redisclient.Command{command}, func(ctx context.Context) redisclient.Reply {
		if name == "eval" && len(command) > 1 {
			return client.Eval(ctx, command)
		}
		return client.Do(ctx, command)
	})
}

func commitRedisBatch(L *lua.LState) int {
	batch := redisBatchClass.Check(L, 1)
	commands := batch.commands
	batch.commands = nil
	return awaitRedis(L, "pipeline", batch.client, commands, func(ctx context.Context) redisclient.Reply {
		return batch.client.Batch(ctx, commands, batch.atomic)
	})
}

// cancelWait ends a wait for a pool, a name or a connect. One for a reply lasts until its timeout.
type cancelWait struct{ cancel context.CancelFunc }

func (c *cancelWait) Interrupt() { c.cancel() }

func awaitRedis(L *lua.LState, name string, client *redisclient.Client, commands []redisclient.Command, call func(context.Context) redisclient.Reply) int {
	task := CheckPhase(L, luart.Yieldable)
	span, observer := tracePooledRedis(L, commands...), observeRedis(L, client, commands)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var reply redisclient.Reply
	task.Wait(luart.Wait{On: &cancelWait{cancel}, Op: "gateway.redis " + name}, func() { reply = observer.call(ctx, call) })
	observer.ended(reply)
	if reply.Failure != nil {
		task.SocketFailed()
		span.end(lua.LString(reply.Failure.Error()))
		return lval.Fail(L, reply.Failure.Error())
	}
	task.Redis.Sent()
	tallyErrors(&task.Redis, reply.Value)
	if err, ok := reply.Value.(error); ok {
		span.end(lua.LString(err.Error()))
		return lval.Return(L, lua.LFalse, lua.LString(err.Error()))
	}
	span.end(lua.LNil)
	return lval.Return(L, redisValue(reply.Value))
}

// redisValue converts a reply as resty.redis does.
func redisValue(value any) lua.LValue {
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case int64:
		return lval.Number(float64(value))
	case error:
		return lval.NewList([]lua.LValue{lua.LFalse, lua.LString(value.Error())})
	case []any:
		items := make([]lua.LValue, len(value))
		for i := range value {
			items[i] = redisValue(value[i])
		}
		return lval.NewList(items)
	}
	return luart.Null
}
