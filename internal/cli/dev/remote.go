package dev

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"time"

	"github.com/valyala/fasthttp"

	"gateway/internal/net/resolver"
)

// addressesAction is how `gateway run --dev` finds the surroundings. It changes nothing.
const addressesAction = "addresses"

// addresses says where the surroundings are now.
type addresses struct {
	DNS netip.AddrPort `json:"dns"`
	// Redis is what DNS answers for Redis, and Relay what to dial in its place.
	Redis netip.Addr     `json:"redis"`
	Relay netip.AddrPort `json:"relay"`
}

func (st *stage) addresses() (string, error) {
	ip := st.redis.current.Load().ip
	text, err := json.Marshal(addresses{st.dns.addr, ip, st.redis.redirect(netip.AddrPortFrom(ip, 0))})
	return string(text), err
}

func askAddresses(status string) (found addresses, err error) {
	var request fasthttp.Request
	var reply fasthttp.Response
	request.Header.SetMethod(fasthttp.MethodPost)
	request.SetRequestURI("http://" + status + "/dev/" + addressesAction)
	request.SetConnectionClose()
	if err := (&fasthttp.Client{DialDualStack: true}).DoTimeout(&request, &reply, 10*time.Second); err != nil {
		return found, err
	}
	if json.Unmarshal(reply.Body(), &found) != nil || !found.DNS.IsValid() {
		return found, fmt.Errorf("something else answered, with status %d", reply.StatusCode())
	}
	return found, nil
}

// NamesOf lets another process resolve names as the `gateway dev` with this status address does.
func NamesOf(status string) (*resolver.Env, error) {
	first, err := askAddresses(status)
	if err != nil {
		return nil, fmt.Errorf("no `gateway dev` has its status page at %s; start one, or name its port with --dev=PORT (%w)", status, err)
	}
	return &resolver.Env{Servers: []netip.AddrPort{first.DNS}, Fallback: true, Redirect: func(addr netip.AddrPort) netip.AddrPort {
		if !redisRange.Contains(addr.Addr()) {
			return addr
		}
		// A drill may have moved Redis.
		if now, err := askAddresses(status); err == nil && now.Redis == addr.Addr() {
			return now.Relay
		}
		return netip.AddrPortFrom(loopback, 0)
	}}, nil
}
