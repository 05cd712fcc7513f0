package ngxhttp

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/http/httpcore"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
)

func respRows() []ngxapi.Row {
	field := func(name string, get func(*lua.LState) lua.LValue, set func(*lua.LState, lua.LValue)) ngxapi.Row {
		return ngxapi.Row{Name: name, Phases: WithRequest, OwnCheck: true, Get: get, Set: set}
	}
	inModule := func(row ngxapi.Row) ngxapi.Row {
		row.Module = "ngx.resp"
		return row
	}
	return []ngxapi.Row{
		ngxapi.ProxyRow("ngx.header", WithRequest, getResponseHeader, setResponseHeader),
		field("ngx.status", func(L *lua.LState) lua.LValue { return lval.Int(RequestOf(L).FinalStatus()) }, setStatus),
		field("ngx.headers_sent", func(L *lua.LState) lua.LValue { return lval.Bool(RequestOf(L).HeaderSent()) }, nil),
		requestRow("ngx.resp.get_headers", getResponseHeaders),
		inModule(requestRow("add_header", addResponseHeader)),
		inModule(requestRow("set_status", setStatusAndReason)),
	}
}

func setStatus(L *lua.LState, value lua.LValue) {
	x := exchangeOf(L)
	number, ok := lval.ToNumber(value)
	if !ok || number < 0 || number > 999 {
		lval.Error(L, "invalid HTTP status code "+lval.RawString(value))
	}
	x.SetStatus(lval.ToInt(number), "")
}

func setStatusAndReason(L *lua.LState) int {
	status := lval.CheckInt(L, 1)
	if status < 100 || status > 999 {
		return lval.Errorf(L, "invalid HTTP status code %d", status)
	}
	exchangeOf(L).SetStatus(status, lval.OptString(L, 2, ""))
	return 0
}

func getResponseHeader(L *lua.LState) int {
	x := exchangeOf(L)
	var storage [4]string
	values := x.Request.Out.AppendValues(storage[:0], x.HeaderName(ngxapi.TextOf(L, L.Get(2))))
	switch len(values) {
	case 0:
		return lval.Return(L, lua.LNil)
	case 1:
		return lval.Return(L, ngxapi.StringCacheOf(L).Box(values[0]))
	}
	items := make([]lua.LValue, len(values))
	for i, value := range values {
		items[i] = lval.Piece(value)
	}
	return lval.Return(L, lval.NewList(items))
}

func setResponseHeader(L *lua.LState) int {
	var storage [4]string
	return raiseIf(L, exchangeOf(L).SetHeader(ngxapi.TextOf(L, L.Get(2)), appendHeaderValues(storage[:0], L, 3), true))
}

func addResponseHeader(L *lua.LState) int {
	x := exchangeOf(L)
	if lval.IsNil(L.Get(2)) {
		return lval.Error(L, "invalid header value")
	}
	values := appendHeaderValues(nil, L, 2)
	if len(values) == 0 {
		return 0
	}
	return raiseIf(L, x.SetHeader(ngxapi.TextOf(L, L.Get(1)), values, false))
}

func getResponseHeaders(L *lua.LState) int {
	limit, raw := lval.OptInt(L, 1, ngxapi.DefaultMaxArgs), lval.Truthy(L.Get(2))
	r := RequestOf(L)
	headers := newHeaderTable(L, len(r.Out.Headers)+4, raw)
	count := 0
	add := func(name, value string) {
		count++
		headers.add(name, value)
	}
	out := &r.Out
	if out.ContentType != "" {
		add("content-type", out.FullContentType())
	}
	for _, name := range [...]string{"content-length", "location", "connection", "transfer-encoding"} {
		if value, ok := r.ImpliedHeader(name); ok {
			add(name, value)
		}
	}
	for _, field := range out.Headers {
		if httpcore.Omitted(field) {
			continue
		}
		if limit > 0 && count >= limit {
			return lval.Return(L, headers.table, truncated)
		}
		add(field.Name, field.Value)
	}
	return lval.Return(L, headers.table)
}
