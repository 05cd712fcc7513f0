package vmstate

import (
	"reflect"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

func newThread() *lua.LState {
	L := lua.NewState(lua.Options{MinimizeStackMemory: true, CallStackSize: 256})
	Adopt(L)
	return L
}

func TestMirrorsMatchGopherLua(t *testing.T) {
	L := reflect.ValueOf(newThread()).Elem()
	stack := L.FieldByName("stack").Elem().Type().Elem()
	for mirror, original := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[state]():     L.Type(),
		reflect.TypeFor[Frame]():     L.FieldByName("currentFrame").Type().Elem(),
		reflect.TypeFor[registers](): L.FieldByName("reg").Type().Elem(),
		reflect.TypeFor[upvalue]():   reflect.TypeFor[lua.Upvalue](),
		reflect.TypeFor[callStack](): stack,
		reflect.TypeFor[segment]():   stack.Field(0).Type.Elem().Elem(),
	} {
		for i := range mirror.NumField() {
			m, o := mirror.Field(i), original.Field(i)
			if m.Name != "_" && m.Name != o.Name || m.Offset != o.Offset || m.Type.Size() != o.Type.Size() {
				t.Errorf("%s.%s at %d does not mirror %s.%s at %d", mirror, m.Name, m.Offset, original, o.Name, o.Offset)
			}
		}
	}
}

func TestRestoreClosesOnlyTheUpvaluesOfDroppedCalls(t *testing.T) {
	L := newThread()
	L.Register("try", func(L *lua.LState) int {
		m := Save(L, 1)
		defer func() {
			_ = recover()
			Restore(L, m)
		}()
		L.Call(0, 0)
		return 0
	})
	fn, err := L.LoadString(`
		local function at(depth)
			if depth > 0 then return (at(depth - 1)) end
			local outer, get = 1
			local function set(v) outer = v end
			try(function() local inner = 40; get = function() return inner end; error("x") end)
			set(2)
			return outer + get()
		end
		for depth = 0, 20 do
			if at(depth) ~= 42 then return depth end
		end
		return "ok"`)
	if err != nil {
		t.Fatal(err)
	}
	L.Push(fn)
	L.Call(0, 1)
	if got := L.Get(-1).String(); got != "ok" {
		t.Errorf("wrong sum at depth %s", got)
	}
}
