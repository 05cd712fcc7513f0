package ngxapi

import (
	"errors"
	"maps"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/shdict"
)

func sharedRows() []Row { return []Row{{Name: "ngx.shared", Value: sharedTable}} }

// A dictionary is a table with a userdata in it, as in nginx, where libraries check its type.
var dictClass = lval.NewClass[*shdict.Dict]("ngx.shared.DICT", lval.Shared, lval.NoValues)

func dictMethods() lval.Functions {
	return lval.Functions{
		"get_stale": dictGetStale, "delete": dictDelete, "safe_set": dictStore(shdict.Set | shdict.Safe),
		"add": dictStore(shdict.Add), "safe_add": dictStore(shdict.Add | shdict.Safe),
		"replace": dictStore(shdict.Replace), "ttl": dictTTL, "expire": dictExpire,
		"lpush": dictPush(shdict.Left), "rpush": dictPush(shdict.Right),
		"lpop": dictPop(shdict.Left), "rpop": dictPop(shdict.Right), "llen": dictLen,
		"flush_all": dictFlushAll, "flush_expired": dictFlushExpired, "get_keys": dictKeys,
		"capacity":   func(L *lua.LState) int { return lval.Return(L, lval.Number(float64(checkDict(L).Capacity()))) },
		"free_space": func(L *lua.LState) int { return lval.Return(L, lval.Number(float64(checkDict(L).FreeSpace()))) },
	}
}

func sharedTable(L *lua.LState) lua.LValue {
	dicts := EnvOf(L).Config().Dicts
	shared := lval.NewTable(0, len(dicts))
	for _, name := range slices.Sorted(maps.Keys(dicts)) {
		lval.SetString(shared, name, dictClass.NewTable(dicts[name], dictMetatable(L)))
	}
	return shared
}

func checkDict(L *lua.LState) *shdict.Dict {
	dict, _ := dictClass.InTable(lval.Arg(L, 1))
	if dict == nil {
		lval.Error(L, `bad "zone" argument`)
	}
	return dict
}

var errNilKey = errors.New("nil key")

// dictKey returns the second argument, which may be of any type but nil.
func dictKey(L *lua.LState) (string, error) {
	if lval.IsNil(lval.Arg(L, 2)) {
		return "", errNilKey
	}
	key := TextOf(L, lval.Arg(L, 2))
	return key, shdict.CheckKey(key)
}

func toDictValue(v lua.LValue) (shdict.Value, bool) {
	switch v := v.(type) {
	case lua.LString:
		return shdict.String(string(v)), true
	case lua.LNumber:
		return shdict.Number(float64(v)), true
	case lua.LBool:
		return shdict.Bool(bool(v)), true
	}
	return shdict.Value{}, lval.IsNil(v)
}

// fromDict converts a value whose bytes were appended to the scratch of strings.
func fromDict(v *shdict.Value, strings *StringCache) lua.LValue {
	switch v.Kind {
	case shdict.KindString:
		return strings.boxAppended(v.Data)
	case shdict.KindNumber:
		return lval.Number(v.Number)
	case shdict.KindBool:
		return lval.Bool(v.Bool)
	default:
		return lua.LNil
	}
}

// lifetime turns seconds into the milliseconds of an expiry.
func lifetime(seconds float64) int64 { return int64(lval.ToInt(seconds * 1000)) }

func dictGet(L *lua.LState) int      { return dictRead(L, false) }
func dictGetStale(L *lua.LState) int { return dictRead(L, true) }

func dictRead(L *lua.LState, allowStale bool) int {
	dict, strings := checkDict(L), StringCacheOf(L)
	key, err := dictKey(L)
	var item shdict.Item
	switch {
	case err != nil:
	case allowStale:
		item, err = dict.GetStale(key, strings.scratch[:0])
	default:
		item, err = dict.Get(key, strings.scratch[:0])
	}
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	value, flags := fromDict(&item.Value, strings), lua.LNil
	if item.Flags != 0 {
		flags = lval.Int(int(item.Flags))
	}
	switch {
	case allowStale && item.Kind != shdict.KindNil:
		return lval.Return(L, value, flags, lval.Bool(item.Stale))
	case item.Flags != 0:
		return lval.Return(L, value, flags)
	}
	return lval.Return(L, value)
}

func dictStore(mode shdict.Mode) lua.LGFunction {
	return func(L *lua.LState) int {
		dict := checkDict(L)
		var seconds float64
		var flags int
		if lval.Truthy(lval.Arg(L, 4)) {
			seconds = lval.CheckNumber(L, 4)
			if seconds < 0 {
				return lval.Error(L, `bad "exptime" argument`)
			}
		}
		if lval.Truthy(lval.Arg(L, 5)) {
			flags = lval.CheckInt(L, 5)
		}
		key, err := dictKey(L)
		if err != nil {
			return lval.Fail(L, err.Error())
		}
		value, ok := toDictValue(lval.Arg(L, 3))
		if !ok {
			return lval.Fail(L, shdict.ErrValueType.Error())
		}
		evicted, err := dict.Store(mode, key, value, lifetime(seconds), int32(flags))
		if err != nil {
			return lval.Return(L, lua.LFalse, StringCacheOf(L).Box(err.Error()), lval.Bool(evicted))
		}
		return lval.Return(L, lua.LTrue, lua.LNil, lval.Bool(evicted))
	}
}

func dictDelete(L *lua.LState) int {
	dict := checkDict(L)
	key, err := dictKey(L)
	if err == nil {
		_, err = dict.Store(shdict.Set, key, shdict.Value{}, 0, 0)
	}
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	return lval.Return(L, lua.LTrue, lua.LNil, lua.LFalse)
}

func dictIncr(L *lua.LState) int {
	dict := checkDict(L)
	key, err := dictKey(L)
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	delta, ok := lval.ToNumber(lval.Arg(L, 3))
	if !ok {
		return lval.Error(L, "cannot convert 'nil' to 'double'")
	}
	var initial *shdict.Initial
	if lval.Truthy(lval.Arg(L, 4)) {
		initial = &shdict.Initial{Value: namedNumber(L, 4, "init")}
	}
	if !lval.IsNil(lval.Arg(L, 5)) {
		seconds := namedNumber(L, 5, "init_ttl")
		switch {
		case seconds < 0:
			return lval.Error(L, `bad "init_ttl" argument`)
		case initial == nil:
			return lval.Error(L, `must provide "init" when providing "init_ttl"`)
		}
		initial.TTL = lifetime(seconds)
	}
	sum, evicted, err := dict.Incr(key, delta, initial)
	switch {
	case err != nil:
		return lval.Fail(L, err.Error())
	case initial == nil:
		return lval.Return(L, lval.Number(sum))
	}
	return lval.Return(L, lval.Number(sum), lua.LNil, lval.Bool(evicted))
}

func namedNumber(L *lua.LState, n int, name string) float64 {
	number, ok := lval.ToNumber(L.Get(n))
	if !ok {
		lval.Errorf(L, "bad %s arg: number expected, got %s", name, lval.TypeName(L.Get(n)))
	}
	return number
}

func dictTTL(L *lua.LState) int {
	dict := checkDict(L)
	key, err := dictKey(L)
	var left int64
	if err == nil {
		left, err = dict.TTL(key)
	}
	return dictResult(L, lval.Number(float64(left)/1000), err)
}

func dictExpire(L *lua.LState) int {
	dict := checkDict(L)
	if !lval.Truthy(lval.Arg(L, 3)) {
		return lval.Error(L, `bad "exptime" argument`)
	}
	key, err := dictKey(L)
	if err == nil {
		err = dict.Expire(key, lifetime(lval.CheckNumber(L, 3)))
	}
	return dictResult(L, lua.LTrue, err)
}

func dictResult(L *lua.LState, value lua.LValue, err error) int {
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	return lval.Return(L, value)
}

// listArguments checks the arguments of a list method, which are stricter than the others'.
func listArguments(L *lua.LState, count int) (*shdict.Dict, string, error) {
	if n := L.GetTop(); n != count {
		lval.Errorf(L, "expecting %d arguments, but only seen %d", count, n)
	}
	dict := checkDict(L)
	lval.OptString(L, 2, "")
	key, err := dictKey(L)
	return dict, key, err
}

func dictPush(end shdict.End) lua.LGFunction {
	return func(L *lua.LState) int {
		dict, key, err := listArguments(L, 3)
		var length int
		if err == nil {
			value, _ := toDictValue(lval.Arg(L, 3)) // Push refuses the nil that stands for a bad type.
			length, err = dict.Push(key, end, value)
		}
		return dictResult(L, lval.Int(length), err)
	}
}

func dictPop(end shdict.End) lua.LGFunction {
	return func(L *lua.LState) int {
		dict, key, err := listArguments(L, 2)
		var value shdict.Value
		strings := StringCacheOf(L)
		if err == nil {
			value, err = dict.Pop(key, end, strings.scratch[:0])
		}
		return dictResult(L, fromDict(&value, strings), err)
	}
}

func dictLen(L *lua.LState) int {
	dict, key, err := listArguments(L, 2)
	var length int
	if err == nil {
		length, err = dict.Len(key)
	}
	return dictResult(L, lval.Int(length), err)
}

func dictFlushAll(L *lua.LState) int {
	checkDict(L).FlushAll()
	return 0
}

// sweepArguments checks the arguments of a method that walks the dictionary up to a limit.
func sweepArguments(L *lua.LState, limit int) (*shdict.Dict, int) {
	lval.CheckCount(L, 1, 2, "expecting 1 or 2 argument(s), but saw %d")
	dict, _ := dictClass.InTable(lval.CheckTable(L, 1))
	if dict == nil {
		lval.Error(L, "bad user data for the ngx_shm_zone_t pointer")
	}
	return dict, lval.OptInt(L, 2, limit)
}

func dictFlushExpired(L *lua.LState) int {
	dict, limit := sweepArguments(L, 0)
	return lval.Return(L, lval.Int(dict.FlushExpired(limit)))
}

func dictKeys(L *lua.LState) int {
	dict, limit := sweepArguments(L, 1024)
	keys := dict.Keys(limit)
	items := make([]lua.LValue, len(keys))
	for i, key := range keys {
		items[i] = lua.LString(key)
	}
	return lval.Return(L, lval.NewList(items))
}
