package balance

import (
	"crypto/md5"
	"encoding/hex"
	"slices"
	"time"
)

// peerID is what names a peer to clients. It is nginx's, so their cookies stay good after a swap.
func peerID(server *Server, address string) string {
	if server.Route != "" {
		return server.Route
	}
	sum := md5.Sum([]byte(address))
	return hex.EncodeToString(sum[:])
}

// pickWanted returns the primary peer that the client had before, if it is usable.
func (g *Group) pickWanted(s *Search, now time.Time) *Peer {
	if s.Wanted == "" {
		return nil
	}
	i := slices.IndexFunc(g.primary, func(p *Peer) bool { return p.ID == s.Wanted && s.allows(p, now) })
	if i < 0 {
		return nil
	}
	return g.primary[i]
}
