package debugger

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cli/luatext"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

var word = regexp.MustCompile(`[\w\x80-\x{10FFFF}]+`)

// run evaluates expressions or statements as if they stood in a frame. The results
// are no roots: use them before any more Lua runs.
//
// The code gets copies of the frame's variables, and those that it assigns are copied
// back. So a function that it leaves behind does not refer to a frame that has ended.
func run(L *lua.LState, level int, code string) ([]lua.LValue, error) {
	frame, err := frameAt(L, level)
	if err != nil {
		return nil, err
	}
	slotOf := func(name string) *lval.Value { return lastNamed(name, upvalues(frame), locals(frame)) }
	declarations := ""
	for _, name := range slices.Compact(slices.Sorted(slices.Values(word.FindAllString(code, -1)))) {
		if slotOf(name) != nil {
			declarations += "local " + name + " "
		}
	}
	// The code must be whole by itself, or it could close the function around it.
	if _, err := luatext.Compile(L, "=eval", code, nil); err != nil {
		return nil, err
	}
	maker, err := luatext.Compile(L, "=eval", code, func(body string) string { return declarations + "return function() " + body + "\nend" })
	if err != nil {
		return nil, err
	}
	maker.Env = frame.Function().Env
	id, base := luart.WorkerOf(L).ID, L.GetTop()
	evaluating.Store(id, true)
	defer evaluating.Delete(id)
	L.Push(maker)
	if failure, ok := lval.Try(L, 0, 1, nil); !ok {
		return nil, errors.New(lval.RawString(failure))
	}
	fn := L.Get(-1).(*lua.LFunction)
	names, cells := fn.Proto.DbgUpvalues, lval.Cells(fn)
	for i, cell := range cells {
		*cell.Slot() = *slotOf(names[i])
		L.Push(cell.Slot().Box())
	}
	L.Push(fn)
	failure, ok := lval.Try(L, 0, lua.MultRet, nil)
	for i, cell := range cells {
		if before := lval.Unbox(L.Get(base + 2 + i)); !lval.RawEqual(before, *cell.Slot()) {
			*slotOf(names[i]) = *cell.Slot()
		}
	}
	var values []lua.LValue
	for i := base + 2 + len(cells); i <= L.GetTop(); i++ {
		values = append(values, L.Get(i))
	}
	L.SetTop(base)
	if !ok {
		return nil, errors.New(strings.TrimPrefix(lval.RawString(failure), "eval:1: "))
	}
	return values, nil
}
