// Package devredis adds to miniredis what the embedded Redis needs to stand in for a
// real one: scripts on our Lua with Redis's libraries, patterns that match bytes,
// ROLE and INFO. It opens no listener and knows no configuration.
//
// miniredis has no way to replace a command, and its lock, transactions and choice of
// database are private. But it runs a script inside all three. So each command of ours
// is sent to it as a one-line script that calls back here.
package devredis

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
)

type extension struct {
	store *miniredis.Miniredis
	// server is the store's, which it gives out only under its lock.
	server *server.Server
	// secret names the command that stub calls, and starts that command's reply.
	secret, stub string
	// queued has, for each client that has sent a command of ours, whether one may wait for EXEC.
	queued sync.Map
	// scripts is by SHA-1, and guarded by the store's lock.
	scripts map[string]string
}

// Extend takes the command hook of a store that has started. Any AUTH is then accepted.
func Extend(store *miniredis.Miniredis) error {
	e := &extension{store: store, server: store.Server(), secret: rand.Text(), scripts: map[string]string{}}
	e.stub = "return redis.call('" + e.secret + "', ARGV[1])"
	e.server.SetPreHook(e.intercept)
	return e.server.Register(e.secret, e.calledBack)
}

// request is a command on its way through the stub.
type request struct {
	Words [][]byte
	Resp3 bool
}

func (e *extension) intercept(peer *server.Peer, name string, args ...string) (done bool) {
	words := append([]string{name}, args...)
	switch {
	case name == "AUTH" && len(args) > 0:
		peer.WriteOK()
	case name == "PSUBSCRIBE" && slices.ContainsFunc(args, e.breaksStore):
		peer.WriteError("ERR the embedded Redis subscribes only to patterns that are UTF-8, with ranges in order")
	case name == "EXEC" && e.queued.CompareAndSwap(peer, true, false):
		e.forward(peer, words)
	case name == "EVAL" && len(args) > 0 && args[0] == e.stub || handlerOf(words) == nil:
		return false
	default:
		if _, known := e.queued.Swap(peer, true); !known {
			peer.OnDisconnect(func() { e.queued.Delete(peer) })
		}
		r := request{Resp3: peer.Resp3}
		for _, word := range words {
			r.Words = append(r.Words, []byte(word))
		}
		text, _ := json.Marshal(r) // Bytes and a boolean always encode.
		e.forward(peer, []string{"EVAL", e.stub, "0", string(text)})
	}
	return true
}

// forward runs a command as peer, and unwraps the stub's replies in what it answers.
func (e *extension) forward(peer *server.Peer, words []string) {
	rest := capture(peer, peer.Resp3, func(out *server.Peer) { e.server.Dispatch(out, words) })
	for {
		before, after, found := strings.Cut(rest, "\r\n"+e.secret)
		if !found {
			peer.WriteRaw(rest)
			return
		}
		head := strings.LastIndexByte(before, '$')
		size, _ := strconv.Atoi(before[head+1:]) // The store wrote it.
		size -= len(e.secret)
		peer.WriteRaw(before[:head] + after[:size])
		rest = after[size+len("\r\n"):]
	}
}

// capture returns what write sends to a peer that has the session of another.
func capture(session *server.Peer, resp3 bool, write func(out *server.Peer)) string {
	var text bytes.Buffer
	out := server.NewPeer(bufio.NewWriter(&text))
	out.Ctx, out.Resp3 = session.Ctx, resp3
	write(out)
	out.Flush()
	session.Ctx = out.Ctx
	return text.String()
}

// calledBack runs with the store's lock, and peer's commands do not take it again.
func (e *extension) calledBack(peer *server.Peer, _ string, args []string) {
	var r request
	_ = json.Unmarshal([]byte(args[0]), &r) // intercept wrote it.
	var words []string
	for _, word := range r.Words {
		words = append(words, string(word))
	}
	peer.WriteBulk(e.secret + e.call(peer, r.Resp3, words))
}

// call returns the reply to any command. The store's lock is held.
func (e *extension) call(session *server.Peer, resp3 bool, words []string) string {
	return capture(session, resp3, func(out *server.Peer) {
		if handle := handlerOf(words); handle != nil {
			handle(e, out, words)
		} else {
			e.server.Dispatch(out, words)
		}
	})
}

type handler func(e *extension, out *server.Peer, words []string)

// handlerOf returns nil for a command that the store runs. The first word is in upper case.
func handlerOf(words []string) handler {
	switch words[0] {
	case "EVAL", "EVAL_RO", "EVALSHA", "EVALSHA_RO":
		return (*extension).eval
	case "SCRIPT":
		return (*extension).script
	case "ROLE":
		return (*extension).role
	case "INFO":
		return (*extension).info
	}
	if len(patternsIn(words)) > 0 {
		return (*extension).filter
	}
	return nil
}

func wrongNumber(name string) string {
	return "ERR wrong number of arguments for '" + strings.ToLower(name) + "' command"
}
