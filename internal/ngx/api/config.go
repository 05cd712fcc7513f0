package ngxapi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// The releases whose behaviour is matched, as scripts compare them.
const (
	nginxVersion     = 1022001
	luaVersion       = 10023
	streamLuaVersion = 12
)

func configRows() []Row {
	return []Row{
		{Name: "ngx.config.subsystem", Value: func(L *lua.LState) lua.LValue { return lua.LString(EnvOf(L).Scope().Protocol.String()) }},
		{Name: "ngx.config.debug", Value: Constant(lua.LFalse)},
		{Name: "ngx.config.nginx_version", Value: Constant(lua.LNumber(nginxVersion))},
		{Name: "ngx.config.ngx_lua_version", Value: func(L *lua.LState) lua.LValue {
			if EnvOf(L).inStream() {
				return lua.LNumber(streamLuaVersion)
			}
			return lua.LNumber(luaVersion)
		}},
		{Name: "ngx.config.prefix", Fn: func(L *lua.LState) int {
			return lval.Return(L, lua.LString(EnvOf(L).Scope().Config.Prefix))
		}},
		{Name: "ngx.config.nginx_configure", Fn: func(L *lua.LState) int {
			return lval.Return(L, lua.LString(" --with-threads --with-http_ssl_module --with-http_v2_module"))
		}},
	}
}
