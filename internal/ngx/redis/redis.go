// Package ngxredis binds the two Redis clients: gateway.redis to redisclient, and
// lua-resty-redis's interface to a cosocket. It knows no protocol's session.
package ngxredis

import (
	"context"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/cosocket/redisclient"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/sys/ascii"
)

// Clients holds the clients of gateway.redis, which all workers share.
var Clients = config.NewState[redisclient.Set]()

// Rows returns both clients. The bundled resty/redis.lua returns resty.redis.native,
// so that a copy of the original on lua_package_path still comes first.
func Rows() []ngxapi.Row {
	return []ngxapi.Row{
		{Module: "gateway.redis", Name: "new", Fn: newPooledRedis, Support: nginxconf.Extension, Note: "See [Redis](redis.md)."},
		{Module: "resty.redis.native", Value: openRestyRedis, Note: "What resty.redis returns."},
	}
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
	scope := ngxapi.EnvOf(L).Scope()
	options := redisOptions(L, lval.CheckTable(L, 1))
	options.Names = *scope.Names()
	client, err := Clients.Of(scope.Config).Get(options, &ngxapi.SocketSettings.Of(scope.Config.Block(scope.Protocol)).TLS)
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

func awaitRedis(L *lua.LState, name string, client *redisclient.Client, commands []redisclient.Command, call func(context.Context) redisclient.Reply) int {
	task := ngxapi.CheckPhase(L, luart.Yieldable)
	span, observer := tracePooledRedis(L, commands...), client.Observe(ngxapi.MovesOf(task), commands)
	var reply redisclient.Reply
	// Cancelling ends a wait for a pool, a name or a connect. One for a reply lasts until its timeout.
	task.WaitContext(luart.Wait{Op: "gateway.redis " + name}, func(ctx context.Context) { reply = observer.Call(ctx, call) })
	observer.Ended(reply)
	if reply.Failure != nil {
		task.SocketFailed()
		span.End(lua.LString(reply.Failure.Error()))
		return lval.Fail(L, reply.Failure.Error())
	}
	task.Redis.Sent()
	redisclient.TallyErrors(&task.Redis, reply.Value)
	if err, ok := reply.Value.(error); ok {
		span.Refused(lua.LString(err.Error()))
		return lval.Return(L, lua.LFalse, lua.LString(err.Error()))
	}
	value := redisValue(reply.Value)
	span.Got(value, name == "pipeline")
	span.EndPipeline(lua.LNil)
	return lval.Return(L, value)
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
