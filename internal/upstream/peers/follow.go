package peers

import (
	"context"
	"slices"
	"time"

	conf "gateway/internal/config/nginxconf"
	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/net/resolver"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/backend"
	"gateway/internal/upstream/balance"
)

// followEvery is how often a followed name is asked of the resolver, whose cache answers
// until the name's time is up.
const followEvery = 500 * time.Millisecond

// signal wakes a goroutine, now or when it next waits.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// follower keeps the peers of one `server NAME resolve` in step with DNS.
type follower struct {
	server  *balance.Server
	address dial.Target
	pos     conf.Pos
	// recheck asks for a second look, after a peer has failed.
	recheck signal

	// These belong to run.
	answer  *resolver.Answer
	addrs   []netio.Addr
	problem string
}

// run calls settled after the first lookup, and returns when ctx ends.
func (f *follower) run(ctx context.Context, u *Group, settled func()) {
	names, tick := u.scope.Names(), time.NewTicker(followEvery)
	defer tick.Stop()
	f.look(ctx, u)
	for settled(); ; f.look(ctx, u) {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-f.recheck:
			if f.answer != nil && names.Follow {
				names.Recheck(ctx, f.answer) // its answer is cached for the next look
			}
		}
	}
}

// look keeps the last addresses unless DNS says that the name has none.
func (f *follower) look(ctx context.Context, u *Group) {
	answer, err := u.scope.Names().Lookup(ctx, f.address.Name)
	switch {
	case ctx.Err() != nil:
		return
	case err == nil:
		f.answer, f.problem = answer, ""
		f.set(u, withPort(answer.Addrs, f.address.Port))
		return
	case resolver.IsNotFound(err):
		f.answer = nil
		f.set(u, nil)
	}
	if problem := err.Error(); problem != f.problem {
		f.problem = problem
		u.scope.Log.Logf(errlog.Error, `%s, upstream: "%s"`, problem, u.Name)
	}
}

func (f *follower) set(u *Group, addrs []netio.Addr) {
	if slices.Equal(addrs, f.addrs) {
		return
	}
	f.addrs = addrs
	if gone := u.balancer.Set(balance.Member{Server: f.server, Addrs: addrs}); u.pool != nil {
		u.pool.Drop(func(c *backend.Conn) bool { return slices.Contains(gone, c.Key.Addr) })
	}
	for _, check := range u.checks {
		check.peersChanged.raise()
	}
}

// lookAgain has the name of a server that failed looked up again, if it is followed.
func (u *Group) lookAgain(server *balance.Server) {
	for _, f := range u.followers {
		if f.server == server {
			f.recheck.raise()
		}
	}
}

// takeAddresses starts the followed servers with the addresses that they had before a reload.
func (u *Group) takeAddresses(before *Group) {
	for _, f := range u.followers {
		var addrs []netio.Addr
		for _, peer := range before.balancer.Peers() {
			if peer.Server.Name == f.server.Name && !slices.Contains(addrs, peer.Addr) {
				addrs = append(addrs, peer.Addr)
			}
		}
		f.set(u, addrs)
	}
}
