package ngxhttp

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/http/httpcore"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/luahttp"
)

func reqRows() []ngxapi.Row {
	return append(reqBodyRows(),
		ngxapi.Row{Name: "ngx.is_subrequest", Phases: WithRequest, OwnCheck: true, Get: func(L *lua.LState) lua.LValue {
			return lval.Bool(RequestOf(L).IsSubrequest())
		}},
		requestRow("ngx.req.is_internal", func(L *lua.LState) int { return lval.Return(L, lval.Bool(RequestOf(L).Internal)) }),
		ngxapi.Row{Name: "ngx.req.start_time", Phases: luart.AnyPhase &^ (luart.Init.Bit | luart.Thread.Bit), Fn: startTime},
		requestRow("ngx.req.http_version", func(L *lua.LState) int {
			return lval.Return(L, lval.Number(float64(RequestOf(L).Version)/10))
		}),
		requestRow("ngx.req.raw_header", rawHeader),
		requestRow("ngx.req.get_method", func(L *lua.LState) int { return lval.Return(L, ngxapi.StringCacheOf(L).Box(RequestOf(L).Method)) }),
		requestRow("ngx.req.set_method", setMethod),
		requestRow("ngx.req.set_uri", setURI),
		requestRow("ngx.req.set_uri_args", setURIArgs),
		requestRow("ngx.req.get_uri_args", getURIArgs),
		requestRow("ngx.req.get_headers", getRequestHeaders),
		requestRow("ngx.req.set_header", func(L *lua.LState) int { return setRequestHeader(L, true) }),
		requestRow("ngx.req.clear_header", func(L *lua.LState) int {
			return raiseIf(L, exchangeOf(L).SetRequestHeader(ngxapi.TextOf(L, L.Get(1)), nil, true))
		}),
		ngxapi.Row{Name: "ngx.req.socket", Phases: luahttp.Rewrite.Bit | luahttp.ServerRewrite.Bit | luahttp.Access.Bit | luahttp.Content.Bit, Fn: reqSocket,
			Note: "Also reads the body of an HTTP/2 request, which nginx refuses."},
		ngxapi.Row{Module: "ngx.req", Name: "add_header", Phases: WithRequest, OwnCheck: true, Fn: func(L *lua.LState) int {
			return setRequestHeader(L, false)
		}},
	)
}

func startTime(L *lua.LState) int {
	var ms int64
	if e := optionalEnv(L); e != nil {
		ms = e.Request.Start.UnixMilli()
	}
	return lval.Return(L, lval.Number(float64(ms)/1000))
}

func rawHeader(L *lua.LState) int {
	r := RequestOf(L).Main
	if r.Version == httpcore.HTTP2 {
		return lval.Error(L, "http2 requests not supported yet")
	}
	head := r.RawHead
	if lval.Truthy(L.Get(1)) {
		_, head, _ = strings.Cut(head, "\n")
	}
	return lval.Return(L, lua.LString(head))
}

// methodName returns the method for a constant such as ngx.HTTP_GET, or "".
func methodName(constant int) string {
	methods := [...]string{
		"GET", "HEAD", "POST", "PUT", "DELETE", "MKCOL", "COPY", "MOVE",
		"OPTIONS", "PROPFIND", "PROPPATCH", "LOCK", "UNLOCK", "PATCH", "TRACE",
	}
	for i, name := range methods {
		if constant == 2<<i {
			return name
		}
	}
	return ""
}

func setMethod(L *lua.LState) int {
	constant, ok := L.Get(1).(lua.LNumber)
	if !ok {
		return lval.Error(L, "bad method number")
	}
	r, name := RequestOf(L), methodName(lval.ToInt(float64(constant)))
	if name == "" {
		return lval.Error(L, "unsupported HTTP method: "+lval.RawString(constant))
	}
	r.Method = name
	return 0
}

func setURI(L *lua.LState) int {
	n := lval.CheckCount(L, 1, 3, "expecting 1, 2 or 3 arguments but seen %d")
	r, path := RequestOf(L), lval.CheckString(L, 1)
	if path == "" {
		return lval.Error(L, "attempt to use zero-length uri")
	}
	binary := n == 3 && lval.CheckBool(L, 3)
	if c, found := controlByte(path); found && !binary {
		return lval.Errorf(L, `unsafe byte "0x%02x" in uri "%s" (maybe you want to set the 'binary' argument?)`, c, escapeForLog(path))
	}
	if n >= 2 && lval.CheckBool(L, 2) {
		ngxapi.CheckPhase(L, luahttp.Rewrite.Bit|luahttp.ServerRewrite.Bit)
		t, x := leavingTask(L)
		x.Jump(t, path)
	}
	r.SetURI(path, false)
	return 0
}

func setURIArgs(L *lua.LState) int {
	lval.CheckCount(L, 1, 1, "expecting 1 argument but seen %d")
	RequestOf(L).SetArgs(blankEscaper.Replace(escapeQuery(checkQuery(L, 1))))
	return 0
}

var blankEscaper = strings.NewReplacer(" ", "%20", "\t", "%09")

// limitArgument returns the most items that argument n asks for, where 0 is all.
func limitArgument(L *lua.LState, n int) int {
	if !lval.Truthy(L.Get(n)) {
		return ngxapi.DefaultMaxArgs
	}
	if limit := lval.CheckInt(L, n); limit >= 0 {
		return limit
	}
	return ngxapi.DefaultMaxArgs
}

func getURIArgs(L *lua.LState) int {
	// The query is copied, so that an argument which a script keeps does not keep the request's head.
	query, limit := strings.Clone(RequestOf(L).Args), limitArgument(L, 1)
	if !lval.Truthy(L.Get(2)) {
		return pushArgs(L, lval.NewTable(0, 0), query, limit)
	}
	reused := lval.CheckTable(L, 2)
	lval.Clear(reused)
	return pushArgs(L, reused, query, limit)
}

func pushArgs(L *lua.LState, args *lua.LTable, query string, limit int) int {
	if ngxapi.DecodeArgs(L, args, query, limit) {
		return lval.Return(L, args, truncated)
	}
	return lval.Return(L, args)
}

func getRequestHeaders(L *lua.LState) int {
	fields, limit := RequestOf(L).Headers, limitArgument(L, 1)
	cut := limit > 0 && len(fields) > limit
	if cut {
		fields = fields[:limit]
	}
	headers := newHeaderTable(L, len(fields), lval.Truthy(L.Get(2)))
	for _, field := range fields {
		headers.add(field.Name, field.Value)
	}
	if cut {
		return lval.Return(L, headers.table, truncated)
	}
	return lval.Return(L, headers.table)
}

func setRequestHeader(L *lua.LState, replace bool) int {
	if lval.IsNil(L.Get(1)) {
		return lval.Error(L, "bad 'name' argument: string expected, got nil")
	}
	var storage [4]string
	values := appendHeaderValues(storage[:0], L, 2)
	switch {
	case replace || len(values) > 0:
		return raiseIf(L, exchangeOf(L).SetRequestHeader(ngxapi.TextOf(L, L.Get(1)), values, replace))
	case lval.IsNil(L.Get(2)):
		return lval.Error(L, "bad 'value' argument: string or table expected, got nil")
	}
	return lval.Error(L, "bad 'value' argument: non-empty table expected")
}
