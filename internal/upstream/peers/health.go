package peers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/net/netio"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/backend"
	"gateway/internal/upstream/balance"
)

// check is one health_check directive.
type check struct {
	Prober
	interval, jitter time.Duration
	fails, passes    int
	port             uint16
	mandatory        bool

	scope *config.Scope
	pos   conf.Pos
	hint  string

	id           balance.Check
	peersChanged signal
	// inherited is whether each address was healthy before a reload.
	inherited map[string]bool
}

// A Prober is the part of a health check that its protocol supplies.
type Prober interface {
	// SetParameter takes a parameter of the directive that is particular to the protocol.
	SetParameter(name, value string) bool
	// Probe asks a peer once, and returns what is wrong with it, if anything.
	Probe(ctx context.Context, addr netio.Addr) error
}

// AddCheck reads a health_check directive. PlaceChecks must follow for the same block, or
// the load fails with the hint.
func (f *Family) AddCheck(l *config.Loader, n *conf.Node, prober Prober, hint string) error {
	h := &check{Prober: prober, peersChanged: make(signal, 1), interval: 5 * time.Second, fails: 1, passes: 1, scope: l.Scope, pos: n.Pos, hint: hint}
	for _, arg := range n.Args {
		if !h.setParameter(arg) {
			return n.BadParameter(arg)
		}
	}
	reg := f.registries.Of(l.Config)
	if reg.unplaced == nil {
		reg.unplaced = map[*config.Scope][]*check{}
	}
	reg.unplaced[l.Scope] = append(reg.unplaced[l.Scope], h)
	return nil
}

func (h *check) setParameter(arg string) (ok bool) {
	name, value, hasValue := strings.Cut(arg, "=")
	number, isNumber := conf.ParseNumber(value)
	duration, isDuration := conf.ParseDuration(value)
	switch name {
	case "interval":
		h.interval, ok = duration, isDuration && duration > 0
	case "jitter":
		h.jitter, ok = duration, isDuration
	case "fails":
		h.fails, ok = int(number), isNumber && number > 0
	case "passes":
		h.passes, ok = int(number), isNumber && number > 0
	case "port":
		h.port, ok = uint16(number), isNumber && number > 0 && number < 1<<16
	case "mandatory":
		h.mandatory, ok = true, !hasValue
	case "persistent": // verdicts always outlive a reload
		ok = !hasValue
	default:
		ok = h.SetParameter(name, value)
	}
	return ok
}

// PlaceChecks gives the checks of the block in hand to the group that it passes to, and
// reports whether there were any.
func (f *Family) PlaceChecks(l *config.Loader, u *Group) bool {
	reg := f.registries.Of(l.Config)
	checks := reg.unplaced[l.Scope]
	u.checks = append(u.checks, checks...)
	delete(reg.unplaced, l.Scope)
	return len(checks) > 0
}

func (reg *registry) refuseUnplacedChecks() error {
	var failures []error
	for _, checks := range reg.unplaced {
		failures = append(failures, &conf.Error{
			Pos: checks[0].pos, Message: "health check requires an upstream",
			Hint: checks[0].hint,
		})
	}
	return errors.Join(failures...)
}

// prepareChecks registers the checks with the group. before may be nil.
func (u *Group) prepareChecks(before *Group) error {
	inherited := map[string]bool{}
	if before != nil && len(before.checks) > 0 {
		for _, peer := range before.balancer.Snapshot(time.Now()) {
			if peer.State != balance.Checking && peer.State != balance.Down {
				inherited[peer.Addr] = peer.State != balance.Unhealthy
			}
		}
	}
	for _, check := range u.checks {
		var ok bool
		check.id, ok = u.balancer.AddCheck(check.mandatory)
		if !ok {
			return &conf.Error{Pos: check.pos, Message: fmt.Sprintf("an upstream can have at most %d health checks", balance.MaxChecks)}
		}
		check.inherited = inherited
		for _, peer := range u.balancer.Peers() {
			if healthy, known := inherited[peer.Name]; known {
				u.balancer.SetHealth(peer, check.id, healthy)
			}
		}
	}
	return nil
}

// run keeps a goroutine on each peer, so that one which hangs delays no other's check.
func (h *check) run(ctx context.Context, u *Group) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	watched := map[*balance.Peer]context.CancelFunc{}
	for {
		present := map[*balance.Peer]context.CancelFunc{}
		for _, peer := range u.balancer.Peers() {
			present[peer] = watched[peer]
			if present[peer] == nil {
				peerCtx, cancel := context.WithCancel(ctx)
				healthy, known := h.inherited[peer.Name]
				present[peer] = cancel
				watchers.Go(func() { h.watch(peerCtx, u, peer, healthy || !known, known || !h.mandatory) })
			}
			delete(watched, peer)
		}
		for _, cancel := range watched {
			cancel()
		}
		watched, h.inherited = present, nil
		select {
		case <-ctx.Done():
			return
		case <-h.peersChanged:
		}
	}
}

// watch checks one peer until ctx ends. Until it is decided, the first result decides.
func (h *check) watch(ctx context.Context, u *Group, peer *balance.Peer, healthy, decided bool) {
	if peer.Server.Down {
		return
	}
	addr := peer.Addr
	if h.port != 0 && addr.IP.IsValid() {
		addr.IP = netip.AddrPortFrom(addr.IP.Addr(), h.port)
	}
	for contrary, pause := 0, time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause + rand.N(h.jitter+1)):
		}
		began := time.Now()
		problem := h.Probe(ctx, addr)
		if ctx.Err() != nil {
			return
		}
		pause = max(h.interval-time.Since(began), 0)
		passed, needed := problem == nil, h.fails
		if passed {
			needed = h.passes
		}
		contrary++
		if decided && passed == healthy {
			contrary = 0
		} else if !decided || contrary >= needed {
			u.balancer.SetHealth(peer, h.id, passed)
			h.report(u, peer, problem)
			healthy, decided, contrary = passed, true, 0
		}
	}
}

func (h *check) report(u *Group, peer *balance.Peer, problem error) {
	if problem == nil {
		h.scope.Log.Logf(errlog.Notice, `peer is healthy, upstream: "%s", peer: %s`, u.Name, peer.Name)
		return
	}
	// The peer may be about to close them, and a request that met that could not be retried safely.
	if u.pool != nil {
		u.pool.Drop(func(c *backend.Conn) bool { return c.Key.Addr == peer.Addr })
	}
	u.lookAgain(peer.Server)
	h.scope.Log.LogAs(errlog.Warn, errlog.Error, nil,
		fmt.Sprintf(`peer is unhealthy: %s, upstream: "%s", peer: %s`, OneLine(problem.Error()), u.Name, peer.Name))
}
