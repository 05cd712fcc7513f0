package ngxredis

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// A redisSubscription is the state of a client that has subscribed.
type redisSubscription struct {
	channels [2]int // by channelKind
	// messages arrived while a command waited for its reply.
	messages []*lua.LTable
}

// channelKind tells SUBSCRIBE and its kin from PSUBSCRIBE and its kin.
type channelKind int

const (
	plainChannels channelKind = iota
	patternChannels
)

func (k channelKind) prefix() string { return [...]string{"", "p"}[k] }

// classify reports whether reply is a list that starts with word or "p"+word.
func classify(reply lua.LValue, word string) (list *lua.LTable, kind channelKind, ok bool) {
	list, ok = reply.(*lua.LTable)
	if !ok {
		return nil, 0, false
	}
	first, _ := lval.GetInt(list, 1).(lua.LString)
	if len(first) > 0 && first[0] == 'p' {
		first, kind = first[1:], patternChannels
	}
	return list, kind, string(first) == word
}

// readAnswer reads the reply to a command, and sets aside messages that come first.
func (s client) readAnswer(L *lua.LState) redisReply {
	for {
		reply := s.readReply(L, 0)
		sub := s.state().subscribed
		if sub == nil {
			return reply
		}
		message, _, ok := classify(reply.value, "message")
		if !ok {
			return reply
		}
		sub.messages = append(sub.messages, message)
	}
}

// noteConfirmation keeps count of the channels, and ends the subscription with the last.
func (s client) noteConfirmation(reply lua.LValue) {
	sub := s.state().subscribed
	if sub == nil {
		return
	}
	list, kind, left := classify(reply, "unsubscribe")
	if left {
		sub.messages = slices.DeleteFunc(sub.messages, func(message *lua.LTable) bool {
			_, its, _ := classify(message, "message")
			return its == kind && lval.GetInt(message, 2) == lval.GetInt(list, 2)
		})
	} else if _, _, joined := classify(reply, "subscribe"); !joined {
		return
	}
	// Redis's own total is right even if a channel was named twice, or never joined.
	total, _ := lval.GetInt(list, 3).(lua.LNumber)
	sub.channels[kind] = max(0, int(total)-sub.channels[1-kind])
	if total == 0 {
		s.edit().subscribed = nil
	}
}

func (k channelKind) subscribe(s client, L *lua.LState) int {
	if s.state().subscribed == nil {
		s.edit().subscribed = new(redisSubscription)
	}
	return k.change(s, L, "subscribe")
}

func (k channelKind) unsubscribe(s client, L *lua.LState) int {
	if s.state().subscribed == nil {
		return lval.Fail(L, "not subscribed")
	}
	return k.change(s, L, "unsubscribe")
}

// change returns the confirmation of a command, or a list if there are several:
// one for each channel named or, if none is, for each that had been joined.
func (k channelKind) change(s client, L *lua.LState, verb string) int {
	named := L.GetTop() - 1
	if s.state().pipeline != nil {
		s.command(L, k.prefix()+verb, lval.Args(L)[1:])
		return lval.Return(L, lua.LNil, lua.LNil)
	}
	var confirmations []lua.LValue
	for reply := s.exchange(L, k.prefix()+verb, lval.Args(L)[1:]); ; reply = s.readAnswer(L) {
		if !lval.Truthy(reply.value) {
			return lval.Return(L, lua.LNil, reply.problem)
		}
		s.noteConfirmation(reply.value)
		confirmations = append(confirmations, reply.value)
		sub := s.state().subscribed
		if len(confirmations) == named || named == 0 && (sub == nil || sub.channels[k] == 0) {
			break
		}
	}
	if len(confirmations) == 1 {
		return lval.Return(L, confirmations[0])
	}
	return lval.Return(L, lval.NewList(confirmations))
}

func redisReadMessage(s client, L *lua.LState) int {
	sub := s.state().subscribed
	if sub == nil {
		return lval.Fail(L, "not subscribed")
	}
	if len(sub.messages) > 0 {
		message := sub.messages[0]
		sub.messages[0], sub.messages = nil, sub.messages[1:]
		return lval.Return(L, message)
	}
	s.Patient = true
	reply := s.readReply(L, 0)
	s.Patient = false
	s.noteConfirmation(reply.value)
	return lval.Return(L, reply.value, reply.problem)
}
