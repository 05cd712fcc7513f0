package ngxapi

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/stdlib"
	"gateway/internal/regex"
)

func reRows() []Row {
	return []Row{
		{Name: "ngx.re.match", Fn: reMatch},
		{Name: "ngx.re.find", Fn: reFind},
		{Name: "ngx.re.gmatch", Fn: reGmatch},
		{Name: "ngx.re.sub", Fn: func(L *lua.LState) int { return reSubstitute(L, false) }},
		{Name: "ngx.re.gsub", Fn: func(L *lua.LState) int { return reSubstitute(L, true) }},
		{Module: "ngx.re", Name: "split", Fn: reSplit},
		{Module: "ngx.re", Name: "opt", Fn: reOpt},
	}
}

// errBadOffset is PCRE's code for a start past the end of the subject.
const errBadOffset = regex.MatchError(-24)

// reSearch is one pattern at work on one subject.
type reSearch struct {
	*regex.Regexp
	flags   regex.Flags
	options regex.Options
	subject string
	// bounds has a pair of offsets for the last match and for each of its groups.
	bounds []int
}

// next finds the first match at or after the offset start.
func (s *reSearch) next(start int) (bool, error) {
	if start > len(s.subject) {
		return false, errBadOffset
	}
	bounds, err := s.FindWith(s.subject, start, s.bounds, s.options)
	s.options.NoUTF8Check = true
	if bounds == nil {
		return false, err
	}
	s.bounds = bounds
	return true, nil
}

// resume returns where to search after the last match. After an empty one that is
// the next character, which may be past the end.
func (s *reSearch) resume() int {
	end := s.bounds[1]
	if end > s.bounds[0] {
		return end
	}
	for end++; s.flags&regex.UTF8 != 0 && end < len(s.subject) && s.subject[end]&0xc0 == 0x80; {
		end++
	}
	return end
}

// groups returns how many groups can be set. With the flag d none can.
func (s *reSearch) groups() int {
	if s.flags&regex.Longest != 0 {
		return 0
	}
	return s.Groups()
}

// group returns the text of group n, and false if it took no part in the match.
func (s *reSearch) group(n int) (string, bool) {
	if 2*n >= len(s.bounds) || s.bounds[2*n] < 0 {
		return "", false
	}
	return s.subject[s.bounds[2*n]:s.bounds[2*n+1]], true
}

// captures stores the groups by number and by name in t, or in a new table if t is nil.
func (s *reSearch) captures(t *lua.LTable) *lua.LTable {
	if t == nil {
		t = lval.NewTable(s.groups(), 2) // for group 0 and a name
	}
	names := s.Names()
	for n := range s.groups() + 1 {
		value := lua.LValue(lua.LFalse)
		text, set := s.group(n)
		if set {
			value = stdlib.Substring(text, s.subject)
		}
		lval.SetInt(t, n, value)
		switch {
		case n >= len(names) || names[n] == "":
		case s.flags&regex.DupNames == 0:
			lval.SetString(t, names[n], value)
		case set:
			if list, ok := lval.GetString(t, names[n]).(*lua.LTable); ok {
				lval.Append(list, value)
			} else {
				lval.SetString(t, names[n], lval.NewList([]lua.LValue{value}))
			}
		}
	}
	return t
}

// truthyTable returns argument n, a table, or nil if it is nil or false.
func truthyTable(L *lua.LState, n int) *lua.LTable {
	if !lval.Truthy(L.Get(n)) {
		return nil
	}
	return lval.CheckTable(L, n)
}

// startOffset reads the position, counted from 1, in a ctx table, which may be nil.
func startOffset(L *lua.LState, ctx *lua.LTable) int {
	if ctx == nil {
		return 0
	}
	pos, _ := lval.ToNumber(lval.Index(L, ctx, lua.LString("pos")))
	return max(lval.ToInt(pos)-1, 0)
}

// once runs the search of match and find, whose arguments begin alike: subject,
// pattern, flags and ctx.
func (s *reSearch) once(L *lua.LState) (bool, error) {
	if err := s.prepare(L, 3); err != nil {
		return false, err
	}
	ctx := truthyTable(L, 4)
	found, err := s.next(startOffset(L, ctx))
	if found && ctx != nil {
		lval.SetIndex(L, ctx, lua.LString("pos"), lval.Int(s.bounds[1]+1))
	}
	return found, err
}

func reMatch(L *lua.LState) int {
	var s reSearch
	found, err := s.once(L)
	switch {
	case err != nil:
		return lval.Fail(L, err.Error())
	case !found:
		return lval.Return(L, lua.LNil)
	}
	return lval.Return(L, s.captures(truthyTable(L, 5)))
}

// lateFailure returns a message behind two nils.
func lateFailure(L *lua.LState, message string) int {
	return lval.Return(L, lua.LNil, lua.LNil, lua.LString(message))
}

func reFind(L *lua.LState) int {
	var s reSearch
	found, err := s.once(L)
	switch {
	case err != nil:
		return lateFailure(L, err.Error())
	case !found:
		return lval.Return(L, lua.LNil)
	}
	n := max(lval.OptInt(L, 5, 0), 0)
	if n > s.groups() {
		return lateFailure(L, "nth out of bound")
	}
	if _, set := s.group(n); !set {
		return lval.Return(L, lua.LNil, lua.LNil)
	}
	return lval.Return(L, lval.Int(s.bounds[2*n]+1), lval.Int(s.bounds[2*n+1]))
}

func reGmatch(L *lua.LState) int {
	var s reSearch
	if err := s.prepare(L, 3); err != nil {
		return lval.Fail(L, err.Error())
	}
	start := 0
	return lval.Return(L, L.NewFunction(func(L *lua.LState) int {
		if start > len(s.subject) {
			return lval.Return(L, lua.LNil)
		}
		found, err := s.next(start)
		if found {
			start = s.resume()
			return lval.Return(L, s.captures(nil))
		}
		start = len(s.subject) + 1
		if err != nil {
			return lval.Fail(L, err.Error())
		}
		return lval.Return(L, lua.LNil)
	}))
}

// reOpt takes the one option there is. With no JIT stack to size, it does nothing.
func reOpt(L *lua.LState) int {
	if L.Get(1) != lua.LString("jit_stack_size") {
		return lval.Error(L, "unrecognized option name")
	}
	lval.CheckInt(L, 2)
	return 0
}
