package ngxapi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// maxKeptOutput is the most storage that an Env keeps for the next ngx.print.
const maxKeptOutput = 16 << 10

func outputRows() []Row {
	const limits = "One call takes at most 1 GiB, in tables nested at most 1,000 deep."
	return []Row{
		noted(respondingRow("ngx.print", func(L *lua.LState) int { return printArguments(L, "") }), limits),
		noted(respondingRow("ngx.say", func(L *lua.LState) int { return printArguments(L, "\n") }), limits),
		respondingRow("ngx.flush", flushOutput),
		respondingRow("ngx.eof", endOutput),
		respondingRow("ngx.send_headers", func(L *lua.LState) int {
			t, x := respondingTask(L)
			return outputResult(L, x.SendHeaders(t))
		}),
	}
}

func outputResult(L *lua.LState, err error) int {
	if err != nil {
		return failure(L, err.Error())
	}
	return push(L, lval.Int(1))
}

// toStdout reports whether output goes to the standard output, as under `gateway run`.
func toStdout(e *Env) bool { return e.Request == nil && e.Config().Standalone }

func printArguments(L *lua.LState, ending string) int {
	e := EnvOf(L)
	if toStdout(e) {
		_, err := luart.WorkerOf(L).Stdout().Write(e.joinArguments(L, ending))
		return outputResult(L, err)
	}
	t, x := respondingTask(L)
	if err := x.Writable(); err != nil {
		return failure(L, err.Error())
	}
	if text, ok := L.Get(1).(lua.LString); ok && L.GetTop() == 1 && ending == "" {
		return outputResult(L, x.Print(t, readOnly(string(text))))
	}
	return outputResult(L, x.Print(t, e.joinArguments(L, ending)))
}

// joinArguments returns bytes that are good until its next call.
func (e *Env) joinArguments(L *lua.LState, ending string) []byte {
	text := e.printed[:0]
	for i, v := range lval.Args(L) {
		f := flattener{L: L, arg: i + 1}
		var ok bool
		if t, isTable := v.(*lua.LTable); isTable {
			text = f.table(text, t, 0)
		} else if text, ok = f.scalar(text, v); !ok {
			lval.ArgError(L, i+1, "string, number, boolean, nil, ngx.null, or array table expected, but got "+lval.TypeName(v))
		}
	}
	text = append(text, ending...)
	if cap(text) <= maxKeptOutput {
		e.printed = text
	}
	return text
}

func flushOutput(L *lua.LState) int {
	n := expectArguments(L, 0, 1, "attempt to pass %d arguments, but accepted 0 or 1")
	e := EnvOf(L)
	if toStdout(e) {
		return outputResult(L, nil)
	}
	wait := n == 1 && (e.Request == nil || !e.Request.IsSubrequest()) && lval.CheckBool(L, 1)
	t, x := respondingTask(L)
	return outputResult(L, x.Flush(t, wait))
}

func endOutput(L *lua.LState) int {
	if L.GetTop() != 0 {
		return lval.Error(L, "no argument is expected")
	}
	if toStdout(EnvOf(L)) {
		return outputResult(L, nil)
	}
	t, x := respondingTask(L)
	return outputResult(L, x.EOF(t))
}
