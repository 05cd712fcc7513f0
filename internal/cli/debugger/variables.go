package debugger

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/google/go-dap"
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/cli/luatext"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

const (
	// shownKey is the registry's table of the tables that have handles, which keeps
	// them from being taken for garbage during a stop.
	shownKey = "gateway.debugger"
	// summaryBytes is about how much of a table is shown before it is expanded.
	summaryBytes = 100
	maxChildren  = 1000
)

// handle is a frame's locals or upvalues or, with no list, a table under shownKey.
type handle struct {
	level int
	list  func(lval.Frame) iter.Seq2[string, *lval.Value]
}

// locals lists a shadowed variable before the one that hides it.
func locals(frame lval.Frame) iter.Seq2[string, *lval.Value] {
	return func(yield func(string, *lval.Value) bool) {
		for n := 1; ; n++ {
			name, slot := frame.Local(n)
			if name == "" || name[0] != '(' && !yield(name, slot) {
				return
			}
		}
	}
}

func upvalues(frame lval.Frame) iter.Seq2[string, *lval.Value] {
	return func(yield func(string, *lval.Value) bool) {
		for i, cell := range lval.Cells(frame.Function()) {
			if !yield(frame.Function().Proto.DbgUpvalues[i], cell.Slot()) {
				return
			}
		}
	}
}

func frameAt(L *lua.LState, level int) (lval.Frame, error) {
	frames := luart.LuaFrames(L)
	if level < 0 || level >= len(frames) {
		return lval.Frame{}, errors.New("no such frame")
	}
	return frames[level], nil
}

func shownTables(L *lua.LState) *lua.LTable {
	return lval.GetString(L.G.Registry, shownKey).(*lua.LTable)
}

func (s *stop) newHandle(h handle) int {
	s.handles = append(s.handles, h)
	return len(s.handles)
}

// variable gives a table a handle.
func (s *stop) variable(L *lua.LState, name string, value lua.LValue) dap.Variable {
	v := dap.Variable{Name: name, Value: luatext.Show(value, summaryBytes), Type: lval.TypeName(value)}
	if value.Type() == lua.LTTable {
		v.VariablesReference = s.newHandle(handle{})
		lval.SetInt(shownTables(L), v.VariablesReference, value)
	}
	return v
}

func (s *stop) scopes(L *lua.LState, args dap.ScopesArguments) (dap.ScopesResponseBody, error) {
	level := args.FrameId - 1
	frame, err := frameAt(L, level)
	if err != nil {
		return dap.ScopesResponseBody{}, err
	}
	return dap.ScopesResponseBody{Scopes: []dap.Scope{
		{Name: "Locals", PresentationHint: "locals", VariablesReference: s.newHandle(handle{level, locals})},
		{Name: "Upvalues", VariablesReference: s.newHandle(handle{level, upvalues})},
		{Name: "Globals", Expensive: true, VariablesReference: s.variable(L, "", frame.Function().Env).VariablesReference},
	}}, nil
}

// open returns a handle's table, or else its variables.
func (s *stop) open(L *lua.LState, reference int) (*lua.LTable, iter.Seq2[string, *lval.Value], error) {
	if reference < 1 || reference > len(s.handles) {
		return nil, nil, errors.New("no such variable")
	}
	h := s.handles[reference-1]
	if h.list == nil {
		return lval.GetInt(shownTables(L), reference).(*lua.LTable), nil, nil
	}
	frame, err := frameAt(L, h.level)
	return nil, h.list(frame), err
}

func (s *stop) variables(L *lua.LState, args dap.VariablesArguments) (dap.VariablesResponseBody, error) {
	table, slots, err := s.open(L, args.VariablesReference)
	if err != nil {
		return dap.VariablesResponseBody{}, err
	}
	list := []dap.Variable{}
	if table == nil {
		places := map[string]int{}
		for name, slot := range slots {
			if hidden, ok := places[name]; ok {
				list[hidden].Name = fmt.Sprintf("%s (shadowed, %d)", name, hidden+1)
			}
			places[name], list = len(list), append(list, s.variable(L, name, slot.Box()))
		}
		return dap.VariablesResponseBody{Variables: list}, nil
	}
	for key, value := range lval.All(table) {
		if len(list) == maxChildren {
			list = append(list, dap.Variable{Name: "...", Value: fmt.Sprint(lval.Count(table)-maxChildren, " more")})
			break
		}
		list = append(list, s.variable(L, luatext.Key(key), value))
	}
	if meta := lval.Metatable(L, table); meta != nil {
		list = append(list, s.variable(L, "(metatable)", meta))
	}
	return dap.VariablesResponseBody{Variables: list}, nil
}

func (s *stop) setVariable(L *lua.LState, args dap.SetVariableArguments) (body dap.SetVariableResponseBody, err error) {
	table, slots, err := s.open(L, args.VariablesReference)
	if err != nil {
		return body, err
	}
	values, err := run(L, s.handles[args.VariablesReference-1].level, "("+args.Value+"\n)")
	if err != nil || len(values) != 1 {
		return body, errors.Join(errors.New("expected one value"), err)
	}
	found := false
	if table != nil {
		for key := range lval.All(table) {
			if luatext.Key(key) == args.Name {
				lval.Set(table, key, values[0])
				found = true
				break
			}
		}
	} else if slot := lastNamed(args.Name, slots); slot != nil {
		*slot, found = lval.Unbox(values[0]), true
	}
	if !found {
		return body, errors.New(args.Name + " cannot be set")
	}
	v := s.variable(L, "", values[0])
	return dap.SetVariableResponseBody{Value: v.Value, Type: v.Type, VariablesReference: v.VariablesReference}, nil
}

// lastNamed returns nil if no variable has the name.
func lastNamed(wanted string, lists ...iter.Seq2[string, *lval.Value]) (last *lval.Value) {
	for _, list := range lists {
		for name, slot := range list {
			if name == wanted {
				last = slot
			}
		}
	}
	return last
}

func (s *stop) evaluate(L *lua.LState, args dap.EvaluateArguments) (body dap.EvaluateResponseBody, err error) {
	values, err := run(L, max(args.FrameId-1, 0), args.Expression)
	var texts []string
	for i, value := range values {
		v := s.variable(L, "", value)
		texts = append(texts, v.Value)
		if i == 0 {
			body.Type, body.VariablesReference = v.Type, v.VariablesReference
		}
	}
	body.Result = strings.Join(texts, ", ")
	return body, err
}
