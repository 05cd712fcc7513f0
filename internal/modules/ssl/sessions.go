package ssl

import (
	"fmt"
	"strings"
	"time"

	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/shdict"
)

// OpenSSL's own cache is sized in sessions.
const builtinSessions, sessionSize = 20480, 512

func setSessionCache(l *config.Loader, n *conf.Node) error {
	s, spec := key.Of(l.Scope), ""
	s.sessions = nil
	for _, arg := range n.Args {
		kind, rest, hasRest := strings.Cut(arg, ":")
		count, isNumber := conf.ParseNumber(rest)
		switch {
		case arg == "off" || arg == "none":
		case kind == "shared":
			spec = rest
		case kind != "builtin" || hasRest && !isNumber:
			return n.Errorf(`invalid session cache "%s"`, arg)
		case spec == "":
			if count == 0 {
				count = builtinSessions
			}
			spec = fmt.Sprintf("builtin %d:%d", count, max(min(count, 1<<20), 128)*sessionSize)
		}
	}
	if spec == "" {
		return nil
	}
	zone, err := l.CacheZone(n, spec)
	s.sessions = sessionZone{zone}
	return err
}

// sessionZone implements tlsopt.Store. A session that is lost costs a full handshake.
type sessionZone struct{ *shdict.Dict }

func (z sessionZone) Keep(id, session []byte, life time.Duration) {
	_, _ = z.Store(shdict.Set, string(id), shdict.String(string(session)), max(life.Milliseconds(), 1), 0)
}

func (z sessionZone) Find(id []byte) []byte {
	item, _ := z.Get(string(id), nil)
	return item.Data
}
