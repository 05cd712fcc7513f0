package ngxhttp

import (
	"net/http"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/http/httpcore"
	"gateway/internal/http/httphead"
	"gateway/internal/http/uri"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
	"gateway/internal/ngx/luahttp"
	"gateway/internal/sys/errlog"
)

// capturing are the phases that may make subrequests.
var capturing = responding &^ luahttp.ServerRewrite.Bit

func locationRows() []ngxapi.Row {
	const note = "Also works over HTTP/2, where nginx refuses. Control characters in the query are escaped."
	return []ngxapi.Row{
		{Name: "ngx.location.capture", Phases: capturing, Fn: captureOne, Note: note},
		{Name: "ngx.location.capture_multi", Phases: capturing, Fn: captureMany, Note: note},
	}
}

func captureOne(L *lua.LState) int {
	lval.CheckCount(L, 1, 2, "expecting one or two arguments")
	return runCaptures(L, []*luahttp.Capture{newCapture(L, 0, L.Get(1), L.Get(2))})
}

func captureMany(L *lua.LState) int {
	lval.CheckCount(L, 1, 1, "only one argument is expected, but got %d")
	list := lval.CheckTable(L, 1)
	captures := make([]*luahttp.Capture, lval.Len(list))
	if len(captures) == 0 {
		return lval.Error(L, "at least one subrequest should be specified")
	}
	for i := range captures {
		item := lval.GetInt(list, i+1)
		query, ok := item.(*lua.LTable)
		switch {
		case lval.IsNil(item):
			return lval.Error(L, "only array-like tables are allowed")
		case !ok:
			return lval.Errorf(L, "the query argument %d is not a table, but a %s", i, lval.TypeName(item))
		case lval.Len(query) != 1 && lval.Len(query) != 2:
			return lval.Errorf(L, "query argument %d expecting one or two arguments", i)
		}
		captures[i] = newCapture(L, i, lval.GetInt(query, 1), lval.GetInt(query, 2))
	}
	return runCaptures(L, captures)
}

func newCapture(L *lua.LState, index int, target, options lua.LValue) *luahttp.Capture {
	spec := luahttp.CaptureSpec{Method: "GET", Variables: httpcore.FreshVariables}
	var ctx *lua.LTable
	if table, ok := options.(*lua.LTable); ok {
		ctx = readCaptureOptions(L, table, &spec)
	} else if !lval.IsNil(options) {
		lval.Errorf(L, "expecting table as the 2nd argument for subrequest %d, but got %s", index, lval.TypeName(options))
	}
	text, ok := lval.AsString(target)
	if !ok {
		lval.ArgError(L, 3, "string expected, got "+lval.TypeName(target))
	}
	path, args, safe := uri.SplitInternal(text)
	if !safe {
		lval.Error(L, "unsafe uri in argument #1: "+text)
	}
	spec.Path, spec.Args = path, escapeQuery(joinQueries(args, spec.Args))
	x := exchangeOf(L)
	c, err := x.NewCapture(&spec)
	raiseIf(L, err)
	e := RequestEnv(c.Request)
	e.Worker, e.Ctx = x.Worker, ctx
	if ctx != nil {
		L.Push(ctx) // It stays a root between the subrequest's phases, whatever becomes of the options.
	}
	return c
}

// readCaptureOptions fills spec in, and returns the table for the subrequest's ngx.ctx or nil.
func readCaptureOptions(L *lua.LState, options *lua.LTable, spec *luahttp.CaptureSpec) *lua.LTable {
	get := func(name lua.LValue) (lua.LValue, bool) {
		v := lval.Index(L, options, name)
		return v, !lval.IsNil(v)
	}
	require := func(ok bool, complaint string) {
		if !ok {
			lval.Error(L, complaint)
		}
	}
	if v, given := get(lua.LString("args")); given {
		args, ok := toQuery(L, v)
		require(ok, "Bad args option value")
		spec.Args = args
	}
	if v, given := get(lua.LString("vars")); given {
		vars, ok := v.(*lua.LTable)
		require(ok, "Bad vars option value")
		spec.Assign = namedStrings(L, vars, "vars", "variable")
	}
	share, given := get(lua.LString("share_all_vars"))
	require(!given || share.Type() == lua.LTBool, "Bad share_all_vars option value")
	copied, given := get(lua.LString("copy_all_vars"))
	require(!given || copied.Type() == lua.LTBool, "Bad copy_all_vars option value")
	if lval.Truthy(share) {
		spec.Variables = httpcore.ShareVariables
	} else if lval.Truthy(copied) {
		spec.Variables = httpcore.CopyVariables
	}
	forward, _ := get(lua.LString("always_forward_body"))
	spec.ForwardBody = lval.Truthy(forward)
	if v, given := get(lua.LString("method")); given {
		spec.Method = captureMethod(L, v)
	}
	if v, given := get(lua.LString("body")); given {
		body, ok := lval.AsString(v)
		require(ok, "Bad http request body")
		spec.Body = httpcore.NewBody([]byte(body))
	}
	if v, given := get(lua.LString("headers")); given {
		headers, ok := v.(*lua.LTable)
		require(ok, "Bad headers option value")
		spec.Headers = namedStrings(L, headers, "headers", "header")
	}
	v, given := get(lua.LString("ctx"))
	ctx, ok := v.(*lua.LTable)
	require(ok || !given, "Bad ctx option value type "+lval.TypeName(v)+", expected a Lua table")
	return ctx
}

func captureMethod(L *lua.LState, v lua.LValue) string {
	constant, ok := v.(lua.LNumber)
	if !ok {
		lval.Error(L, "Bad http request method")
	}
	name := methodName(lval.ToInt(float64(constant)))
	if name == "" {
		luart.TaskOf(L).Logf(errlog.Error, "unsupported HTTP method: %s", lval.RawString(v))
		raiseIf(L, luahttp.ErrCaptureAdjust)
	}
	return name
}

func namedStrings(L *lua.LState, t *lua.LTable, option, member string) httphead.Fields {
	var fields httphead.Fields
	for key, v := range lval.All(t) {
		name, ok := key.(lua.LString)
		if !ok {
			lval.Errorf(L, `attempt to use a non-string key in the "%s" option table`, option)
		}
		value, ok := lval.AsString(v)
		if !ok {
			lval.Errorf(L, "attempt to use bad %s value type %s", member, lval.TypeName(v))
		}
		fields.Add(string(name), value)
	}
	return fields
}

var captureShape = lval.NewShape("status", "truncated", "body", "header")

func runCaptures(L *lua.LState, captures []*luahttp.Capture) int {
	luahttp.RunCaptures(luart.TaskOf(L), captures)
	for _, c := range captures {
		if c.TooLarge {
			lval.OutOfMemory()
		}
		L.Push(captureShape.New(lval.Int(c.Status()), lval.Bool(!c.Whole), lua.LString(c.Body), capturedHeaders(L, &c.Request.Out)))
	}
	return len(captures)
}

func capturedHeaders(L *lua.LState, out *httpcore.Response) *lua.LTable {
	headers := newHeaderTable(L, len(out.Headers)+2, true)
	for _, field := range out.Headers {
		if !httpcore.Omitted(field) {
			headers.add(field.Name, field.Value)
		}
	}
	if out.ContentType != "" {
		headers.add("Content-Type", out.ContentType)
	}
	if out.ContentLength >= 0 && !out.Headers.Has("Content-Length") {
		lval.SetString(headers.table, "Content-Length", lval.Number(float64(out.ContentLength)))
	}
	if out.Location != "" {
		headers.add("Location", out.Location)
	}
	dated := out.Status == 200 || out.Status == 204 || out.Status == 206 || out.Status == 304
	if dated && !out.LastModified.IsZero() && !out.Headers.Has("Last-Modified") {
		headers.add("Last-Modified", out.LastModified.UTC().Format(http.TimeFormat))
	}
	return headers.table
}
