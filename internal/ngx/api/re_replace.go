package ngxapi

import (
	"fmt"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/luart/stdlib"
	"gateway/internal/sys/errlog"
)

// rePiece is a run of a replacement template: text, then a group unless that is negative.
type rePiece struct {
	text  string
	group int
}

// parseReplacement reads a template, in which $1 and ${1} are groups and $$ is a dollar.
func parseReplacement(pieces []rePiece, template string) ([]rePiece, error) {
	const digits = "0123456789"
	const nameBytes = digits + "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for rest := template; ; {
		text, after, found := strings.Cut(rest, "$")
		if !found {
			return append(pieces, rePiece{text, -1}), nil
		}
		if strings.HasPrefix(after, "$") {
			pieces, rest = append(pieces, rePiece{rest[:len(text)+1], -1}), after[1:]
			continue
		}
		after, braced := strings.CutPrefix(after, "{")
		rest = strings.TrimLeft(after, digits)
		numeric := len(rest) < len(after)
		if !numeric {
			rest = strings.TrimLeft(after, nameBytes)
		}
		name := after[:len(after)-len(rest)]
		if braced && after != "" {
			rest, found = strings.CutPrefix(rest, "}")
			if !found {
				return nil, fmt.Errorf(`the closing bracket in "%s" variable is missing`, name)
			}
		}
		if name == "" {
			return nil, fmt.Errorf(`lua script: invalid capturing variable name found in "%s"`, template)
		}
		if !numeric {
			return nil, fmt.Errorf(`attempt to use named capturing variable "%s" (named captures not supported yet)`, name)
		}
		group, _ := strconv.ParseInt(name, 10, 32) // too large is the largest, which no pattern has
		pieces = append(pieces, rePiece{text, int(group)})
	}
}

// reSubstitute is ngx.re.sub, or gsub: (subject, pattern, replacement, flags).
func reSubstitute(L *lua.LState, global bool) int {
	var s reSearch
	err := s.prepare(L, 4)
	if err != nil {
		return lateFailure(L, err.Error())
	}
	fn, isFunction := L.Get(3).(*lua.LFunction)
	pieces := make([]rePiece, 0, 4)
	if !isFunction {
		pieces, err = parseReplacement(pieces, lval.ToString(L, L.Get(3)))
		if err != nil {
			luart.TaskOf(L).Logf(errlog.Error, "%s", err)
			return lateFailure(L, "failed to compile the replacement template")
		}
	}
	out := make([]byte, 0, 256)
	add := func(text string) {
		lval.CheckAppend(out, len(text))
		out = append(out, text...)
	}
	count, copied := 0, 0
	for start := 0; start <= len(s.subject) && (global || count == 0); start = s.resume() {
		if found, err := s.next(start); err != nil {
			return lateFailure(L, err.Error())
		} else if !found {
			break
		}
		add(s.subject[copied:s.bounds[0]])
		count, copied = count+1, s.bounds[1]
		if isFunction {
			add(lval.ToString(L, lval.Call1(L, fn, s.captures(nil))))
		}
		for _, piece := range pieces {
			add(piece.text)
			if piece.group >= 0 {
				text, _ := s.group(piece.group)
				add(text)
			}
		}
		lval.Poll(L)
	}
	if count == 0 {
		return lval.Return(L, lua.LString(s.subject), lval.Int(0))
	}
	return lval.Return(L, lval.Text(append(out, s.subject[copied:]...)), lval.Int(count))
}

// reSplit is split(subject, pattern, flags, ctx, max, res). As in Perl, the first
// group of a separator is kept, and without a max, empty fields at the end are not.
func reSplit(L *lua.LState) int {
	if res := L.Get(6); lval.Truthy(res) && res.Type() != lua.LTTable {
		return lval.Error(L, "res is not a table")
	}
	var s reSearch
	if err := s.prepare(L, 3); err != nil {
		return lval.Fail(L, err.Error())
	}
	ctx, limit, res := truthyTable(L, 4), lval.OptInt(L, 5, 0), truthyTable(L, 6)
	fields, end, err := s.split(startOffset(L, ctx), limit)
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	if ctx != nil {
		lval.SetIndex(L, ctx, lua.LString("pos"), lval.Int(end))
	}
	if res == nil {
		res = lval.NewTable(len(fields), 0)
	}
	for i, field := range fields {
		lval.SetInt(res, i+1, stdlib.Substring(field, s.subject))
	}
	lval.SetInt(res, len(fields)+1, lua.LNil)
	return lval.Return(L, res)
}

// split returns the fields from the offset start on, and where the search stopped.
func (s *reSearch) split(start, limit int) (fields []string, next int, err error) {
	if start >= len(s.subject) {
		return nil, start + 1, nil
	}
	next = start
	for count := 1; start < len(s.subject) && (limit <= 0 || count < limit); {
		if found, err := s.next(next); err != nil {
			return nil, 0, err
		} else if !found {
			break
		}
		next = s.resume()
		if s.bounds[1] == start {
			continue // an empty separator does not end an empty field
		}
		fields = append(fields, s.subject[start:s.bounds[0]])
		if text, set := s.group(1); set {
			fields = append(fields, text)
		}
		start, count = s.bounds[1], count+1
	}
	fields = append(fields, s.subject[start:])
	for limit <= 0 && len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	return fields, next, nil
}
