package ngxapi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/luart/lval"
	"gateway/internal/sys/health"
)

var conditions = config.NewState[health.Conditions]()

// HealthOf returns the conditions that a configuration's scripts have set.
func HealthOf(c *config.Config) *health.Conditions { return conditions.Of(c) }

func healthRows() []Row {
	return []Row{{
		Module: "gateway.health", Name: "set", Fn: healthSet,
		Support: nginxconf.Extension, Note: "See [operations](monitoring.md#readiness).",
	}}
}

func healthSet(L *lua.LState) int {
	name, ok, reason := lval.CheckString(L, 1), lua.LVAsBool(lval.CheckAny(L, 2)), lval.OptString(L, 3, "")
	if err := HealthOf(EnvOf(L).Scope().Config).Set(name, ok, reason); err != nil {
		return lval.Fail(L, err.Error())
	}
	return lval.Return(L, lua.LTrue)
}
