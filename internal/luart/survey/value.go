package survey

import (
	"strings"

	"gateway/internal/luart/internal/syntax"
)

type kind uint8

const (
	unknown kind = iota
	text
	table
	function
	builtin
	// platform is a string that no script changes, such as ffi.os.
	platform
	// truthy and falsy come only from testing the platform or from a pcall that has to fail.
	// A literal true or false is unknown, since a flag is set by code that is walked out of order.
	truthy
	falsy
	// namespace is ffi.C.
	namespace
)

// gap stands for the unknown part of a string.
const gap = "\x00"

// value is what is known of a Lua value.
type value struct {
	kind kind
	// doubtful says that it is only one of the values that may be there.
	doubtful bool
	text     string
	fields   map[string]value
	function *syntax.Function
	module   *module
	builtin  func(f *frame, args values, line int) value
}

type values []value

func (list values) at(i int) value {
	if i < len(list) {
		return list[i]
	}
	return value{}
}

func newText(s string) value { return value{kind: text, text: s} }

func newTable(fields map[string]value) value { return value{kind: table, fields: fields} }

func newBuiltin(call func(*frame, values, int) value) value {
	return value{kind: builtin, builtin: call}
}

func newTruth(is bool) value {
	if is {
		return value{kind: truthy}
	}
	return value{kind: falsy}
}

func (v value) doubt(doubtful bool) value {
	v.doubtful = v.doubtful || doubtful
	return v
}

func (v value) is(k kind) bool { return v.kind == k && !v.doubtful }

func (v value) isLiteral() bool { return v.kind == text && !strings.Contains(v.text, gap) }

func (v value) field(name string) value { return v.fields[name].doubt(v.doubtful) }

func concat(left, right value) value {
	// Doubling a string on each line must not fill the memory.
	const longest = 1 << 18
	joined := ""
	for _, part := range []value{left, right} {
		if part.kind == text && len(part.text) <= longest {
			joined += part.text
		} else {
			joined += gap
		}
	}
	return newText(joined).doubt(left.doubtful || right.doubtful)
}

// equal knows the answer only for a test of the platform.
func equal(left, right value) value {
	if right.kind == platform {
		left, right = right, left
	}
	if left.is(platform) && right.is(text) && right.isLiteral() {
		return newTruth(left.text == right.text)
	}
	return value{}
}

func not(v value) value {
	if v.is(truthy) || v.is(falsy) {
		return newTruth(v.is(falsy))
	}
	return value{}
}
