package lval

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// This file finds the values that a binding holds and has not declared. To take a live
// value for garbage is far worse than to free one late.

// Keep makes roots of the top n values of L, until the running binding returns. What a
// binding exchanges with a Lua function often stays in Go variables, over further calls.
func Keep(L *lua.LState, n int) {
	a := Running(L)
	file := a.thread.file
	a.keep(asValues(file.Array)[file.Top-n : file.Top]...)
}

func (a *Activation) keep(values ...Value) {
	if a.Fn == nil || !a.Fn.IsG {
		return
	}
	// A loop passes the same function and arguments again and again.
	const recent = 8
	for _, v := range values {
		if v.IsObject() && !slices.Contains(a.kept[max(len(a.kept)-recent, 0):], v) {
			a.kept = append(a.kept, v)
		}
	}
}

// dropKept lets Go's collector have what a's calls have kept.
func (a *Activation) dropKept() {
	const reused = 16
	if cap(a.kept) > reused {
		a.kept = nil
	}
	clear(a.kept[:cap(a.kept)])
}

// visitor is a Go value that reports its Lua values itself.
type visitor interface{ VisitValues(func(lua.LValue)) }

var (
	visitorType = reflect.TypeFor[visitor]()
	lValueType  = reflect.TypeFor[lua.LValue]()
	valueType   = reflect.TypeFor[Value]()
	tableType   = reflect.TypeFor[*Table]()
	// runtimePath is the package whose workers and tasks are roots already.
	runtimePath = strings.TrimSuffix(valueType.PkgPath(), "/lval")
	// leading caches leadsToValues, by reflect.Type.
	leading sync.Map
)

// VisitFields visits the Lua values in a Go value's fields, slices and maps, and behind its
// pointers. It reads only where the types say that there can be one, and so only what the
// worker's lock guards. It does not look into closures, channels or other interfaces than
// lua.LValue, nor behind a pointer to something that has a VisitValues method.
func VisitFields(holder any, visit func(lua.LValue)) {
	if holder == nil || !leadsToValues(reflect.TypeOf(holder)) {
		return
	}
	type place struct {
		address unsafe.Pointer
		kind    reflect.Type
		length  int
	}
	seen, todo := map[place]bool{}, []reflect.Value{reflect.ValueOf(holder)}
	isNew := func(v reflect.Value, length int) bool {
		at := place{v.UnsafePointer(), v.Type(), length}
		known := seen[at]
		seen[at] = true
		return !known && at.address != nil
	}
	for len(todo) > 0 {
		v := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		switch kind := v.Kind(); {
		case !v.IsValid() || !leadsToValues(v.Type()):
		case v.Type() == valueType:
			visit(Value{v.Field(0).Uint(), v.Field(1).UnsafePointer()}.Box())
		case v.Type() == tableType:
			visit((*lua.LTable)(v.UnsafePointer()))
		case kind == reflect.Interface:
			todo = append(todo, v.Elem())
		case isObjectType(v.Type()):
			// Reflection hands out no unexported field, but it does its address.
			visit(reflect.NewAt(v.Type().Elem(), v.UnsafePointer()).Interface().(lua.LValue))
		case kind == reflect.Pointer && isNew(v, 0):
			todo = append(todo, v.Elem())
		case kind == reflect.Struct:
			for i := range v.NumField() {
				todo = append(todo, v.Field(i))
			}
		case kind == reflect.Array || kind == reflect.Slice && isNew(v, v.Len()):
			for i := range v.Len() {
				todo = append(todo, v.Index(i))
			}
		case kind == reflect.Map && isNew(v, 0):
			for key, value := range v.Seq2() {
				todo = append(todo, key, value)
			}
		}
	}
}

func isObjectType(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && t.Implements(lValueType)
}

func leadsToValues(t reflect.Type) bool {
	if known, ok := leading.Load(t); ok {
		return known.(bool)
	}
	leads := searchType(t, map[reflect.Type]bool{})
	leading.Store(t, leads)
	return leads
}

func searchType(t reflect.Type, seen map[reflect.Type]bool) bool {
	if t == lValueType || t == valueType || t == tableType {
		return true
	}
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer:
		if isObjectType(t) {
			return t.Elem().Kind() == reflect.Struct && t.Elem().NumField() > 0
		}
		path := t.Elem().PkgPath()
		return !t.Implements(visitorType) && path != runtimePath && path != valueType.PkgPath() && searchType(t.Elem(), seen)
	case reflect.Array, reflect.Slice:
		return searchType(t.Elem(), seen)
	case reflect.Map:
		return searchType(t.Key(), seen) || searchType(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if searchType(field.Type, seen) {
				return true
			}
		}
	}
	return false
}
