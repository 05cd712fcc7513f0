package cjson

import (
	"fmt"
	"math"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

// invalidNumbers says what becomes of NaN and the infinities.
type invalidNumbers int

const (
	refuseInvalid invalidNumbers = iota
	spellInvalid
	nullInvalid
)

type options struct {
	convertSparse           bool
	sparseRatio, sparseSafe int
	encodeDepth             int
	precision               int
	encodeInvalid           invalidNumbers
	emptyIsObject           bool
	escapeSlash             bool
	skipUnsupported         bool
	keepBuffer              bool // only reported back: buffers are always pooled
	indent                  string

	decodeDepth   int
	decodeInvalid bool
	markArrays    bool
	allowComments bool
}

func newOptions() *options {
	return &options{
		sparseRatio: 2, sparseSafe: 10, encodeDepth: 1000, precision: 14,
		emptyIsObject: true, escapeSlash: true, keepBuffer: true,
		decodeDepth: 1000, decodeInvalid: true,
	}
}

var optionsClass = lval.NewClass("cjson options", (*options).clone, lval.NoValues)

// clone gives each worker its own options.
func (o *options) clone(func(lua.LValue) lua.LValue) *options {
	clone := *o
	return &clone
}

// A setting takes argument n, unless it is nil, and returns the value in force.
type setting func(L *lua.LState, o *options, n int) lua.LValue

var setters = []struct {
	name string
	call lua.LGFunction
}{
	{"decode_allow_comment", setter(flag(func(o *options) *bool { return &o.allowComments }))},
	{"decode_array_with_array_mt", setter(flag(func(o *options) *bool { return &o.markArrays }))},
	{"decode_invalid_numbers", setter(flag(func(o *options) *bool { return &o.decodeInvalid }))},
	{"decode_max_depth", setter(integer(1, math.MaxInt32, func(o *options) *int { return &o.decodeDepth }))},
	{"encode_empty_table_as_object", setter(flag(func(o *options) *bool { return &o.emptyIsObject }))},
	{"encode_escape_forward_slash", setter(flag(func(o *options) *bool { return &o.escapeSlash }))},
	{"encode_indent", setter(setIndent)},
	{"encode_invalid_numbers", setter(setEncodeInvalid)},
	{"encode_keep_buffer", setter(flag(func(o *options) *bool { return &o.keepBuffer }))},
	{"encode_max_depth", setter(integer(1, math.MaxInt32, func(o *options) *int { return &o.encodeDepth }))},
	{"encode_number_precision", setter(integer(1, 16, func(o *options) *int { return &o.precision }))},
	{"encode_skip_unsupported_value_types", setter(flag(func(o *options) *bool { return &o.skipUnsupported }))},
	{"encode_sparse_array", setter(
		flag(func(o *options) *bool { return &o.convertSparse }),
		integer(0, math.MaxInt32, func(o *options) *int { return &o.sparseRatio }),
		integer(0, math.MaxInt32, func(o *options) *int { return &o.sparseSafe }),
	)},
}

func setter(settings ...setting) lua.LGFunction {
	return func(L *lua.LState) int {
		if L.GetTop() > len(settings) {
			return lval.ArgError(L, len(settings)+1, "found too many arguments")
		}
		L.SetTop(len(settings))
		for i, set := range settings {
			L.Replace(i+1, set(L, optionsOf(L), i+1))
		}
		return len(settings)
	}
}

// choice reads a boolean as 0 or 1, or a word as its index.
func choice(L *lua.LState, n int, words ...string) int {
	switch L.Get(n) {
	case lua.LFalse:
		return 0
	case lua.LTrue:
		return 1
	}
	return lval.CheckOption(L, n, "", words...)
}

func flag(field func(*options) *bool) setting {
	return func(L *lua.LState, o *options, n int) lua.LValue {
		if !lval.IsNil(L.Get(n)) {
			*field(o) = choice(L, n, "off", "on") == 1
		}
		return lval.Bool(*field(o))
	}
}

func integer(least, most int, field func(*options) *int) setting {
	return func(L *lua.LState, o *options, n int) lua.LValue {
		value := lval.OptInt(L, n, *field(o))
		if value < least || value > most {
			lval.ArgError(L, 1, fmt.Sprintf("expected integer between %d and %d", least, most))
		}
		*field(o) = value
		return lval.Int(value)
	}
}

func setIndent(L *lua.LState, o *options, n int) lua.LValue {
	o.indent = lval.OptString(L, n, o.indent)
	return lua.LString(o.indent)
}

func setEncodeInvalid(L *lua.LState, o *options, n int) lua.LValue {
	if !lval.IsNil(L.Get(n)) {
		o.encodeInvalid = invalidNumbers(choice(L, n, "off", "on", "null"))
	}
	if o.encodeInvalid == nullInvalid {
		return lua.LString("null")
	}
	return lval.Bool(o.encodeInvalid == spellInvalid)
}
