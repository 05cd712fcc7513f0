package ngxredis

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cosocket/redisclient"
	"gateway/internal/net/resp"
	"gateway/internal/ngx/api"
)

// tracePooledRedis begins a span for commands of gateway.redis.
func tracePooledRedis(L *lua.LState, commands ...redisclient.Command) *ngxapi.RedisSpan {
	span := ngxapi.TraceRedis(L, nil)
	if span == nil {
		return nil
	}
	for _, command := range commands {
		span.Sent = resp.AppendCommand(span.Sent, len(command))
		for _, word := range command {
			text, _ := word.(string)
			span.Sent = resp.AppendWord(span.Sent, text)
		}
	}
	return span
}

// traceRedisConnect begins a span for a connect, shown as a command of that name.
func traceRedisConnect(L *lua.LState, host lua.LValue) *ngxapi.RedisSpan {
	span := ngxapi.TraceRedis(L, nil)
	if span != nil {
		span.Sent = appendRedisCommand(L, nil, "connect", []lua.LValue{host})
	}
	return span
}
