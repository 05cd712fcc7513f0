package luart

import (
	"fmt"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

const tracedSource = `local function sign(n,
    ...)
  local negative = n < 0
  if negative then
    return -1
  elseif n then
    do return select("#", ...), ... end
  end
end
local sum, none = 0
for i = 1, 3 do
  if i == 3 then
    break
  end
  sum = sum +
    (none or sign(i, nil, 7))
end
return not none and sum`

func TestAHookSeesEachStatementOnItsFirstLine(t *testing.T) {
	rt, listed, seen := New(Options{}), "", ""
	rt.Trace(func(name string, lines func() []int) LineHook {
		if name != "/traced" {
			return nil
		}
		listed = fmt.Sprint(lines())
		return func(L *lua.LState, line int) {
			if frame, _ := lval.FrameAt(L, 1); frame.ShortSource() == "/traced" {
				seen += fmt.Sprint(" ", line)
			}
		}
	})
	template := rt.NewWorker(-1, 1)
	defer template.Close()
	define := "run = loadstring([[" + tracedSource + "]], '@/traced')"
	template.Run(&Call{Phase: Init, Chunk: InlineChunk("=plain", define), Quiet: true})
	w := template.Fork(0, 1)
	defer w.Close()
	result := w.Run(&Call{Phase: Timer, Chunk: InlineChunk("=plain", "return run()"), Quiet: true})
	if result.Err != nil || lval.RawString(result.Value) != "4" {
		t.Errorf("got %v, %v", result.Value, result.Err)
	}
	if want := "[1 3 4 5 6 7 10 11 12 13 15 18]"; listed != want {
		t.Errorf("listed %s, want %s", listed, want)
	}
	if want := " 1 10 11" + strings.Repeat(" 12 15 3 4 6 7", 2) + " 12 13 18"; seen != want {
		t.Errorf("saw%s, want%s", seen, want)
	}
}
