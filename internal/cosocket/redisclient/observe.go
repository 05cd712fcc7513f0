package redisclient

import (
	"context"
	"net/netip"

	"gateway/internal/cosocket"
	"gateway/internal/cosocket/moves"
	"gateway/internal/net/resp"
)

// An Observer tells a timer's run what a call of gateway.redis does, as a
// cosocket would. A nil one does nothing.
type Observer struct {
	run      *moves.Run
	link     cosocket.Link
	commands []Command
	fault    cosocket.Fault
}

// Observe returns the Observer of a call. run is nil outside timers.
func (c *Client) Observe(run *moves.Run, commands []Command) *Observer {
	if run == nil {
		return nil
	}
	target, names := c.Named()
	if names == nil || !names.Follow || !names.ReportMoves {
		return nil
	}
	return &Observer{run, cosocket.Link{Target: target, Names: names, Reused: true}, commands, run.Fault(target)}
}

// Call makes the call unless it is to fail. It runs without the worker's lock.
func (o *Observer) Call(ctx context.Context, call func(context.Context) Reply) Reply {
	if o != nil && o.fault != cosocket.NoFault {
		return Reply{Failure: o.fault.Err()}
	}
	return call(ctx)
}

// Ended reports the reply.
func (o *Observer) Ended(reply Reply) {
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

// TallyErrors notes the errors in a reply of gateway.redis, and in those of a pipeline.
func TallyErrors(tally *resp.Tally, value any) {
	switch value := value.(type) {
	case error:
		tally.Failed(value.Error())
	case []any:
		for _, item := range value {
			TallyErrors(tally, item)
		}
	}
}
