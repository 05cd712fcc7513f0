package stdlib

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/stdlib/pattern"
)

// Scripts build patterns from their input, so the cache is bounded.
const (
	maxCachedPatterns = 512
	maxCachedLength   = 256
)

func (lib library) compile(L *lua.LState, src string) *pattern.Pattern {
	state := lib.hostOf(L).LibState()
	if p := state.patterns[src]; p != nil {
		return p
	}
	p := pattern.Compile(src)
	if len(src) <= maxCachedLength {
		if state.patterns == nil || len(state.patterns) == maxCachedPatterns {
			state.patterns = make(map[string]*pattern.Pattern)
		}
		state.patterns[strings.Clone(src)] = p
	}
	return p
}

// poller lets the watchdog into a search that backtracks without end.
type poller lua.LState

func (p *poller) Poll() { lval.Poll((*lua.LState)(p)) }

func search(L *lua.LState, m *pattern.Matcher, from int) bool {
	m.Poller = (*poller)(L)
	found, err := m.Find(from)
	if err != nil {
		lval.Error(L, err.Error())
	}
	return found
}

func capture(L *lua.LState, m *pattern.Matcher, i int) lua.LValue {
	s, pos, err := m.Capture(i)
	switch {
	case err != nil:
		lval.Error(L, err.Error())
	case pos > 0:
		return lval.Int(pos)
	}
	return Substring(s, m.Subject)
}

// pushCaptures pushes the captures, or if there are none and least is 1, the match.
func pushCaptures(L *lua.LState, m *pattern.Matcher, least int) int {
	n := max(m.Pattern.Captures(), least)
	for i := range n {
		L.Push(capture(L, m, i))
	}
	return n
}

// searchArgs returns the subject, the pattern and the starting offset. An offset
// past the end matches nothing, as in LuaJIT with the 5.2 extras.
func searchArgs(L *lua.LState) (s, src string, from int) {
	s, src, from = lval.CheckString(L, 1), lval.CheckString(L, 2), narrow(lval.OptInt(L, 3, 1))
	if from < 0 {
		from += len(s) + 1
	}
	return s, src, max(from-1, 0)
}

func (lib library) find(L *lua.LState) int {
	s, src, from := searchArgs(L)
	switch {
	case from > len(s):
	case lval.Truthy(L.Get(4)) || pattern.IsPlain(src):
		if i := strings.Index(s[from:], src); i >= 0 {
			L.Push(lval.Int(from + i + 1))
			L.Push(lval.Int(from + i + len(src)))
			return 2
		}
	default:
		m := pattern.Matcher{Pattern: lib.compile(L, src), Subject: s}
		if search(L, &m, from) {
			L.Push(lval.Int(m.Start + 1))
			L.Push(lval.Int(m.End))
			return 2 + pushCaptures(L, &m, 0)
		}
	}
	return lval.Return(L, lua.LNil)
}

func (lib library) match(L *lua.LState) int {
	s, src, from := searchArgs(L)
	m := pattern.Matcher{Pattern: lib.compile(L, src), Subject: s}
	if search(L, &m, from) {
		return pushCaptures(L, &m, 1)
	}
	return lval.Return(L, lua.LNil)
}

func (lib library) gmatch(L *lua.LState) int {
	s, src := lval.CheckString(L, 1), lval.CheckString(L, 2)
	p := lib.compile(L, src)
	if p.Anchored() {
		p = pattern.CompileUnanchored(src)
	}
	from := 0
	return lval.Return(L, L.NewFunction(func(L *lua.LState) int {
		m := pattern.Matcher{Pattern: p, Subject: s}
		if !search(L, &m, from) {
			return 0
		}
		from = max(m.End, m.Start+1)
		return pushCaptures(L, &m, 1)
	}))
}

func (lib library) gsub(L *lua.LState) int {
	s, src, replacement := lval.CheckString(L, 1), lval.CheckString(L, 2), L.Get(3)
	limit := lval.OptInt(L, 4, len(s)+1)
	template, isText := lval.AsString(replacement)
	if kind := replacement.Type(); !isText && kind != lua.LTFunction && kind != lua.LTTable {
		return lval.ArgError(L, 3, "string/function/table expected")
	}
	m := pattern.Matcher{Pattern: lib.compile(L, src), Subject: s}
	out := make([]byte, 0, 256)
	count, copied := 0, 0
	for from := 0; count < limit && search(L, &m, from); from = max(m.End, m.Start+1) {
		count++
		out, copied = lval.AppendText(out, s[copied:m.Start]), m.End
		if isText {
			out = expand(L, out, template, &m)
		} else {
			out = lval.AppendText(out, lookUp(L, replacement, &m))
		}
		if m.Pattern.Anchored() {
			break
		}
	}
	if count == 0 {
		L.Push(lua.LString(s))
	} else {
		L.Push(lua.LString(append(out, s[copied:]...)))
	}
	L.Push(lval.Int(count))
	return 2
}

// expand appends a replacement string, in which %0 to %9 stand for captures.
func expand(L *lua.LState, out []byte, template string, m *pattern.Matcher) []byte {
	for {
		text, rest, escaped := strings.Cut(template, "%")
		out = lval.AppendText(out, text)
		switch {
		case !escaped:
			return out
		case rest == "":
			return append(out, 0) // LuaJIT takes the string's terminator
		case rest[0] == '0':
			out = lval.AppendText(out, m.Subject[m.Start:m.End])
		case '1' <= rest[0] && rest[0] <= '9':
			s, pos, err := m.Capture(int(rest[0] - '1'))
			if err != nil {
				lval.Error(L, err.Error())
			}
			out = lval.AppendText(out, s)
			if pos > 0 {
				out = lval.AppendNumber(out, float64(pos))
			}
		default:
			out = append(out, rest[0])
		}
		template = rest[1:]
	}
}

// lookUp asks a table or a function what replaces the match.
func lookUp(L *lua.LState, source lua.LValue, m *pattern.Matcher) string {
	var v lua.LValue
	if source.Type() == lua.LTTable {
		v = lval.Index(L, source, capture(L, m, 0))
	} else {
		L.Push(source)
		lval.Call(L, pushCaptures(L, m, 1), 1)
		v = L.Get(-1)
		L.Pop(1)
	}
	if !lval.Truthy(v) {
		return m.Subject[m.Start:m.End]
	}
	s, ok := lval.AsString(v)
	if !ok {
		lval.Error(L, "invalid replacement value (a "+lval.TypeName(v)+")")
	}
	return s
}
