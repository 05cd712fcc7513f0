// Package ngxclient binds gateway.http to httpclient. It knows no protocol's session.
package ngxclient

import (
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/config/nginxconf"
	"gateway/internal/http/httpclient"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/sys/ascii"
)

// Clients holds the connection pools of gateway.http, which all workers share.
var Clients = config.NewState[httpclient.Set]()

// The defaults of gateway.http's options.
const (
	httpTimeout = 10 * time.Second
	httpMaxBody = 16 << 20
)

// Rows returns the module.
func Rows() []ngxapi.Row {
	return []ngxapi.Row{{
		Module: "gateway.http", Name: "request", Fn: httpRequest, Phases: luart.Yieldable,
		Support: nginxconf.Extension, Note: "See [the HTTP client](http-client.md).",
	}}
}

func httpRequest(L *lua.LState) int {
	url, options, scope := lval.CheckString(L, 1), lval.OptTable(L, 2), ngxapi.EnvOf(L).Scope()
	call := httpclient.NewCall()
	call.Options = httpclient.Options{Names: scope.Names(), Sockets: ngxapi.SocketSettings.Of(scope), Verify: true}
	call.Timeout, call.MaxBody = httpTimeout, httpMaxBody
	err := call.SetURL(url)
	if err == nil && options != nil {
		err = setHTTPOptions(L, call, options)
	}
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	defer call.Release()
	task := luart.TaskOf(L)
	if trace := ngxapi.TraceOf(task); trace != nil {
		start, method := time.Now(), call.Method()
		defer func() {
			if err != nil {
				trace.HTTP(method, url, start, 0, err.Error())
			} else {
				trace.HTTP(method, url, start, call.Response.StatusCode(), "")
			}
		}()
	}
	task.Wait(luart.Wait{On: call.Stopper(), Op: "gateway.http " + call.Host()}, func() { err = Clients.Of(scope.Config).Do(call, task.Span) })
	if err != nil {
		task.SocketFailed()
		return lval.Fail(L, err.Error())
	}
	response := lval.NewTable(0, 3)
	lval.SetString(response, "status", lval.Int(call.Response.StatusCode()))
	lval.SetString(response, "headers", httpHeaders(L, call))
	lval.SetString(response, "body", lua.LString(call.Response.Body()))
	return lval.Return(L, response)
}

// setHTTPOptions raises an error for a name that it does not know, so that a misspelt
// one cannot pass in silence. It returns one for a value that may have come from a request.
func setHTTPOptions(L *lua.LState, call *httpclient.Call, options *lua.LTable) (err error) {
	for key, value := range lval.All(options) {
		name := lval.RawString(key)
		var text string
		ok := true
		switch name {
		case "method":
			text, ok = lval.AsString(value)
			err = call.SetMethod(text)
		case "body":
			text, ok = lval.AsString(value)
			call.SetBody(text)
		case "server_name":
			call.ServerName, ok = lval.AsString(value)
		case "tls_verify":
			call.Verify, ok = lval.Truthy(value), value.Type() == lua.LTBool
		case "timeout":
			call.Timeout = time.Duration(httpLimit(L, name, value)) * time.Millisecond
		case "connect_timeout":
			call.ConnectTimeout = time.Duration(httpLimit(L, name, value)) * time.Millisecond
		case "max_body_size":
			call.MaxBody = httpLimit(L, name, value)
		case "headers":
			ok, err = addHTTPHeaders(call, value)
		default:
			lval.Errorf(L, `unknown option "%s"`, name)
		}
		if !ok {
			lval.Errorf(L, `bad "%s" option`, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func httpLimit(L *lua.LState, name string, value lua.LValue) int {
	number, ok := lval.ToNumber(value)
	if inRange := number >= 1 && number < 1<<31; !ok || !inRange {
		lval.Errorf(L, `bad "%s" option`, name)
	}
	return int(number)
}

// addHTTPHeaders takes a table of names, each with a value or a list of them.
func addHTTPHeaders(call *httpclient.Call, headers lua.LValue) (ok bool, err error) {
	table, ok := headers.(*lua.LTable)
	if !ok {
		return false, nil
	}
	add := func(name, value lua.LValue) {
		text, isText := lval.AsString(value)
		ok = ok && isText && name.Type() == lua.LTString
		if ok && err == nil {
			err = call.AddHeader(lval.RawString(name), text)
		}
	}
	for name, value := range lval.All(table) {
		list, isList := value.(*lua.LTable)
		if !isList {
			add(name, value)
			continue
		}
		for i := range lval.Len(list) {
			add(name, lval.GetInt(list, i+1))
		}
	}
	return ok, err
}

var httpHeadersMetatable luart.Key[*lua.LTable]

// httpHeaders has lower-case names, found in any case, and a list for a name that is repeated.
func httpHeaders(L *lua.LState, call *httpclient.Call) *lua.LTable {
	table := lval.NewTable(0, 8)
	for key, text := range call.Response.Header.All() {
		name, value := ascii.Lower(string(key)), lua.LString(text)
		switch earlier := lval.GetString(table, name).(type) {
		case lua.LString:
			lval.SetString(table, name, lval.NewList([]lua.LValue{earlier, value}))
		case *lua.LTable:
			lval.Append(earlier, value)
		default:
			lval.SetString(table, name, value)
		}
	}
	table.Metatable = httpHeadersMetatable.Get(L, func(L *lua.LState) *lua.LTable {
		metatable := lval.NewTable(0, 1)
		lval.SetString(metatable, "__index", L.NewFunction(func(L *lua.LState) int {
			name, _ := lval.AsString(L.Get(2))
			return lval.Return(L, lval.GetString(lval.CheckTable(L, 1), ascii.Lower(name)))
		}))
		return metatable
	})
	return table
}
