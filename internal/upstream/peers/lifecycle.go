package peers

import (
	"context"
	"slices"
	"sync"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/net/connpool"
	"gateway/internal/upstream/backend"
	"gateway/internal/upstream/balance"
)

// Finish is for the module's Finish: it makes the groups ready, and has them started and stopped.
func (f *Family) Finish(l *config.Loader) error {
	reg, previous := f.registries.Of(l.Config), new(registry)
	if err := reg.refuseUnplacedChecks(); err != nil {
		return err
	}
	if l.Previous != nil {
		previous = f.registries.Of(l.Previous)
	}
	reg.dynamic = previous.dynamic
	if reg.dynamic == nil {
		reg.dynamic = new(results)
	}
	before := map[string]*Group{}
	for _, u := range previous.all {
		before[u.Name] = u
	}
	for _, u := range reg.all {
		if err := u.build(f.workers(l.Config), before[u.Name]); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	stop := func() {
		cancel()
		for _, u := range reg.all {
			if u.pool != nil {
				u.pool.Close()
			}
		}
	}
	l.Config.AddHooks(config.Hooks{Start: func() { reg.start(ctx) }, Drain: stop, Close: func() {
		stop()
		reg.background.Wait()
	}})
	return nil
}

// build makes the upstream ready for requests. before is its namesake in the configuration
// that is being replaced, or nil.
func (u *Group) build(workers int, before *Group) error {
	if !slices.ContainsFunc(u.members, func(m balance.Member) bool { return !m.Server.Backup }) {
		return &conf.Error{Pos: u.scope.Pos, Message: `no servers in upstream "` + u.Name + `"`}
	}
	if names := u.scope.Names(); len(u.followers) > 0 && names.Resolver == nil && !names.Env.Fallback {
		return &conf.Error{Pos: u.followers[0].pos, Message: `no resolver defined to resolve names at run time in upstream "` + u.Name + `"`}
	}
	u.balancer, u.results = u.Balancer(), new(results)
	if before != nil {
		u.results = before.results
		u.takeAddresses(before)
	}
	size := u.keepalive
	if size == 0 && u.script != nil {
		size = u.scriptKeepalive
	}
	if size > 0 {
		u.pool = connpool.New[backend.Key, *backend.Conn](size*workers, nil)
	}
	return u.prepareChecks(before)
}

// firstLookups is how long the first request is held back for the names that are followed.
const firstLookups = 500 * time.Millisecond

func (reg *registry) start(ctx context.Context) {
	var unsettled sync.WaitGroup
	for _, u := range reg.all {
		for _, f := range u.followers {
			unsettled.Add(1)
			reg.background.Go(func() { f.run(ctx, u, unsettled.Done) })
		}
		for _, check := range u.checks {
			reg.background.Go(func() { check.run(ctx, u) })
		}
	}
	settled := make(chan struct{})
	reg.background.Go(func() {
		unsettled.Wait()
		close(settled)
	})
	select {
	case <-settled:
	case <-time.After(firstLookups):
	}
}
