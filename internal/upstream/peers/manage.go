package peers

import (
	"gateway/internal/config"
	"gateway/internal/upstream/balance"
)

// All returns the upstream blocks of a configuration, and the groups of the hosts that *_pass spells out.
func (f *Family) All(cfg *config.Config) []*Group { return f.registries.Of(cfg).all }

// Balancer returns the group's peers. They are made on first use, since init_by_lua may ask before Finish.
func (u *Group) Balancer() *balance.Group {
	if u.balancer == nil {
		u.balancer = balance.NewGroup(u.method)
		u.balancer.Set(u.members...)
	}
	return u.balancer
}

// Servers returns the block's server directives, in order.
func (u *Group) Servers() []*balance.Server {
	servers := make([]*balance.Server, len(u.members))
	for i, member := range u.members {
		servers[i] = member.Server
	}
	return servers
}
