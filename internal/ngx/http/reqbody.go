package ngxhttp

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
)

const (
	takesNothing  = "expecting 0 arguments but seen %d"
	takesOneValue = "expecting 1 arguments but seen %d"
)

func reqBodyRows() []ngxapi.Row {
	return []ngxapi.Row{
		respondingRow("ngx.req.read_body", func(L *lua.LState) int {
			lval.CheckCount(L, 0, 0, takesNothing)
			t, x := respondingTask(L)
			x.ReadBody(t)
			return 0
		}),
		requestRow("ngx.req.discard_body", discardBody),
		requestRow("ngx.req.get_body_data", getBodyData),
		requestRow("ngx.req.get_body_file", getBodyFile),
		requestRow("ngx.req.get_post_args", getPostArgs),
		requestRow("ngx.req.set_body_data", func(L *lua.LState) int {
			lval.CheckCount(L, 1, 1, takesOneValue)
			return raiseIf(L, exchangeOf(L).SetBodyData(lval.CheckString(L, 1)))
		}),
		requestRow("ngx.req.set_body_file", func(L *lua.LState) int {
			n := lval.CheckCount(L, 1, 2, "expecting 1 or 2 arguments but seen %d")
			return raiseIf(L, exchangeOf(L).SetBodyFile(lval.CheckString(L, 1), n == 2 && lval.CheckBool(L, 2)))
		}),
		requestRow("ngx.req.init_body", initBody),
		requestRow("ngx.req.append_body", func(L *lua.LState) int {
			lval.CheckCount(L, 1, 1, takesOneValue)
			return raiseIf(L, exchangeOf(L).AppendBody(lval.CheckString(L, 1)))
		}),
		requestRow("ngx.req.finish_body", func(L *lua.LState) int {
			lval.CheckCount(L, 0, 0, "expecting 0 argument but seen %d")
			return raiseIf(L, exchangeOf(L).FinishBody())
		}),
	}
}

func discardBody(L *lua.LState) int {
	lval.CheckCount(L, 0, 0, takesNothing)
	if RequestOf(L).DiscardBody() != nil {
		return lval.Error(L, "failed to discard request body")
	}
	return 0
}

func getBodyData(L *lua.LState) int {
	lval.CheckCount(L, 0, 1, "expecting 0 or 1 arguments but seen %d")
	limit, body := lval.OptInt(L, 1, 0), RequestOf(L).Body
	if body == nil || body.File != nil || len(body.Data) == 0 {
		return lval.Return(L, lua.LNil)
	}
	if limit > 0 && limit < len(body.Data) {
		return lval.Return(L, lua.LString(body.Data[:limit]))
	}
	return lval.Return(L, lua.LString(body.Data))
}

func getBodyFile(L *lua.LState) int {
	lval.CheckCount(L, 0, 0, takesNothing)
	if name := RequestOf(L).BodyFileName(); name != "" {
		return lval.Return(L, lua.LString(name))
	}
	return lval.Return(L, lua.LNil)
}

func getPostArgs(L *lua.LState) int {
	lval.CheckCount(L, 0, 1, "expecting 0 or 1 arguments but seen %d")
	limit, x := lval.OptInt(L, 1, ngxapi.DefaultMaxArgs), exchangeOf(L)
	var form string
	switch body := x.Request.Body; {
	case !x.BodyRead() && !x.Request.BodyDiscarded():
		return lval.Error(L, "no request body found; maybe you should turn on lua_need_request_body?")
	case body == nil:
	case body.File != nil:
		return lval.Fail(L, "request body in temp file not supported")
	default:
		form = string(body.Data)
	}
	return pushArgs(L, lval.NewTable(0, 0), form, max(limit, 0))
}

func initBody(L *lua.LState) int {
	lval.CheckCount(L, 0, 1, "expecting 0 or 1 argument but seen %d")
	x := exchangeOf(L)
	room := lval.OptInt(L, 1, int(x.Request.Scope.Core.BodyBufferSize))
	if room < 0 {
		return lval.Errorf(L, "bad size argument: %d", room)
	}
	return raiseIf(L, x.InitBody(room))
}
