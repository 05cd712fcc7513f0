package ngxapi

import (
	"runtime"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/shdict"
	"gateway/internal/timer/clock"
)

// lockRows is the part of resty.lock that Lua cannot do without __gc: freeing the
// lock of a handler that failed, or forgot to, once its object is collected.
func lockRows() []Row {
	const module, note = "resty.lock.hold", "internal to resty.lock"
	return []Row{
		{Module: module, Name: "new", Note: note, Fn: newLockHold},
		{Module: module, Name: "cancel", Note: note, Fn: func(L *lua.LState) int {
			hold := lockClass.Check(L, 1)
			hold.cleanup.Stop()
			runtime.KeepAlive(hold)
			return 0
		}},
	}
}

type lockHold struct{ cleanup runtime.Cleanup }

var lockClass = lval.NewClass[*lockHold]("lock", lval.Shared, lval.NoValues)

type lockKey struct {
	dict    *shdict.Dict
	name    string
	expires time.Time // zero for never
}

// release leaves an expired lock alone, since it may be another's by now.
func (k lockKey) release() {
	const margin = 10 * time.Millisecond
	if k.expires.IsZero() || k.expires.Sub(clock.Now()) > margin {
		_, _ = k.dict.Store(shdict.Set, k.name, shdict.Value{}, 0, 0) // deleting needs no room
	}
}

// newLockHold takes the dictionary's name, the key and its lifetime in seconds.
func newLockHold(L *lua.LState) int {
	hold := new(lockHold)
	if dict := EnvOf(L).Config().Dicts[lval.CheckString(L, 1)]; dict != nil {
		key := lockKey{dict: dict, name: lval.ToString(L, L.Get(2))}
		if lifetime := Milliseconds(lval.CheckNumber(L, 3)); lifetime > 0 {
			key.expires = clock.Now().Add(lifetime)
		}
		hold.cleanup = runtime.AddCleanup(hold, lockKey.release, key)
	}
	return lval.Return(L, lockClass.New(hold, lua.LNil))
}
