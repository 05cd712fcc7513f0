package peers

import (
	"gateway/internal/config"
	conf "gateway/internal/config/nginxconf"
	"gateway/internal/upstream/balance"
)

// Affinity keeps a client with one server, which it knows by balance.Peer's ID.
type Affinity interface {
	// Wanted returns the client's server, or "".
	Wanted(s config.Session) string
	// Answered is told whose reply is used, once its head has come.
	Answered(s config.Session, server string)
}

// SetAffinity is for a directive in an upstream block.
func SetAffinity(l *config.Loader, affinity Affinity) { blocks.Of(l.Scope).affinity = affinity }

func parseLeastTime(l *config.Loader, n *conf.Node) (balance.Method, error) {
	if len(n.Args) == 2 && n.Args[1] != "inflight" {
		return 0, n.BadParameter(n.Args[1])
	}
	words := []string{"last_byte", "header"}
	if l.Scope.Kind == conf.StreamUpstream {
		words = []string{"last_byte", "connect", "first_byte"}
	}
	until, err := n.Choice(0, words...)
	blocks.Of(l.Scope).timeWholeReply = until == 0
	return balance.LeastTime, err
}

// answered tells the group's method and affinity that the peer in hand has begun its reply.
func (t *Tries) answered(u *Group) {
	if u.affinity != nil {
		u.affinity.Answered(t.session, t.peer.ID)
	}
	if u.method != balance.LeastTime {
		return
	}
	t.timed = u.timeWholeReply
	if !t.timed {
		u.balancer.Observe(t.peer, t.Elapsed(), t.now())
	}
}
