package ngxapi

import (
	"math"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/net/dial"
	"gateway/internal/net/netio"
	"gateway/internal/upstream/balance"
)

// BalancerRows returns ngx.balancer, for a protocol's phase. choiceOf returns what the script
// is to fill in, and proxying reports whether the session has gone to an upstream.
func BalancerRows(phase *luart.Phase, choiceOf func(*lua.LState) *balance.Choice, proxying func(*lua.LState) bool) []Row {
	// As in lua-resty-core, a call in the wrong phase returns its error and does not raise it.
	row := func(name string, refusal []lua.LValue, fn func(*lua.LState, *balance.Choice) int) Row {
		return Row{Module: "ngx.balancer", Name: name, Phases: phase.Bit, OwnCheck: true, Fn: func(L *lua.LState) int {
			if luart.TaskOf(L).Phase == luart.Init {
				lval.Error(L, "no request found")
			}
			switch {
			case luart.TaskOf(L).Phase == phase:
				return fn(L, choiceOf(L))
			case !proxying(L):
				return lval.Return(L, refusal...) + lval.Return(L, lua.LString("no upstream found"))
			}
			return lval.Return(L, refusal...) + lval.Return(L, lua.LString("API disabled in the current context"))
		}}
	}
	null := []lua.LValue{lua.LNil}
	return []Row{
		row("set_current_peer", null, setCurrentPeer),
		row("set_more_tries", null, setMoreTries),
		row("get_last_failure", []lua.LValue{lua.LNil, lua.LNil}, getLastFailure),
		row("set_timeouts", []lua.LValue{lua.LFalse}, setBalancerTimeouts),
		row("recreate_request", null, func(L *lua.LState, choice *balance.Choice) int {
			choice.Recreate = true
			return lval.Return(L, lua.LTrue)
		}),
		row("enable_keepalive", null, enableKeepalive),
		row("bind_to_local_addr", null, bindToLocalAddr),
		row("set_upstream_tls", null, func(L *lua.LState, choice *balance.Choice) int {
			on := L.Get(1)
			choice.TLS = lua.LVAsBool(on) && on != lua.LNumber(0)
			return lval.Return(L, lua.LTrue)
		}),
	}
}

// peerAddress reads an address, and returns what is wrong with it in nginx's words.
func peerAddress(host string, port uint16) (addr netio.Addr, problem string) {
	target, problem := dial.ReadTarget(host, port)
	if problem == "" && target.Name != "" {
		problem = "no host allowed"
	}
	return target.Addr, problem
}

func setCurrentPeer(L *lua.LState, choice *balance.Choice) int {
	host, port := lval.CheckString(L, 1), lval.OptNumber(L, 2, 0)
	if !(port >= 0 && port <= math.MaxUint16) {
		return lval.Fail(L, "invalid port")
	}
	addr, problem := peerAddress(host, uint16(port))
	if problem != "" {
		return lval.Fail(L, problem)
	}
	choice.Addr, choice.ServerName = addr, lval.OptString(L, 3, "")
	return lval.Return(L, lua.LTrue)
}

func setMoreTries(L *lua.LState, choice *balance.Choice) int {
	count := max(lval.CheckInt(L, 1), 0)
	choice.MoreTries = min(count, choice.TriesAllowed)
	if choice.MoreTries < count {
		return lval.Return(L, lua.LTrue, lua.LString("reduced tries due to limit"))
	}
	return lval.Return(L, lua.LTrue)
}

func getLastFailure(L *lua.LState, choice *balance.Choice) int {
	if choice.LastFailure == "" {
		return lval.Return(L, lua.LNil)
	}
	return lval.Return(L, lua.LString(choice.LastFailure), lval.Int(choice.LastStatus))
}

func setBalancerTimeouts(L *lua.LState, choice *balance.Choice) int {
	next := choice.Timeouts
	for i, timeout := range [...]*time.Duration{&next.Connect, &next.Send, &next.Read} {
		arg := L.Get(i + 1)
		if !lua.LVAsBool(arg) {
			continue
		}
		if seconds, ok := arg.(lua.LNumber); !ok || !(seconds > 0) {
			lval.Errorf(L, "bad %s timeout", [...]string{"connect", "send", "read"}[i])
		} else if given := Milliseconds(float64(seconds)); given > 0 {
			*timeout = given
		}
	}
	choice.Timeouts = next
	return lval.Return(L, lua.LTrue)
}

func enableKeepalive(L *lua.LState, choice *balance.Choice) int {
	idle, requests := lval.OptNumber(L, 1, 60), lval.OptInt(L, 2, 100)
	switch {
	case !(idle >= 0):
		lval.ArgError(L, 1, "expected >= 0")
	case requests < 0:
		lval.ArgError(L, 2, "expected >= 0")
	case choice.Addr == netio.Addr{}:
		return lval.Fail(L, "no current peer set")
	}
	choice.Keep, choice.Reuse = true, balance.Reuse{Idle: Milliseconds(idle), Requests: requests}
	return lval.Return(L, lua.LTrue)
}

func bindToLocalAddr(L *lua.LState, choice *balance.Choice) int {
	text := lval.CheckString(L, 1)
	addr, problem := peerAddress(text, 0)
	if problem != "" || !addr.IP.IsValid() {
		return lval.Fail(L, "invalid addr "+text)
	}
	choice.Local = addr.IP
	return lval.Return(L, lua.LTrue)
}
