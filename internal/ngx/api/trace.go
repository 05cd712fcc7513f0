package ngxapi

import (
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// A RedisTrace is told of the commands that a session sent, and of the error that
// the script got, or "".
type RedisTrace interface {
	Redis(sent []byte, start time.Time, failure string)
}

// RedisSpan is a Redis call that is being timed, for `gateway dev` or for OpenTelemetry.
type RedisSpan struct {
	trace    RedisTrace
	task     *luart.Task
	Sent     []byte
	start    time.Time
	refusals int // of the task, before the call
}

// TraceRedis begins a span for encoded commands, if the session or timer is being traced.
func TraceRedis(L *lua.LState, sent []byte) *RedisSpan {
	task := luart.TaskOf(L)
	var trace RedisTrace
	if s := task.Host.(*Env).Session; s != nil {
		trace = s.RedisTrace()
	}
	if trace == nil && task.Span == nil {
		return nil
	}
	return &RedisSpan{trace, task, append([]byte(nil), sent...), time.Now(), task.Redis.Refusals()}
}

// End takes the error that the script is given for a failed connection, or LNil. A nil span does nothing.
func (s *RedisSpan) End(problem lua.LValue) {
	if s != nil {
		failure, _ := lval.AsString(problem)
		s.end(failure, failure)
	}
}

// Refused is End for an error that Redis answered with.
func (s *RedisSpan) Refused(problem lua.LValue) {
	if s != nil {
		failure, _ := lval.AsString(problem)
		s.end(failure, withoutArguments(failure))
	}
}

// EndPipeline is End for several commands, any of which Redis may have refused.
func (s *RedisSpan) EndPipeline(problem lua.LValue) {
	if s != nil && lval.IsNil(problem) && s.task.Redis.Refusals() > s.refusals {
		s.end("", "error reply")
	} else {
		s.End(problem)
	}
}

// end takes the failure in full, and as it may be exported.
func (s *RedisSpan) end(failure, exported string) {
	if s.trace != nil {
		s.trace.Redis(s.Sent, s.start, failure)
	}
	if s.task.Span != nil {
		recordRedis(s.task.Span, s.Sent, s.start, exported)
	}
}
