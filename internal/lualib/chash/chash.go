package chash

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// maxWeight bounds the sum of a ring's weights.
const maxWeight = 100_000

// balancer is the state of an object. The weights are in the object's field nodes, which scripts read.
type balancer struct {
	ring ring
	// ids has the nodes by number, and nil where one was deleted.
	ids []lua.LValue
}

var class = lval.NewClass("chash", (*balancer).clone, (*balancer).visit)

func (b *balancer) clone(copied func(lua.LValue) lua.LValue) *balancer {
	twin := &balancer{ring: b.ring}
	for _, id := range b.ids {
		twin.ids = append(twin.ids, copied(id))
	}
	return twin
}

func (b *balancer) visit(visit func(lua.LValue)) {
	for _, id := range b.ids {
		visit(id)
	}
}

// Open returns the module resty.chash.
func Open(L *lua.LState) lua.LValue {
	return lval.Functions{
		"new": func(L *lua.LState) int {
			b := new(balancer)
			object := class.Object(L, b)
			b.fill(L, object)
			return lval.Return(L, object)
		},
		"reinit": func(L *lua.LState) int {
			class.Self(L).fill(L, lval.CheckTable(L, 1))
			return 0
		},
		"find": func(L *lua.LState) int {
			key := lval.ToString(L, lval.Arg(L, 2))
			return nodeAt(L, func(r ring) int { return r.find(key) })
		},
		"next": func(L *lua.LState) int {
			return nodeAt(L, func(r ring) int { return (lval.CheckInt(L, 2)%len(r) + 1 + len(r)) % len(r) })
		},
		"set":    reweigher(0, func(_, given float64) float64 { return given }),
		"incr":   reweigher(1, func(old, given float64) float64 { return old + given }),
		"decr":   reweigher(1, func(old, given float64) float64 { return old - given }),
		"delete": reweigher(0, func(_, _ float64) float64 { return 0 }),
	}.Module(L, "0.05")
}

func nodeAt(L *lua.LState, index func(ring) int) int {
	b := class.Self(L)
	if len(b.ring) == 0 {
		return lval.Return(L, lua.LNil)
	}
	i := index(b.ring)
	return lval.Return(L, b.ids[b.ring[i].node], lval.Int(i))
}

func checkTotal(L *lua.LState, total float64) {
	if !(total <= maxWeight) {
		lval.Errorf(L, "the weights add up to more than %d", maxWeight)
	}
}

// fill builds the ring of the nodes in argument 2.
func (b *balancer) fill(L *lua.LState, object *lua.LTable) {
	var built balancer
	nodes, total := lval.NewTable(0, 0), 0.0
	for id, value := range lval.All(lval.CheckTable(L, 2)) {
		weight, ok := lval.ToNumber(value)
		if !ok || weight < 0 {
			lval.Errorf(L, "bad weight for node '%s'", lval.ToString(L, id))
		}
		total += weight
		checkTotal(L, total)
		lval.Set(nodes, id, lua.LNumber(weight))
		built.ring = pointsOf(built.ring, int32(len(built.ids)), lval.ToString(L, id), weight)
		built.ids = append(built.ids, id)
	}
	slices.SortFunc(built.ring, byHash)
	*b = built
	lval.SetString(object, "nodes", nodes)
	lval.SetString(object, "npoints", lval.Int(len(b.ring)))
}

// reweigher makes a method that takes a node and a number. A node that is left no weight is deleted.
func reweigher(fallback float64, change func(old, given float64) float64) lua.LGFunction {
	return func(L *lua.LState) int {
		b, object, id := class.Self(L), lval.CheckTable(L, 1), lval.Arg(L, 2)
		lval.CheckKey(L, id)
		nodes := lval.Index(L, object, lua.LString("nodes"))
		old, _ := lval.ToNumber(lval.Index(L, nodes, id))
		given, ok := lval.ToNumber(lval.Arg(L, 3))
		if !ok {
			given = fallback
		}
		weight := max(change(old, given), 0)
		checkTotal(L, float64(len(b.ring))/pointsPerWeight-old+weight)
		node := b.numberOf(id)
		b.ring = b.ring.with(int32(node), lval.ToString(L, id), weight)
		stored := lval.Number(weight)
		b.ids[node] = id
		if weight == 0 {
			b.ids[node], stored = lua.LNil, lua.LNil
		}
		lval.SetIndex(L, nodes, id, stored)
		lval.SetString(object, "npoints", lval.Int(len(b.ring)))
		if weight == old {
			return lval.Return(L, lua.LTrue)
		}
		return 0
	}
}

// numberOf returns a node's number, or a free one.
func (b *balancer) numberOf(id lua.LValue) int {
	for _, sought := range []lua.LValue{id, lua.LNil} {
		if i := slices.Index(b.ids, sought); i >= 0 {
			return i
		}
	}
	b.ids = append(b.ids, lua.LNil)
	return len(b.ids) - 1
}
