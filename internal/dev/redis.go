package dev

import (
	"net/netip"
	"time"

	"github.com/alicebob/miniredis/v2"
)

// RedisName leads to the embedded Redis, on any port.
const RedisName = "redis.dev.test"

// redisIP is what DNS gives for RedisName. Nothing listens there: dials are redirected.
var redisIP = netip.AddrFrom4([4]byte{127, 63, 79, 1})

type embeddedRedis struct {
	server *miniredis.Miniredis
	addr   netip.AddrPort
	closed chan struct{}
}

func startRedis() (*embeddedRedis, error) {
	server, err := miniredis.Run()
	if err != nil {
		return nil, err
	}
	r := &embeddedRedis{server: server, addr: server.Server().Addr().AddrPort(), closed: make(chan struct{})}
	go r.keepTime()
	return r, nil
}

// keepTime makes keys expire, which in miniredis they do only when told.
func (r *embeddedRedis) keepTime() {
	ticker := time.NewTicker(50 * time.Millisecond)
	defer ticker.Stop()
	for last := time.Now(); ; {
		select {
		case now := <-ticker.C:
			r.server.FastForward(now.Sub(last))
			last = now
		case <-r.closed:
			return
		}
	}
}

func (r *embeddedRedis) redirect(addr netip.AddrPort) netip.AddrPort {
	if addr.Addr() == redisIP {
		return r.addr
	}
	return addr
}

func (r *embeddedRedis) close() {
	close(r.closed)
	r.server.Close()
}
