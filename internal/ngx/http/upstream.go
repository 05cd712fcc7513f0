package ngxhttp

import (
	"slices"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpcore"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/upstream/balance"
	"gateway/internal/upstream/peers"
)

// UpstreamRows returns ngx.upstream, for a family of upstreams. current names the one that a request is passed to.
func UpstreamRows(family *peers.Family, current func(*httpcore.Request) (string, bool)) []ngxapi.Row {
	const module = "ngx.upstream"
	all := func(L *lua.LState) []*peers.Group { return family.All(ngxapi.EnvOf(L).Scope().Config) }
	named := func(count int, complaint string, fn func(*lua.LState, *peers.Group) int) lua.LGFunction {
		return func(L *lua.LState) int {
			if L.GetTop() != count {
				lval.Error(L, complaint)
			}
			name, groups := lval.CheckString(L, 1), all(L)
			if i := slices.IndexFunc(groups, func(u *peers.Group) bool { return u.Name == name }); i >= 0 {
				return fn(L, groups[i])
			}
			return lval.Fail(L, "upstream not found")
		}
	}
	const one = "exactly one argument expected"
	return []ngxapi.Row{
		{Module: module, Name: "get_upstreams", Fn: func(L *lua.LState) int {
			names := lval.NewTable(0, 0)
			for _, u := range all(L) {
				lval.Append(names, lua.LString(u.Name))
			}
			return lval.Return(L, names)
		}},
		{Module: module, Name: "get_servers", Fn: named(1, one, listServers)},
		{Module: module, Name: "get_primary_peers", Fn: named(1, one, listPeers(false))},
		{Module: module, Name: "get_backup_peers", Fn: named(1, one, listPeers(true))},
		{
			Module: module, Name: "set_peer_down", Fn: named(4, "exactly 4 arguments expected", setPeerDown),
			Note: "It holds for all workers, as in an upstream with a zone.", Support: nginxconf.Partial,
		},
		{Module: module, Name: "current_upstream_name", Fn: func(L *lua.LState) int {
			if e := optionalEnv(L); e != nil {
				if name, passed := current(e.Request); passed {
					return lval.Return(L, lua.LString(name))
				}
			}
			return lval.Return(L, lua.LNil)
		}},
	}
}

// serverTable has the fields that a server and its peers share.
func serverTable(name string, server *balance.Server, down bool) *lua.LTable {
	t := lval.NewTable(0, 12)
	lval.SetString(t, "name", lua.LString(name))
	lval.SetString(t, "weight", lval.Int(server.Weight))
	lval.SetString(t, "max_fails", lval.Int(server.MaxFails))
	lval.SetString(t, "fail_timeout", lval.Int(int(server.FailTimeout/time.Second)))
	if down {
		lval.SetString(t, "down", lua.LTrue)
	}
	return t
}

func listServers(L *lua.LState, u *peers.Group) int {
	addresses := map[*balance.Server][]lua.LValue{}
	for _, peer := range u.Balancer().Peers() {
		addresses[peer.Server] = append(addresses[peer.Server], lua.LString(peer.Name))
	}
	list := lval.NewTable(0, 0)
	for _, server := range u.Servers() {
		t := serverTable(server.Name, server, server.Down)
		if own := addresses[server]; len(own) == 1 {
			lval.SetString(t, "addr", own[0])
		} else {
			lval.SetString(t, "addr", lval.NewList(own))
		}
		if server.Backup {
			lval.SetString(t, "backup", lua.LTrue)
		}
		lval.Append(list, t)
	}
	return lval.Return(L, list)
}

func listPeers(backup bool) func(*lua.LState, *peers.Group) int {
	return func(L *lua.LState, u *peers.Group) int {
		list := lval.NewTable(0, 0)
		for id, r := range u.Balancer().Records(backup) {
			t := serverTable(r.Name, r.Server, r.Down)
			lval.SetString(t, "id", lval.Int(id))
			lval.SetString(t, "current_weight", lval.Int(r.CurrentWeight))
			lval.SetString(t, "effective_weight", lval.Int(r.EffectiveWeight))
			lval.SetString(t, "conns", lval.Int(r.Active))
			lval.SetString(t, "fails", lval.Int(r.Fails))
			if !r.FailedAt.IsZero() {
				lval.SetString(t, "accessed", lua.LNumber(r.FailedAt.Unix()))
			}
			if !r.CheckedAt.IsZero() {
				lval.SetString(t, "checked", lua.LNumber(r.CheckedAt.Unix()))
			}
			lval.Append(list, t)
		}
		return lval.Return(L, list)
	}
}

func setPeerDown(L *lua.LState, u *peers.Group) int {
	backup := lval.Truthy(L.Get(2))
	switch {
	case u.Balancer().SetDown(backup, lval.CheckInt(L, 3), lval.Truthy(L.Get(4))):
		return lval.Return(L, lua.LTrue)
	case backup && len(u.Balancer().Records(true)) == 0:
		return lval.Fail(L, "no backup peers")
	}
	return lval.Fail(L, "bad peer id")
}
