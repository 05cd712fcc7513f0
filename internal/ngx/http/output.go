package ngxhttp

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/ngx/api"
)

// maxKeptOutput is the most storage that an Env keeps for the next ngx.print.
const maxKeptOutput = 16 << 10

func outputRows() []ngxapi.Row {
	const limits = "One call takes at most 1 GiB, in tables nested at most 1,000 deep."
	return []ngxapi.Row{
		noted(respondingRow("ngx.print", func(L *lua.LState) int { return printArguments(L, "") }), limits),
		noted(respondingRow("ngx.say", func(L *lua.LState) int { return printArguments(L, "\n") }), limits),
		respondingRow("ngx.flush", flushOutput),
		respondingRow("ngx.eof", endOutput),
		respondingRow("ngx.send_headers", func(L *lua.LState) int {
			t, x := respondingTask(L)
			return lval.ReturnOr(L, lval.Int(1), x.SendHeaders(t))
		}),
	}
}

// toStdout reports whether output goes to the standard output, as under `gateway run`.
func toStdout(L *lua.LState) bool {
	return ngxapi.EnvOf(L).Session == nil && ngxapi.EnvOf(L).Config().Standalone
}

func printArguments(L *lua.LState, ending string) int {
	e := optionalEnv(L)
	if e == nil && toStdout(L) {
		_, err := luart.WorkerOf(L).Stdout().Write(new(Env).joinArguments(L, ending))
		return lval.ReturnOr(L, lval.Int(1), err)
	}
	t, x := respondingTask(L)
	if err := x.Writable(); err != nil {
		return lval.Fail(L, err.Error())
	}
	if text, ok := L.Get(1).(lua.LString); ok && L.GetTop() == 1 && ending == "" {
		return lval.ReturnOr(L, lval.Int(1), x.Print(t, readOnly(string(text))))
	}
	return lval.ReturnOr(L, lval.Int(1), x.Print(t, e.joinArguments(L, ending)))
}

// joinArguments returns bytes that are good until its next call.
func (e *Env) joinArguments(L *lua.LState, ending string) []byte {
	text := append(ngxapi.AppendPrinted(L, e.printed[:0]), ending...)
	if cap(text) <= maxKeptOutput {
		e.printed = text
	}
	return text
}

func flushOutput(L *lua.LState) int {
	n := lval.CheckCount(L, 0, 1, "attempt to pass %d arguments, but accepted 0 or 1")
	e := optionalEnv(L)
	if toStdout(L) {
		return lval.ReturnOr(L, lval.Int(1), nil)
	}
	wait := n == 1 && (e == nil || !e.IsSubrequest()) && lval.CheckBool(L, 1)
	t, x := respondingTask(L)
	return lval.ReturnOr(L, lval.Int(1), x.Flush(t, wait))
}

func endOutput(L *lua.LState) int {
	lval.CheckCount(L, 0, 0, "no argument is expected")
	if toStdout(L) {
		return lval.ReturnOr(L, lval.Int(1), nil)
	}
	t, x := respondingTask(L)
	return lval.ReturnOr(L, lval.Int(1), x.EOF(t))
}
