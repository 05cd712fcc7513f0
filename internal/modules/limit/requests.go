package limit

import (
	"math"
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/sys/errlog"
	"gateway/internal/timer/clock"
)

var requests = newFamily("limit_req")

// Requests returns ngx_http_limit_req_module.
func Requests() *config.Module {
	return requests.module(conf.Takes(3), conf.Between(1, 3), parseRequestRule, (*settings).limitRequests)
}

func parseCount(text string) (int64, bool) {
	n, ok := conf.ParseNumber(text)
	return n, ok && n > 0 && n <= math.MaxInt32
}

func parseRate(text string) (int64, bool) {
	if count, ok := strings.CutSuffix(text, "r/m"); ok {
		n, ok := parseCount(count)
		return n * 1000 / 60, ok
	}
	n, ok := parseCount(strings.TrimSuffix(text, "r/s"))
	return n * 1000, ok
}

func parseRequestRule(n *conf.Node) (u rule, err error) {
	for _, arg := range n.Args {
		name, value, _ := strings.Cut(arg, "=")
		switch count, ok := parseCount(value); {
		case name == "zone":
			u.zoneName = value
		case arg == "nodelay":
			u.delay = math.MaxInt64
		case name != "burst" && name != "delay":
			return u, n.BadParameter(arg)
		case !ok:
			return u, n.Errorf(`invalid %s value "%s"`, name, arg)
		case name == "burst":
			u.burst = count * 1000
		default:
			u.delay = count * 1000
		}
	}
	if u.zoneName == "" {
		err = n.Errorf(`"%s" must have "zone" parameter`, n.Name)
	}
	return u, err
}

// verdict is what the zones make of a request.
type verdict struct {
	zone    *zone // the one that refuses it, or that delays it longest
	excess  int64
	refused bool
	wait    time.Duration
	counted bool
}

// admit counts a request in every zone, unless one of them refuses it. The lock is held.
func (c *settings) admit(keys []string, now time.Time) (v verdict) {
	for i, u := range c.rules {
		if excess := u.zone.excess(keys[i], now); keys[i] != "" && excess > u.burst {
			return verdict{zone: u.zone, excess: excess, refused: true}
		}
	}
	for i, u := range c.rules {
		if keys[i] == "" {
			continue
		}
		excess := u.zone.count(keys[i], now)
		v.counted = true
		if excess > u.delay {
			if wait := time.Duration((excess-u.delay)*1000/u.zone.rate) * time.Millisecond; wait > v.wait {
				v.zone, v.excess, v.wait = u.zone, excess, wait
			}
		}
	}
	return v
}

func (c *settings) limitRequests(r *httpcore.Request) httpcore.Result {
	var room [4]string
	keys, mu := c.keysOf(r, math.MaxUint16, room[:0]), lockOf(r)
	mu.Lock()
	v := c.admit(keys, clock.Now())
	outcome, result := &passed, httpcore.Next
	switch {
	case v.refused:
		outcome, result = c.refusal()
	case v.wait > 0 && c.dryRun:
		outcome = &delayedDryRun
	case v.wait > 0:
		outcome = &delayed
	case !v.counted:
		outcome = nil
	}
	requests.outcome.Set(r.Main, outcome)
	mu.Unlock()
	if v.zone == nil {
		return result
	}
	note := strings.TrimSuffix(c.dryRunNote(), ",")
	if v.refused {
		r.Logf(c.logLevel(), `limiting requests%s, excess: %d.%03d by zone "%s"`, note, v.excess/1000, v.excess%1000, v.zone.name)
		return result
	}
	r.Logf(min(c.logLevel()+1, errlog.Info), `delaying request%s, excess: %d.%03d, by zone "%s"`,
		note, v.excess/1000, v.excess%1000, v.zone.name)
	if !c.dryRun {
		if err := r.Sleep(v.wait, true); err != nil {
			return httpcore.Outcome(err)
		}
	}
	return httpcore.Next
}
