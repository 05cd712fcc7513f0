package ngxapi

import (
	"context"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/redisclient"
)

// RedisClients holds the clients of gateway.redis, which all workers share.
var RedisClients = httpcore.NewState[redisclient.Set]()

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

// CloneForWorker implements luart.Cloner.
func (b *redisBatch) CloneForWorker(func(lua.LValue) lua.LValue) any {
	return &redisBatch{b.client, b.commands[:len(b.commands):len(b.commands)], b.atomic}
}

var pooledRedisMetatable luart.Key[*lua.LTable]

func pushPooledRedis[T *redisclient.Client | *redisBatch](L *lua.LState, value T) int {
	object := L.NewUserData()
	object.Value, object.Metatable = value, pooledRedisMetatable.Get(L, buildPooledRedisMetatable)
	return push(L, object)
}

// buildPooledRedisMetatable makes any other name a command, on its first use.
func buildPooledRedisMetatable(L *lua.LState) *lua.LTable {
	methods, metatable, fallback := lval.NewTable(0, 8), lval.NewTable(0, 1), lval.NewTable(0, 1)
	for name, fn := range map[string]lua.LGFunction{
		"pipeline": func(L *lua.LState) int { return pushPooledRedis(L, &redisBatch{client: checkPooledRedis(L)}) },
		"transaction": func(L *lua.LState) int {
			return pushPooledRedis(L, &redisBatch{client: checkPooledRedis(L), atomic: true})
		},
		"commit": commitRedisBatch,
		"call":   func(L *lua.LState) int { return pooledRedisCommand(L, lval.CheckString(L, 2), 3) },
	} {
		lval.SetString(methods, name, L.NewFunction(fn))
	}
	lval.SetString(fallback, "__index", L.NewFunction(func(L *lua.LState) int {
		name := lval.CheckString(L, 2)
		method := L.NewFunction(func(L *lua.LState) int { return pooledRedisCommand(L, name, 2) })
		lval.SetString(lval.CheckTable(L, 1), name, method)
		return push(L, method)
	}))
	methods.Metatable = fallback
	lval.SetString(metatable, "__index", methods)
	return metatable
}

func checkPooledRedis(L *lua.LState) *redisclient.Client {
	return lval.CheckUserData[*redisclient.Client](L, 1, "gateway.redis client")
}

func newPooledRedis(L *lua.LState) int {
	scope := EnvOf(L).Scope()
	options := redisOptions(L, lval.CheckTable(L, 1))
	options.Names = *scope.Names()
	client, err := RedisClients.Of(scope.Config).Get(options, &SocketSettings.Of(scope.Config.HTTP).TLS)
	if err != nil {
		return failure(L, err.Error())
	}
	return pushPooledRedis(L, client)
}

// pooledRedisCommand runs or queues a command whose arguments start at first.
func pooledRedisCommand(L *lua.LState, name string, first int) int {
	name = httphead.Lower(name)
	if redisclient.Stateful(name) {
		return lval.Errorf(L, `"%s" needs a connection of its own: use an option of new(), transaction(), or resty.redis`, name)
	}
	command := append(make(redisclient.Command, 0, L.GetTop()), name)
	for i := first; i <= L.GetTop(); i++ {
		command = append(command, lval.CheckString(L, i))
	}
	if object, ok := L.Get(1).(*lua.LUserData); ok {
		if batch, ok := object.Value.(*redisBatch); ok {
			batch.commands = append(batch.commands, command)
			return push(L, object)
		}
	}
	client := checkPooledRedis(L)
	return awaitRedis(L, name, client, []redisclient.Command{command}, func(ctx context.Context) redisclient.Reply {
		if name == "eval" && len(command) > 1 {
			return client.Eval(ctx, command)
		}
		return client.Do(ctx, command)
	})
}

func commitRedisBatch(L *lua.LState) int {
	batch := lval.CheckUserData[*redisBatch](L, 1, "gateway.redis pipeline")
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
		return failure(L, reply.Failure.Error())
	}
	task.Redis.Sent()
	tallyErrors(&task.Redis, reply.Value)
	if err, ok := reply.Value.(error); ok {
		span.end(lua.LString(err.Error()))
		return push(L, lua.LFalse, lua.LString(err.Error()))
	}
	span.end(lua.LNil)
	return push(L, redisValue(reply.Value))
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
