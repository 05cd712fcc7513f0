package ngxapi

import (
	"bufio"
	"bytes"
	"net/http"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// A CallTrace is told of the calls that a session's scripts make, as httpcore.Trace describes.
type CallTrace interface {
	Redis(sent []byte, start time.Time, failure string, replies []string)
	HTTP(method, url string, start time.Time, status int, failure string)
}

// TraceOf returns what follows the calls of a task, or nil.
func TraceOf(task *luart.Task) CallTrace {
	if s := task.Host.(*Env).Session; s != nil {
		return s.CallTrace()
	}
	return nil
}

// traceHTTPHead reports bytes for a cosocket that begin an HTTP request, as those of lua-resty-http do.
func traceHTTPHead(L *lua.LState, sent []byte) {
	trace := TraceOf(luart.TaskOf(L))
	if trace == nil {
		return
	}
	request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(sent)))
	if err == nil {
		trace.HTTP(request.Method, request.Host+request.URL.RequestURI(), time.Now(), 0, "")
	}
}

// RedisSpan is a Redis call that is being timed, for `gateway dev` or for OpenTelemetry.
type RedisSpan struct {
	trace    CallTrace
	task     *luart.Task
	Sent     []byte
	start    time.Time
	refusals int // of the task, before the call
	replies  []string
}

// TraceRedis begins a span for encoded commands, if the session or timer is being traced.
func TraceRedis(L *lua.LState, sent []byte) *RedisSpan {
	task := luart.TaskOf(L)
	trace := TraceOf(task)
	if trace == nil && task.Span == nil {
		return nil
	}
	return &RedisSpan{trace, task, append([]byte(nil), sent...), time.Now(), task.Redis.Refusals(), nil}
}

// Got notes, before the end, which replies are nil or errors. reply is what the script is given: a list, for a pipeline.
func (s *RedisSpan) Got(reply lua.LValue, pipeline bool) {
	if s != nil && s.trace != nil {
		s.replies = describeReplies(reply, pipeline)
	}
}

func describeReplies(reply lua.LValue, pipeline bool) (replies []string) {
	list, ok := reply.(*lua.LTable)
	if !pipeline || !ok {
		list = lval.NewList([]lua.LValue{reply})
	}
	for _, item := range lval.All(list) {
		var text string
		if pair, ok := item.(*lua.LTable); ok && lval.GetInt(pair, 1) == lua.LFalse {
			text, _ = lval.AsString(lval.GetInt(pair, 2))
		} else if item == luart.Null {
			text = "nil"
		}
		replies = append(replies, text)
	}
	return replies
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
		s.trace.Redis(s.Sent, s.start, failure, s.replies)
	}
	if s.task.Span != nil {
		recordRedis(s.task.Span, s.Sent, s.start, exported)
	}
}
