package upstream

import (
	"context"
	"slices"
	"time"

	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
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

// follower keeps the peers of one `server NAME resolve` in step with DNS.
type follower struct {
	server  *balance.Server
	address dial.Target
	pos     conf.Pos
	// doubted asks for a second look, after a peer has failed.
	doubted httpcore.Signal

	// These belong to run.
	answer  *resolver.Answer
	addrs   []netio.Addr
	problem string
}

// run calls settled after the first lookup, and returns when ctx ends.
func (f *follower) run(ctx context.Context, u *Upstream, settled func()) {
	names, tick := u.scope.Names(), time.NewTicker(followEvery)
	defer tick.Stop()
	f.look(ctx, u)
	for settled(); ; f.look(ctx, u) {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-f.doubted:
			if f.answer != nil && names.Follow {
				names.Recheck(ctx, f.answer) // its answer is cached for the next look
			}
		}
	}
}

// look keeps the last addresses unless DNS says that the name has none.
func (f *follower) look(ctx context.Context, u *Upstream) {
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

func (f *follower) set(u *Upstream, addrs []netio.Addr) {
	if slices.Equal(addrs, f.addrs) {
		return
	}
	f.addrs = addrs
	if gone := u.group.Set(balance.Member{Server: f.server, Addrs: addrs}); u.pool != nil {
		u.pool.Drop(func(c *backend.Conn) bool { return slices.Contains(gone, c.Key.Addr) })
	}
	for _, check := range u.checks {
		check.peersChanged.Interrupt()
	}
}

// doubt has the name of a server that failed looked up again, if it is followed.
func (u *Upstream) doubt(server *balance.Server) {
	for _, f := range u.followers {
		if f.server == server {
			f.doubted.Interrupt()
		}
	}
}

// takeAddresses starts the followed servers with the addresses that they had before a reload.
func (u *Upstream) takeAddresses(before *Upstream) {
	for _, f := range u.followers {
		var addrs []netio.Addr
		for _, peer := range before.group.Peers() {
			if peer.Server.Name == f.server.Name && !slices.Contains(addrs, peer.Addr) {
				addrs = append(addrs, peer.Addr)
			}
		}
		f.set(u, addrs)
	}
}
