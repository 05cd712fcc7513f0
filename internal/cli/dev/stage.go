package dev

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"gateway/internal/app/status"
)

// maxEvents is how many rehearsed actions the page shows.
const maxEvents = 20

// stage is the gateway's surroundings, on which outages are rehearsed.
type stage struct {
	redis *movableRedis
	dns   *embeddedDNS
	// embedded is nil with --redis, and demo outside the example.
	embedded *embeddedRedis
	demo     *backend

	mu     sync.Mutex // held through an action
	events []status.Event
}

func (s *Session) setStage() (err error) {
	st := &stage{redis: &movableRedis{names: append([]string{RedisName}, s.opts.RedisNames...), server: ownRedis(s.opts.Redis)}}
	s.stage = st
	if s.opts.Redis == "" {
		st.embedded, err = startEmbeddedRedis(s.opts.RedisPort, s.preferredRedisPort)
		if errors.Is(err, syscall.EADDRINUSE) {
			addr := netip.AddrPortFrom(loopback, s.opts.RedisPort)
			return inUse(addr, fmt.Sprintf("--redis-port %d", freePortAfter(addr)))
		} else if err != nil {
			return fmt.Errorf("starting Redis: %w", err)
		}
		s.onClose(st.embedded.close)
		st.redis.server = st.embedded
	} else if conn, err := st.redis.server.dial(); err != nil {
		return fmt.Errorf("no Redis answers at %s; start it, or leave out --redis for the embedded one (%w)", s.opts.Redis, err)
	} else {
		_ = conn.Close()
	}
	if err := st.redis.move(); err != nil {
		return fmt.Errorf("starting Redis: %w", err)
	}
	s.onClose(st.redis.close)
	st.dns, err = startDNS(s.opts.Hosts, st.redis)
	if err != nil {
		return fmt.Errorf("starting DNS: %w", err)
	}
	s.onClose(st.dns.close)
	if isExample(s.opts.Prefix) {
		st.demo, err = startBackend()
		if err != nil {
			return fmt.Errorf("starting the demo backend: %w", err)
		}
		s.onClose(st.demo.close)
		if err := st.demo.register(st.redis.server); err != nil {
			s.terminal.fact("warning", err.Error())
		}
	}
	return s.seed()
}

// act carries out an action, and returns what happened.
func (st *stage) act(name string) (string, error) {
	switch name {
	case "move-redis":
		err := st.redis.move()
		return fmt.Sprintf("Redis moved to %s with its data", st.redis.current.Load().ip), err
	case "move-redis-empty":
		err := st.moveEmpty()
		return fmt.Sprintf("Redis moved to %s and lost its data", st.redis.current.Load().ip), err
	case "freeze-redis":
		st.redis.current.Load().freeze()
		return "Redis is frozen: it keeps its connections and answers nothing", nil
	case "thaw-redis":
		st.redis.current.Load().thaw()
		return "Redis answers again", nil
	case "fail-dns":
		st.dns.failing.Store(true)
		return "DNS fails every lookup", nil
	case "restore-dns":
		st.dns.failing.Store(false)
		return "DNS answers again", nil
	}
	return "", status.ErrNoSuchAction
}

func (st *stage) moveEmpty() error {
	if st.embedded == nil {
		return errors.New("the Redis given with --redis is yours, and is never emptied")
	}
	if err := st.empty(); err != nil {
		return err
	}
	return st.redis.move()
}

func (st *stage) empty() error {
	const place = "emptying Redis"
	if err := runCommands(st.embedded, []command{{place, []string{"FLUSHALL"}}, {place, []string{"SCRIPT", "FLUSH"}}}); err != nil {
		return err
	}
	// The demo backend announces itself again, as a service would.
	if st.demo != nil {
		return st.demo.register(st.embedded)
	}
	return nil
}

// pageSide implements status.Dev.
type pageSide struct{ *Session }

func (p pageSide) Rehearse(name string) (string, error) {
	st := p.stage
	st.mu.Lock()
	defer st.mu.Unlock()
	if name == addressesAction {
		return st.addresses()
	}
	text, err := st.act(name)
	if err != nil {
		return "", err
	}
	st.events = prepend(st.events, status.Event{Time: time.Now(), Text: text}, maxEvents)
	p.terminal.event("drill", text)
	return text, nil
}

func (p pageSide) Report() *status.DevReport {
	st := p.stage
	st.mu.Lock()
	defer st.mu.Unlock()
	relay := st.redis.current.Load()
	return &status.DevReport{
		URLs: p.urls(), DNSFailing: st.dns.failing.Load(), Events: append([]status.Event{}, st.events...), Requests: p.requests.newestFirst(),
		Redis: status.RedisReport{Names: st.redis.names, Address: relay.ip, Frozen: relay.frozen(), Embedded: st.embedded != nil},
	}
}

// prepend puts item first in a list of at most limit.
func prepend[T any](list []T, item T, limit int) []T {
	return slices.Insert(list[:min(len(list), limit-1)], 0, item)
}
