package ngxapi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// addRefusedMethods has the TCP methods of newer releases that are not built fail with a reason.
// They are inherited, so that a script which lists the class finds only methods that work.
func addRefusedMethods(L *lua.LState, class *lua.LTable) {
	refused := lval.Functions{}
	for name, reason := range map[string]string{
		"getfd":           "a socket's descriptor is not given out",
		"getsslctx":       "there is no OpenSSL to point into",
		"getsslpointer":   "there is no OpenSSL to point into",
		"getsslsession":   "use the session that sslhandshake returns",
		"settrustedstore": "use lua_ssl_trusted_certificate",
	} {
		refused[name] = func(L *lua.LState) int { return lval.Fail(L, name+" is not supported: "+reason) }
	}
	parent := refused.Table(L)
	lval.SetString(parent, "__index", parent)
	lval.SetMetatable(L, class, parent)
}
