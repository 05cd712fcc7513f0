package ngxhttp

import (
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/http/httphead"
	"gateway/internal/http/uri"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/luahttp"
	"gateway/internal/sys/ascii"
	"gateway/internal/sys/errlog"
)

// exiting are the phases of ngx.exit.
var exiting = responding | luart.Timer.Bit | luahttp.HeaderFilter.Bit | luahttp.Balancer.Bit |
	luahttp.SSLClientHello.Bit | luahttp.SSLCert.Bit | luahttp.SSLSessionStore.Bit | luahttp.SSLSessionFetch.Bit

func controlRows() []ngxapi.Row {
	return append(outputRows(),
		ngxapi.Row{Name: "ngx.exit", Phases: exiting, OwnCheck: true, Fn: exitHandler},
		noted(respondingRow("ngx.exec", execHandler), "Control characters in the query are escaped."),
		respondingRow("ngx.redirect", redirectClient),
		respondingRow("ngx.on_abort", onAbort),
	)
}

func exitHandler(L *lua.LState) int {
	code := lval.CheckInt(L, 1)
	if code == luahttp.CodeAgain || code == luahttp.CodeDone {
		return lval.Error(L, "bad argument to 'ngx.exit': does not accept NGX_AGAIN or NGX_DONE")
	}
	t, e := ngxapi.CheckPhase(L, exiting), optionalEnv(L)
	if e == nil {
		t.Exit(code)
	}
	return raiseIf(L, e.Exchange.Exit(t, code))
}

// leavingTask is respondingTask for a binding that ends the handler.
func leavingTask(L *lua.LState) (*luart.Task, *luahttp.Exchange) {
	t, x := respondingTask(L)
	if t.PendingSubrequests() {
		raiseIf(L, luahttp.ErrPendingSubrequests)
	}
	return t, x
}

func execHandler(L *lua.LState) int {
	lval.CheckCount(L, 1, 2, "expecting one or two arguments, but got %d")
	target := lval.CheckString(L, 1)
	if target == "" {
		return lval.Error(L, "The uri argument is empty")
	}
	t, x := leavingTask(L)
	path, args, safe := uri.SplitInternal(target)
	if !safe {
		t.Logf(errlog.Error, `unsafe URI "%s" was detected`, escapeForLog(target))
		return lval.Error(L, "unsafe uri")
	}
	if !lval.IsNil(L.Get(2)) {
		args = joinQueries(args, checkQuery(L, 2))
	}
	if x.HeadersSent() {
		return lval.Error(L, "attempt to call ngx.exec after sending out response headers")
	}
	x.Exec(t, path, escapeQuery(args))
	return 0
}

// checkQuery returns argument n, a query string or a table of arguments.
func checkQuery(L *lua.LState, n int) string {
	query, ok := toQuery(L, L.Get(n))
	if !ok {
		lval.ArgError(L, n, "string, number, or table expected, but got "+lval.TypeName(L.Get(n)))
	}
	return query
}

func toQuery(L *lua.LState, v lua.LValue) (string, bool) {
	if t, ok := v.(*lua.LTable); ok {
		return ngxapi.EncodeArgs(L, t), true
	}
	return lval.AsString(v)
}

func joinQueries(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "&" + second
}

// escapeQuery keeps a script's query from breaking the request line that a
// proxy builds from it. Spaces stay, since scripts read them back.
func escapeQuery(query string) string { return httphead.EscapeValue(query) }

func redirectClient(L *lua.LState) int {
	lval.CheckCount(L, 1, 2, "expecting one or two arguments")
	target, status := lval.CheckString(L, 1), 302
	if L.GetTop() == 2 {
		status = lval.CheckInt(L, 2)
	}
	if !slices.Contains([]int{301, 302, 303, 307, 308}, status) {
		return lval.Error(L, "only ngx.HTTP_MOVED_TEMPORARILY, ngx.HTTP_MOVED_PERMANENTLY, ngx.HTTP_PERMANENT_REDIRECT, "+
			"ngx.HTTP_SEE_OTHER, and ngx.HTTP_TEMPORARY_REDIRECT are allowed")
	}
	t, x := leavingTask(L)
	if x.HeadersSent() {
		return lval.Error(L, "attempt to call ngx.redirect after sending out the headers")
	}
	if c, found := controlByte(target); found {
		return lval.Errorf(L, `unsafe byte "0x%02x" in redirect uri "%s"`, c, escapeForLog(target))
	}
	x.Redirect(t, target, status)
	return 0
}

func controlByte(s string) (c byte, found bool) {
	for i := range len(s) {
		if ascii.IsControl(s[i]) {
			return s[i], true
		}
	}
	return 0, false
}

func escapeForLog(s string) string {
	var text strings.Builder
	for _, c := range []byte(s) {
		if c < ' ' || c >= 0x7f || c == '"' || c == '\\' {
			fmt.Fprintf(&text, `\x%02X`, c)
		} else {
			text.WriteByte(c)
		}
	}
	return text.String()
}

func onAbort(L *lua.LState) int {
	t, x := respondingTask(L)
	return ngxapi.OnAbort(L, t, x.Options().CheckClientAbort)
}
