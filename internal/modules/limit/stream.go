package limit

import (
	"math"
	"slices"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/stream/streamcore"
)

var (
	// streams is a family of its own, since its keys have stream variables.
	streams       = &family{name: "limit_conn", settings: config.NewSettings[settings](nil)}
	streamCounted streamcore.Local[counted]
)

// counted is a stream's places in the zones.
type counted struct {
	outcome *string
	places  []place
}

type place struct {
	zone *zone
	key  string
}

// Streams returns ngx_stream_limit_conn_module.
func Streams() *config.Module {
	return &config.Module{
		Name: "stream_limit_conn", Protocol: conf.Stream,
		Directives: streams.directives(conf.Stream, streamcore.Anywhere, conf.Takes(2), conf.Takes(2), parseConnectionRule),
		Variables: config.Variables[*streamcore.Session]{{Name: "limit_conn_status", Get: func(s *streamcore.Session) (string, bool) {
			if c := streamCounted.Get(s); c != nil {
				return *c.outcome, true
			}
			return "", false
		}}},
		Attach: func(l *config.Loader, s *config.Scope) error {
			c := streams.settings.Of(s)
			if c.rules != nil {
				streamcore.ScopeOf(s).Handle(streamcore.PreAccess, c.limitStreams)
			}
			return streams.findZones(l, c)
		},
	}
}

func (c *settings) limitStreams(s *streamcore.Session) streamcore.Status {
	var places []place
	if earlier := streamCounted.Get(s); earlier != nil {
		places = earlier.places
	}
	// A server that a name chose adds its limits to the default server's, and a place is taken only once.
	keys, mu := c.keysOf(s, math.MaxUint8, nil), lockOf(s)
	held := make([]string, len(keys))
	for i, u := range c.rules {
		if slices.Contains(places, place{u.zone, keys[i]}) {
			held[i] = keys[i]
		}
	}
	mu.Lock()
	c.adjust(held, -1)
	full := c.fullZone(keys)
	c.adjust(held, 1)
	for i, u := range c.rules {
		if held[i] != "" {
			keys[i] = ""
		} else if keys[i] != "" {
			places = append(places, place{u.zone, keys[i]})
		}
	}
	admitted := full == nil && c.adjust(keys, 1)
	mu.Unlock()
	if admitted {
		streamCounted.Set(s, &counted{&passed, places})
		s.OnEnd(func() { c.release(mu, keys) })
	}
	if full == nil {
		return streamcore.Next
	}
	outcome, _ := c.refusal()
	streamCounted.Set(s, &counted{outcome: outcome})
	c.logFull(s, full)
	if c.dryRun {
		return streamcore.Next
	}
	return streamcore.Unavailable
}
