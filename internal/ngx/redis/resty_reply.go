package ngxredis

import (
	"errors"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cosocket"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/net/resp"
	"gateway/internal/ngx/api"
)

// A redisReply is the two results of a command: a value and nil, false and
// Redis's error, or nil and the connection's.
type redisReply struct{ value, problem lua.LValue }

func redisFailure(err error) redisReply { return redisReply{lua.LNil, lua.LString(err.Error())} }

func (r redisReply) failed() bool { return lval.IsNil(r.value) }

const (
	// maxReplyDepth is far beyond any reply of Redis's own.
	maxReplyDepth = 1000
	// maxReplyHint keeps an array's claimed length from claiming memory.
	maxReplyHint = 4096
)

var (
	redisOK         lua.LValue = lua.LString("OK")
	errReplyTooDeep            = errors.New("reply nested too deeply")
)

// readReply reads one reply, which is inside depth others.
func (s client) readReply(L *lua.LState, depth int) redisReply {
	item, err := s.readItem(L)
	switch {
	case err != nil:
		// After a timeout the reply may still come, and must not be taken for the
		// next one. Only a subscriber between two messages can carry on.
		if errors.Is(err, cosocket.ErrTimeout) && (s.state().subscribed == nil || depth > 0) {
			s.Drop()
		}
		return redisFailure(err)
	case item.Null:
		return redisReply{luart.Null, lua.LNil}
	case item.Kind == resp.Array:
		return s.readReplies(L, int(item.Int), depth+1)
	case item.Kind == resp.Integer:
		return redisReply{lval.Number(float64(item.Int)), lua.LNil}
	case item.Kind == resp.Failure:
		return redisReply{lua.LFalse, lua.LString(item.Text)}
	case string(item.Text) == "OK":
		return redisReply{redisOK, lua.LNil}
	}
	return redisReply{lval.Text(item.Text), lua.LNil}
}

// readReplies reads a list, in which an error of Redis's is {false, message}.
func (s client) readReplies(L *lua.LState, n, depth int) redisReply {
	if depth > maxReplyDepth {
		s.Drop()
		return redisFailure(errReplyTooDeep)
	}
	items := make([]lua.LValue, 0, min(n, maxReplyHint))
	for range n {
		reply := s.readReply(L, depth)
		if reply.failed() {
			return reply
		}
		if !lval.Truthy(reply.value) {
			reply.value = lval.NewList([]lua.LValue{lua.LFalse, reply.problem})
		}
		items = append(items, reply.value)
	}
	return redisReply{lval.NewList(items), lua.LNil}
}

func (s client) readItem(L *lua.LState) (resp.Item, error) {
	c := ngxapi.CallerOf(L)
	if err := s.ReadyToReceive(L, c); err != nil {
		return resp.Item{}, err
	}
	for {
		have := s.Buffered()
		item, size, err := resp.Parse(have)
		if size <= len(have) {
			s.Consume(size)
			return item, err
		}
		if err := s.Fill(c, size-len(have)); err != nil {
			return item, err
		}
	}
}
