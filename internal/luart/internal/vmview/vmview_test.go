package vmview

import (
	"cmp"
	"reflect"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

func TestMirrorsMatchGopherLua(t *testing.T) {
	state := reflect.TypeFor[lua.LState]()
	field := func(name string) reflect.Type {
		f, ok := state.FieldByName(name)
		if !ok {
			t.Fatalf("LState has no field %s", name)
		}
		return f.Type
	}
	for mirror, theirs := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[State]():    state,
		reflect.TypeFor[Global]():   reflect.TypeFor[lua.Global](),
		reflect.TypeFor[Registry](): field("reg").Elem(),
		reflect.TypeFor[Frame]():    field("currentFrame").Elem(),
	} {
		for i := range mirror.NumField() {
			a, b := mirror.Field(i), theirs.Field(i)
			if !strings.EqualFold(cmp.Or(a.Tag.Get("replaces"), a.Name), b.Name) || a.Offset != b.Offset || a.Type.Size() != b.Type.Size() {
				t.Errorf("%v.%s does not match %v.%s", mirror, a.Name, theirs, b.Name)
			}
		}
	}
	mirror, theirs := reflect.TypeFor[Stack](), field("stack")
	for i := range theirs.NumMethod() {
		a, b := mirror.Method(i), theirs.Method(i)
		if a.Name != b.Name || a.Type.NumIn() != b.Type.NumIn() || a.Type.NumOut() != b.Type.NumOut() {
			t.Errorf("Stack.%s does not match %s", a.Name, b.Name)
		}
	}
}
