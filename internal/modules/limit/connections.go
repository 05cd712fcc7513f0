package limit

import (
	"math"
	"sync"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
)

const connectionOverhead = 36

var connections = newFamily("limit_conn")

// Connections returns ngx_http_limit_conn_module.
func Connections() *config.Module {
	return connections.module(conf.Takes(2), conf.Takes(2), parseConnectionRule, (*settings).limitConnections)
}

func parseConnectionRule(n *conf.Node) (rule, error) {
	count, ok := parseCount(n.Args[1])
	switch {
	case !ok:
		return rule{}, n.Errorf(`invalid number of connections "%s"`, n.Args[1])
	case count > math.MaxUint16:
		return rule{}, n.Errorf("connection limit must be less 65536")
	}
	return rule{zoneName: n.Args[0], connections: count}, nil
}

// fullZone returns a zone that has no room for the request, or nil. The lock is held.
func (c *settings) fullZone(keys []string) *zone {
	for i, u := range c.rules {
		z, key := u.zone, keys[i]
		if open := z.open[key]; key != "" && (open >= u.connections || open == 0 && z.used+cost(connectionOverhead, key) > z.size) {
			return z
		}
	}
	return nil
}

// adjust counts the request in or out, and reports whether it had any key. The lock is held.
func (c *settings) adjust(keys []string, by int64) (counted bool) {
	for i, u := range c.rules {
		z, key := u.zone, keys[i]
		if key == "" {
			continue
		}
		counted = true
		before := z.open[key]
		z.open[key] = before + by
		if before == 0 || before+by == 0 {
			z.used += by * cost(connectionOverhead, key)
		}
		if before+by == 0 {
			delete(z.open, key)
		}
	}
	return counted
}

func (c *settings) release(mu *sync.Mutex, keys []string) {
	mu.Lock()
	defer mu.Unlock()
	c.adjust(keys, -1)
}

func (c *settings) logFull(s config.Session, z *zone) {
	s.Logf(c.logLevel(), `limiting connections%s by zone "%s"`, c.dryRunNote(), z.name)
}

func (c *settings) limitConnections(r *httpcore.Request) httpcore.Result {
	keys, mu := c.keysOf(r, math.MaxUint8, nil), lockOf(r)
	mu.Lock()
	if z := c.fullZone(keys); z != nil {
		outcome, result := c.refusal()
		connections.outcome.Set(r.Main, outcome)
		mu.Unlock()
		c.logFull(r, z)
		return result
	}
	defer mu.Unlock()
	if c.adjust(keys, 1) {
		connections.outcome.Set(r.Main, &passed)
		r.OnEnd(httpcore.CleanerFunc(func(*httpcore.Request) { c.release(mu, keys) }))
	}
	return httpcore.Next
}
