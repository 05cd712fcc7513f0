package lval

import (
	"slices"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

type holder struct{ held lua.LValue }

func TestClassAppliesBothDecisions(t *testing.T) {
	class := NewClass("holder",
		func(h *holder, copied func(lua.LValue) lua.LValue) *holder { return &holder{copied(h.held)} },
		func(h *holder, visit func(lua.LValue)) { visit(h.held) })
	original := &holder{lua.LString("old")}
	_, object := class.InTable(class.NewTable(original, lua.LNil))

	clone := object.Value.(Instance).CloneForWorker(func(lua.LValue) lua.LValue { return lua.LString("new") })
	var seen []lua.LValue
	for _, i := range []Instance{object.Value.(Instance), clone} {
		i.VisitValues(func(v lua.LValue) { seen = append(seen, v) })
	}
	if !slices.Equal(seen, []lua.LValue{lua.LString("old"), lua.LString("new")}) {
		t.Errorf("visited %v", seen)
	}
	if got, _ := class.Of(object); got != original {
		t.Errorf("Of = %v", got)
	}
	if _, ok := NewClass[int]("other", Shared, NoValues).Of(object); ok {
		t.Error("another class took the object")
	}
}
