package lpeg

import (
	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

type captureKind uint8

const (
	captureSimple       captureKind = iota // C
	capturePosition                        // Cp
	captureConstants                       // Cc, with n values
	captureArgument                        // Carg(n)
	captureBack                            // Cb
	captureGroup                           // Cg
	captureNamed                           // Cg with a name
	captureTable                           // Ct
	captureSubstitution                    // Cs
	captureFold                            // Cf
	captureMatchTime                       // Cmt
	captureFormat                          // p / string
	captureNumbered                        // p / n
	captureQuery                           // p / table
	captureFunction                        // p / function
	captureAccumulator                     // p % function
)

const maxCaptureNesting = 2000

func (m *matcher) enter() {
	m.nesting++
	if m.nesting > maxCaptureNesting {
		lval.Error(m.L, "subcapture nesting too deep")
	}
	lval.Poll(m.L)
}

// text is what the capture from the mark start to the one before next matched.
func (m *matcher) text(start, next int) string {
	return m.subject[m.marks[start].position:m.marks[next-1].position]
}

// nested appends the values of the captures inside the one at start. What it matched comes
// first if whole is set, or if there are no values. It also returns the mark after the capture.
func (m *matcher) nested(out []lua.LValue, start int, whole bool) ([]lua.LValue, int) {
	base, i := len(out), start+1
	if whole {
		out = append(out, lua.LNil)
	}
	for m.marks[i].open != nil {
		out, i = m.evaluate(out, i)
	}
	if whole {
		out[base] = lua.LString(m.text(start, i+1))
	} else if len(out) == base {
		out = append(out, lua.LString(m.text(start, i+1)))
	}
	return out, i + 1
}

// evaluate appends the values of the capture at start, and returns the mark after it.
func (m *matcher) evaluate(out []lua.LValue, start int) (_ []lua.LValue, next int) {
	m.enter()
	in, base := m.marks[start].open, len(out)
	if base > maxMarks {
		lval.Error(m.L, "too many captures")
	}
	next = start + 2
	switch n := in.node; n.capture {
	case captureSimple, captureGroup:
		out, next = m.nested(out, start, n.capture == captureSimple)
	case capturePosition:
		out = append(out, lval.Int(m.marks[start].position+1))
	case captureConstants:
		out = append(out, m.values[in.arg:in.arg+n.n]...)
	case captureArgument:
		if n.n > len(m.arguments) {
			lval.Errorf(m.L, "reference to absent extra argument #%d", n.n)
		}
		out = append(out, m.arguments[n.n-1])
	case captureBack:
		out, _ = m.nested(out, m.findGroup(start, m.values[in.arg]), false)
	case captureNamed:
		next = m.after(start)
	case captureTable:
		out, next = m.table(out, start)
	case captureSubstitution, captureFormat:
		var text []byte
		text, next, _ = m.appendText(nil, start, "")
		out = append(out, lval.Text(text))
	case captureFold:
		out, next = m.fold(out, start)
	case captureMatchTime:
		out = append(out, *m.marks[start].results...)
	case captureNumbered:
		out, next = m.numbered(out, start, n.n)
	case captureQuery:
		out, next = m.nested(out, start, false)
		out = append(out[:base], lval.Index(m.L, m.values[in.arg], out[base]))
		if lval.IsNil(out[base]) {
			out = out[:base]
		}
	case captureFunction:
		out, next = m.nested(out, start, false)
		out = m.call(out[:base], m.values[in.arg], out[base:])
	case captureAccumulator:
		if base == 0 {
			lval.Error(m.L, "no previous value for accumulator capture")
		}
		out, next = m.nested(out, start, false)
		out = append(out[:base-1], lval.Call1(m.L, m.values[in.arg], out[base-1:]...))
	}
	m.nesting--
	return out, next
}

func (m *matcher) numbered(out []lua.LValue, start, number int) ([]lua.LValue, int) {
	if number == 0 {
		return out, m.after(start)
	}
	base := len(out)
	out, next := m.nested(out, start, false)
	if base+number > len(out) {
		lval.Errorf(m.L, "no capture '%d'", number)
	}
	return append(out[:base], out[base+number-1]), next
}

// findGroup returns the last complete group of that name before the mark i, and not inside another capture.
func (m *matcher) findGroup(i int, name lua.LValue) int {
	for i--; i >= 0; i-- {
		if m.marks[i].open != nil {
			continue
		}
		i = m.startOf(i)
		if in := m.marks[i].open; in.node.capture == captureNamed && m.values[in.arg] == name {
			return i
		}
	}
	return lval.Errorf(m.L, "back reference '%s' not found", keyName(name))
}

func (m *matcher) table(out []lua.LValue, start int) ([]lua.LValue, int) {
	t, base, i := lval.NewTable(0, 0), len(out), start+1
	for m.marks[i].open != nil {
		in, count := m.marks[i].open, len(out)
		if in.node.capture != captureNamed {
			out, i = m.evaluate(out, i)
			continue
		}
		out, i = m.nested(out, i, false)
		lval.SetIndex(m.L, t, m.values[in.arg], out[count])
		out = out[:count]
	}
	for n, value := range out[base:] {
		lval.SetInt(t, n+1, value)
	}
	return append(out[:base], t), i + 1
}

func (m *matcher) fold(out []lua.LValue, start int) ([]lua.LValue, int) {
	fn, base, i := m.values[m.marks[start].open.arg], len(out), start+1
	if m.marks[i].open != nil {
		out, i = m.evaluate(out, i)
	}
	if len(out) == base {
		lval.Error(m.L, "no initial value for fold capture")
	}
	out = out[:base+1]
	for m.marks[i].open != nil {
		out, i = m.evaluate(out, i)
		out = append(out[:base], lval.Call1(m.L, fn, out[base:]...))
	}
	return out, i + 1
}

// appendText appends the first value of the capture at start, if it has one. role names it in an error.
func (m *matcher) appendText(text []byte, start int, role string) (_ []byte, next int, found bool) {
	m.enter()
	found = true
	switch m.marks[start].open.node.capture {
	case captureSubstitution:
		text, next = m.substitute(text, start)
	case captureFormat:
		text, next = m.format(text, start)
	default:
		var values []lua.LValue
		values, next = m.evaluate(nil, start)
		found = len(values) > 0
		if found {
			s, ok := lval.AsString(values[0])
			if !ok {
				lval.Errorf(m.L, "invalid %s value (a %s)", role, lval.TypeName(values[0]))
			}
			text = lval.AppendText(text, s)
		}
	}
	m.nesting--
	return text, next, found
}

func (m *matcher) substitute(text []byte, start int) ([]byte, int) {
	copied, i := m.marks[start].position, start+1
	for m.marks[i].open != nil {
		text, copied = lval.AppendText(text, m.subject[copied:m.marks[i].position]), m.marks[i].position
		var replaced bool
		text, i, replaced = m.appendText(text, i, "replacement")
		if replaced {
			copied = m.marks[i-1].position
		}
	}
	return lval.AppendText(text, m.subject[copied:m.marks[i].position]), i + 1
}

// format expands %0 to %9. The captures inside a simple capture are numbered too.
func (m *matcher) format(text []byte, start int) ([]byte, int) {
	next, numbered := m.after(start), []int{start}
	for i := start + 1; i < next && len(numbered) < 10; {
		in := m.marks[i].open
		if in != nil {
			numbered = append(numbered, i)
		}
		if in == nil || in.node.capture == captureSimple {
			i++
		} else {
			i = m.after(i)
		}
	}
	template := m.marks[start].open.node.text
	text = lval.Grow(text, len(template))
	for i := 0; i < len(template); i++ {
		escaped := template[i] == '%' && i+1 < len(template)
		if escaped {
			i++
		}
		switch number := int(template[i] - '0'); {
		case !escaped || number > 9:
			text = lval.AppendText(text, template[i:i+1])
		case number >= len(numbered):
			lval.Errorf(m.L, "invalid capture index (%d)", number)
		case number == 0 || m.marks[numbered[number]].open.node.capture == captureSimple:
			text = lval.AppendText(text, m.text(numbered[number], m.after(numbered[number])))
		default:
			var found bool
			text, _, found = m.appendText(text, numbered[number], "capture")
			if !found {
				lval.Errorf(m.L, "no values in capture index %d", number)
			}
		}
	}
	return text, next
}
