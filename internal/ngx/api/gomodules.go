package ngxapi

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"runtime/debug"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/config"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
)

// GoFunc is a function that an embedding program gives to Lua. It sees copies, never Lua's own values.
type GoFunc = func(ctx context.Context, args []any) (any, error)

var goModules = config.NewState[[]luart.Module]()

// GoModules returns what SetGoModules gave the configuration.
func GoModules(c *config.Config) []luart.Module { return *goModules.Of(c) }

// SetGoModules lets the configuration's scripts require modules of Go functions, beside those of rows.
func SetGoModules(c *config.Config, modules map[string]map[string]GoFunc, rows []Row) error {
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		if slices.ContainsFunc(Modules(rows), func(m luart.Module) bool { return m.Name == name }) {
			return fmt.Errorf(`the Go module "%s" has the name of a bundled one`, name)
		}
		*goModules.Of(c) = append(*goModules.Of(c), luart.Module{Name: name, Open: func(L *lua.LState) lua.LValue {
			table := lval.NewTable(0, len(modules[name]))
			for _, field := range slices.Sorted(maps.Keys(modules[name])) {
				fn := modules[name][field]
				lval.SetString(table, field, L.NewFunction(func(L *lua.LState) int { return callGo(L, name+"."+field, fn) }))
			}
			return table
		}})
	}
	return nil
}

// goCall ends the context of a Go function whose task is given up.
type goCall struct{ cancel context.CancelFunc }

func (c *goCall) Interrupt() { c.cancel() }

func callGo(L *lua.LState, name string, fn GoFunc) int {
	args := make([]any, L.GetTop())
	for i := range args {
		budget := maxGoValues
		value, err := toGo(L.Get(i+1), 0, &budget)
		if err != nil {
			return lval.ArgError(L, i+1, err.Error())
		}
		args[i] = value
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var result any
	var err error
	var fault string
	call := func() {
		defer func() {
			if value := recover(); value != nil {
				fault = fmt.Sprintf("%s panicked: %v\n%s", name, value, debug.Stack())
			}
		}()
		result, err = fn(ctx, args)
	}
	// Filters and the like may run inside another handler's call, which must not be left half done.
	if task := luart.TaskOf(L); task.Phase.Yields || task.Phase.Name == "log" {
		task.Wait(luart.Wait{On: &goCall{cancel}, Op: name}, call)
	} else {
		call()
	}
	if fault != "" {
		return lval.Error(L, fault)
	}
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	budget := maxGoValues
	value, err := fromGo(reflect.ValueOf(result), 0, &budget)
	if err != nil {
		return lval.Errorf(L, "bad result of %s (%v)", name, err)
	}
	return lval.Return(L, value)
}

// The limits on one argument or result, which a table that contains itself passes.
const maxGoDepth, maxGoValues = 100, 10_000_000

func spend(depth int, budget *int) error {
	*budget--
	if depth > maxGoDepth || *budget < 0 {
		return fmt.Errorf("more than %d levels or %d values", maxGoDepth, maxGoValues)
	}
	return nil
}

// toGo copies a value into the types that encoding/json uses.
func toGo(value lua.LValue, depth int, budget *int) (any, error) {
	if err := spend(depth, budget); err != nil {
		return nil, err
	}
	switch v := value.(type) {
	case lua.LBool:
		return bool(v), nil
	case lua.LNumber:
		return float64(v), nil
	case lua.LString:
		return string(v), nil
	case *lua.LTable:
		return tableToGo(v, depth, budget)
	}
	if lval.IsNil(value) || value == luart.Null {
		return nil, nil
	}
	return nil, fmt.Errorf("a %s cannot be passed to Go", value.Type())
}

func tableToGo(table *lua.LTable, depth int, budget *int) (any, error) {
	length := lval.Len(table)
	list, fields := make([]any, 0, min(length, lval.Count(table))), map[string]any{}
	for i := 1; i <= length && !lval.IsNil(lval.GetInt(table, i)); i++ {
		item, err := toGo(lval.GetInt(table, i), depth+1, budget)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	if len(list) > 0 && len(list) == lval.Count(table) {
		return list, nil
	}
	for key, value := range lval.All(table) {
		name, ok := key.(lua.LString)
		if !ok {
			return nil, fmt.Errorf("a table for Go is a list or has only string keys, but one key is a %s", key.Type())
		}
		item, err := toGo(value, depth+1, budget)
		if err != nil {
			return nil, err
		}
		fields[string(name)] = item
	}
	return fields, nil
}

// fromGo copies a result. Inside a table, nil becomes ngx.null, so that a list keeps its length.
func fromGo(v reflect.Value, depth int, budget *int) (lua.LValue, error) {
	if err := spend(depth, budget); err != nil {
		return nil, err
	}
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	switch kind := v.Kind(); {
	case !v.IsValid() && depth == 0:
		return lua.LNil, nil
	case !v.IsValid():
		return luart.Null, nil
	case kind == reflect.Bool:
		return lua.LBool(v.Bool()), nil
	case kind == reflect.String:
		return lua.LString(v.String()), nil
	case v.CanInt(), v.CanUint(), v.CanFloat():
		return lval.Number(v.Convert(reflect.TypeFor[float64]()).Float()), nil
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return lua.LString(v.Bytes()), nil
	case kind == reflect.Slice:
		items := make([]lua.LValue, v.Len())
		for i := range items {
			item, err := fromGo(v.Index(i), depth+1, budget)
			if err != nil {
				return nil, err
			}
			items[i] = item
		}
		return lval.NewList(items), nil
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		table := lval.NewTable(0, v.Len())
		for key, value := range v.Seq2() {
			item, err := fromGo(value, depth+1, budget)
			if err != nil {
				return nil, err
			}
			lval.SetString(table, key.String(), item)
		}
		return table, nil
	}
	return nil, fmt.Errorf("a %s cannot be passed to Lua", v.Type())
}
