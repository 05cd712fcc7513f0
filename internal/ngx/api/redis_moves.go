package ngxapi

import (
	"context"
	"net/netip"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cosocket"
	"gateway/internal/cosocket/moves"
	"gateway/internal/luart"
	"gateway/internal/ngx/redisclient"
)

// A redisObserver tells a timer's run what a call of gateway.redis does, as a
// cosocket would. A nil one does nothing.
type redisObserver struct {
	run      *moves.Run
	link     cosocket.Link
	commands []redisclient.Command
	fault    cosocket.Fault
}

func observeRedis(L *lua.LState, client *redisclient.Client, commands []redisclient.Command) *redisObserver {
	run := movesOf(luart.TaskOf(L))
	if run == nil {
		return nil
	}
	target, names := client.Named()
	if names == nil || !names.Follow || !names.ReportMoves {
		return nil
	}
	return &redisObserver{run, cosocket.Link{Target: target, Names: names, Reused: true}, commands, run.Fault(target)}
}

// call makes the call unless it is to fail. It runs without the worker's lock.
func (o *redisObserver) call(ctx context.Context, call func(context.Context) redisclient.Reply) redisclient.Reply {
	if o != nil && o.fault != cosocket.NoFault {
		return redisclient.Reply{Failure: o.fault.Err()}
	}
	return call(ctx)
}

func (o *redisObserver) ended(reply redisclient.Reply) {
	if o == nil {
		return
	}
	link := o.link
	if reply.Failure != nil {
		o.run.Failed(link.Target)
		return
	}
	// go-redis does not say which connection it used, but it was one that this answer allows.
	answer := link.Names.Cached(link.Target.Name)
	if answer == nil {
		return
	}
	link.Peer.Answer, link.Peer.Addr.IP = answer, o.run.Last(link.Target)
	if !link.Peer.Addr.IP.IsValid() || answer.Excludes(link.Peer.Addr.IP.Addr()) {
		link.Peer.Addr.IP = netip.AddrPortFrom(answer.Addrs[0], link.Target.Port)
	}
	for _, command := range o.commands {
		words := make([]string, len(command))
		for i, word := range command {
			words[i], _ = word.(string)
		}
		o.run.Ran(link, words)
	}
}
