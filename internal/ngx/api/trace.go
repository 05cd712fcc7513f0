package ngxapi

import (
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// A RedisTrace is told of the commands that a session sent, and of the error that
// the script got, or "".
type RedisTrace interface {
	Redis(sent []byte, start time.Time, failure string)
}

// RedisSpan is a Redis call that `gateway dev` is timing.
type RedisSpan struct {
	trace RedisTrace
	Sent  []byte
	start time.Time
}

// TraceRedis begins a span for encoded commands, if the session is being traced.
func TraceRedis(L *lua.LState, sent []byte) *RedisSpan {
	s := EnvOf(L).Session
	if s == nil || s.RedisTrace() == nil {
		return nil
	}
	return &RedisSpan{s.RedisTrace(), append([]byte(nil), sent...), time.Now()}
}

// End takes the error that the script is given, or LNil. A nil span does nothing.
func (s *RedisSpan) End(problem lua.LValue) {
	if s != nil {
		failure, _ := lval.AsString(problem)
		s.trace.Redis(s.Sent, s.start, failure)
	}
}
