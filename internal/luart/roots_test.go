package luart

import (
	"testing"

	lua "github.com/yuin/gopher-lua"
)

const generators = `
	function generator()
		local co = coroutine.create(function() coroutine.yield() end)
		coroutine.resume(co)
		return co
	end
	function churn() for _ = 1, 2000 do generator() end end`

func TestRootKeepsACoroutineUntilReleased(t *testing.T) {
	t.Parallel()
	r := newRig(Limits{})
	defer r.Close()
	r.run(generators)
	roots, values := make([]Root, 3), make([]lua.LValue, 3)
	for i := range roots {
		values[i] = r.run("return generator()").Value
		roots[i].Set(r.main, values[i])
	}
	alive := []bool{true, true, true}
	for _, released := range []int{1, 2, 0} {
		roots[released].Release()
		alive[released] = false
		r.run("churn()")
		for i, value := range values {
			if got := toCoroutine(value).status == suspended; got != alive[i] {
				t.Errorf("after releasing %d: coroutine %d alive: %v", released, i, got)
			}
		}
	}
}

func TestCoroutineInAThreadsEnvironmentSurvives(t *testing.T) {
	t.Parallel()
	r := newRig(Limits{})
	defer r.Close()
	r.expect(t, generators+`
		setfenv(0, setmetatable({kept = generator()}, {__index = _G}))
		churn()
		return coroutine.status(getfenv(0).kept)`, "suspended")
}
