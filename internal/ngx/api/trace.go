package ngxapi

import (
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/http/httpcore"
	"gateway/internal/luart/lval"
	"gateway/internal/net/resp"
	"gateway/internal/ngx/redisclient"
)

// redisSpan is a Redis call that `gateway dev` is timing.
type redisSpan struct {
	trace httpcore.Trace
	sent  []byte
	start time.Time
}

// traceRedis begins a span for encoded commands, if the request is being traced.
func traceRedis(L *lua.LState, sent []byte) *redisSpan {
	r := EnvOf(L).Request
	if r == nil || r.Trace() == nil {
		return nil
	}
	return &redisSpan{r.Trace(), append([]byte(nil), sent...), time.Now()}
}

// end takes the error that the script is given, or LNil. A nil span does nothing.
func (s *redisSpan) end(problem lua.LValue) {
	if s != nil {
		failure, _ := lval.AsString(problem)
		s.trace.Redis(s.sent, s.start, failure)
	}
}

// tracePooledRedis begins a span for commands of gateway.redis.
func tracePooledRedis(L *lua.LState, commands ...redisclient.Command) *redisSpan {
	span := traceRedis(L, nil)
	if span == nil {
		return nil
	}
	for _, command := range commands {
		span.sent = resp.AppendCommand(span.sent, len(command))
		for _, word := range command {
			text, _ := word.(string)
			span.sent = resp.AppendWord(span.sent, text)
		}
	}
	return span
}

// traceRedisConnect begins a span for a connect, shown as a command of that name.
func traceRedisConnect(L *lua.LState, host lua.LValue) *redisSpan {
	span := traceRedis(L, nil)
	if span != nil {
		span.sent = appendRedisCommand(L, nil, "connect", []lua.LValue{host})
	}
	return span
}
