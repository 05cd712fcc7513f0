package lpeg

import (
	"strings"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

const (
	// maxStack bounds the pending choices and calls of a match, and maxMarks its captures' ends.
	maxStack = 100_000
	maxMarks = 1 << 23
	// callFrame is the position of a stack entry that is no choice.
	callFrame = -1
)

type frame struct{ next, position, marks int }

// A mark is the start of a capture, or with no instruction the end of one.
type mark struct {
	open     *instruction
	position int
	// results are what a match-time capture's function gave.
	results *[]lua.LValue
}

// matcher is one match.
type matcher struct {
	L         *lua.LState
	subject   string
	values    []lua.LValue
	arguments []lua.LValue
	marks     []mark
	nesting   int
}

// run returns where the match ends.
func (m *matcher) run(code []instruction, at int) (end int, matched bool) {
	subject, stack := m.subject, make([]frame, 0, 32)
	for next := 0; ; {
		in, ok := &code[next], true
		next++
		switch in.op {
		case opEnd:
			return at, true
		case opText:
			ok = strings.HasPrefix(subject[at:], in.node.text)
			at += len(in.node.text)
		case opSet:
			ok = at < len(subject) && in.node.first.has(subject[at])
			at++
		case opSpan:
			for at < len(subject) && in.node.first.has(subject[at]) {
				at++
			}
		case opSkip:
			ok = in.arg <= len(subject)-at
			at += in.arg
		case opRunes:
			r, size := utf8.DecodeRuneInString(subject[at:])
			ok = (r != utf8.RuneError || size > 1) && int(r) >= in.node.n && int(r) <= in.node.high
			at += size
		case opBack:
			at -= in.arg
			ok = at >= 0
		case opTest:
			if at == len(subject) || !in.node.first.has(subject[at]) {
				next = in.arg
			}
		case opJump:
			next = in.arg
		case opChoice:
			stack = append(stack, frame{in.arg, at, len(m.marks)})
		case opCommit:
			stack, next = stack[:len(stack)-1], in.arg
		case opRenew:
			top := &stack[len(stack)-1]
			top.position, top.marks, next = at, len(m.marks), in.arg
		case opRewind:
			top := stack[len(stack)-1]
			stack, at, m.marks, next = stack[:len(stack)-1], top.position, m.marks[:top.marks], in.arg
		case opRefuse:
			stack, ok = stack[:len(stack)-1], false
		case opFail:
			ok = false
		case opCall:
			if len(stack) >= maxStack {
				lval.Errorf(m.L, "backtrack stack overflow (current limit is %d)", maxStack)
			}
			lval.Poll(m.L)
			stack, next = append(stack, frame{next: next, position: callFrame}), in.arg
		case opReturn:
			stack, next = stack[:len(stack)-1], stack[len(stack)-1].next
		case opOpen:
			if len(m.marks) >= maxMarks {
				lval.Error(m.L, "too many captures")
			}
			m.marks = append(m.marks, mark{open: in, position: at})
		case opClose:
			m.marks = append(m.marks, mark{position: at})
		case opMatchTime:
			at, ok = m.matchTime(at)
		}
		for !ok {
			if len(stack) == 0 {
				return 0, false
			}
			lval.Poll(m.L)
			top := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			if top.position != callFrame {
				next, at, m.marks, ok = top.next, top.position, m.marks[:top.marks], true
			}
		}
	}
}

// matchTime ends a Cmt: its function decides whether, and from where, the match goes on.
func (m *matcher) matchTime(at int) (int, bool) {
	m.marks = append(m.marks, mark{position: at})
	start := m.startOf(len(m.marks) - 1)
	arguments, _ := m.nested([]lua.LValue{lua.LString(m.subject), lval.Int(at + 1)}, start, false)
	results := m.call(nil, m.values[m.marks[start].open.arg], arguments)
	if len(results) == 0 || !lval.Truthy(results[0]) {
		return at, false
	}
	if results[0] != lua.LTrue {
		position, _ := lval.ToNumber(results[0])
		if !(position >= float64(at+1) && position < float64(len(m.subject)+2)) {
			lval.Error(m.L, "invalid position returned by match-time capture")
		}
		at = int(position) - 1
	}
	results = results[1:]
	if len(results) == 0 {
		m.marks = m.marks[:start]
		return at, true
	}
	m.marks[start].results = &results
	m.marks = append(m.marks[:start+1], mark{position: at})
	return at, true
}

// startOf returns the mark that opens the capture which the mark end closes.
func (m *matcher) startOf(end int) int {
	for depth := 0; ; end-- {
		if m.marks[end].open == nil {
			depth++
		} else {
			depth--
		}
		if depth == 0 {
			return end
		}
	}
}

// after returns the mark that follows the capture which begins at the mark i.
func (m *matcher) after(i int) int {
	for depth := 0; ; i++ {
		if m.marks[i].open != nil {
			depth++
		} else {
			depth--
		}
		if depth == 0 {
			return i + 1
		}
	}
}

// call appends all results of a Lua function to out, which may share its array with arguments.
func (m *matcher) call(out []lua.LValue, fn lua.LValue, arguments []lua.LValue) []lua.LValue {
	top := m.L.GetTop()
	lval.Push(m.L, fn)
	lval.Call(m.L, lval.Return(m.L, arguments...), lua.MultRet)
	for i := top + 1; i <= m.L.GetTop(); i++ {
		out = append(out, m.L.Get(i))
	}
	m.L.SetTop(top)
	return out
}
