package upstream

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
	"gateway/internal/http/httpcore"
	"gateway/internal/sys/errlog"
	"gateway/internal/upstream/backend"
	"gateway/internal/upstream/balance"
)

// healthCheck is one health_check directive.
type healthCheck struct {
	interval, jitter time.Duration
	fails, passes    int
	uri              string
	port             uint16
	mandatory        bool

	scope *config.Scope
	pos   conf.Pos

	// These are set once the location's pass is known.
	options      *Options
	id           balance.Check
	peersChanged httpcore.Signal
	// inherited is whether each address was healthy before a reload.
	inherited map[string]bool
}

func setHealthCheck(l *config.Loader, n *conf.Node) error {
	check := &healthCheck{interval: 5 * time.Second, fails: 1, passes: 1, uri: "/", scope: l.Scope, pos: n.Pos}
	for _, arg := range n.Args {
		if name, _, _ := strings.Cut(arg, "="); name == "match" || name == "type" || strings.HasPrefix(name, "grpc_") {
			return n.Errorf(`the "%s" parameter is not supported: a check is an HTTP GET that passes on 2xx or 3xx`, name)
		}
		if !check.setParameter(arg) {
			return n.BadParameter(arg)
		}
	}
	reg := registries.Of(l.Config)
	if reg.unplaced == nil {
		reg.unplaced = map[*config.Scope][]*healthCheck{}
	}
	reg.unplaced[l.Scope] = append(reg.unplaced[l.Scope], check)
	return nil
}

func (h *healthCheck) setParameter(arg string) (ok bool) {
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
	case "uri":
		h.uri, ok = value, strings.HasPrefix(value, "/") && GuardWord(value) == value
	case "mandatory":
		h.mandatory, ok = true, !hasValue
	case "persistent": // verdicts always outlive a reload
		ok = !hasValue
	case "keepalive_time": // each check has a connection of its own
		ok = isDuration
	}
	return ok
}

// placeChecks gives the checks of the block in hand to the upstream that it passes to.
func (o *Options) placeChecks(l *config.Loader) {
	reg := registries.Of(l.Config)
	if t := o.Pass.Fixed; t != nil && t.upstream.chooser == nil {
		for _, check := range reg.unplaced[l.Scope] {
			check.options, check.peersChanged = o, httpcore.NewSignal()
			t.upstream.checks = append(t.upstream.checks, check)
		}
		delete(reg.unplaced, l.Scope)
	}
}

func (reg *registry) refuseUnplacedChecks() error {
	var failures []error
	for _, checks := range reg.unplaced {
		failures = append(failures, &conf.Error{
			Pos: checks[0].pos, Message: "health check requires an upstream",
			Hint: "the location needs proxy_pass or grpc_pass, without variables or balancer_by_lua",
		})
	}
	return errors.Join(failures...)
}

// prepareChecks registers the checks with the group. before may be nil.
func (u *Upstream) prepareChecks(before *Upstream) error {
	inherited := map[string]bool{}
	if before != nil && len(before.checks) > 0 {
		for _, peer := range before.group.Snapshot(time.Now()) {
			if peer.State != balance.Checking && peer.State != balance.Down {
				inherited[peer.Addr] = peer.State != balance.Unhealthy
			}
		}
	}
	for _, check := range u.checks {
		var ok bool
		check.id, ok = u.group.AddCheck(check.mandatory)
		if !ok {
			return &conf.Error{Pos: check.pos, Message: fmt.Sprintf("an upstream can have at most %d health checks", balance.MaxChecks)}
		}
		check.inherited = inherited
		for _, peer := range u.group.Peers() {
			if healthy, known := inherited[peer.Name]; known {
				u.group.SetHealth(peer, check.id, healthy)
			}
		}
	}
	return nil
}

// run keeps a goroutine on each peer, so that one which hangs delays no other's check.
func (h *healthCheck) run(ctx context.Context, u *Upstream) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	watched := map[*balance.Peer]context.CancelFunc{}
	for {
		present := map[*balance.Peer]context.CancelFunc{}
		for _, peer := range u.group.Peers() {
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
func (h *healthCheck) watch(ctx context.Context, u *Upstream, peer *balance.Peer, healthy, decided bool) {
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
		problem := h.probe(ctx, addr)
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
			u.group.SetHealth(peer, h.id, passed)
			h.report(u, peer, problem)
			healthy, decided, contrary = passed, true, 0
		}
	}
}

func (h *healthCheck) report(u *Upstream, peer *balance.Peer, problem error) {
	if problem == nil {
		h.scope.Log.Logf(errlog.Notice, `peer is healthy, upstream: "%s", peer: %s`, u.Name, peer.Name)
		return
	}
	// The peer may be about to close them, and a request that met that could not be retried safely.
	if u.pool != nil {
		u.pool.Drop(func(c *backend.Conn) bool { return c.Key.Addr == peer.Addr })
	}
	u.doubt(peer.Server)
	h.scope.Log.LogAs(errlog.Warn, errlog.Error, nil,
		fmt.Sprintf(`peer is unhealthy: %s, upstream: "%s", peer: %s`, oneLine(problem.Error()), u.Name, peer.Name))
}
