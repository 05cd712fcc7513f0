package lval

import (
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/internal/vmview"
)

func skipHidden(f *vmview.Frame) *vmview.Frame {
	for f != nil && f.Fn == hidden {
		f = f.Parent
	}
	return f
}

// caller skips a Lua function that has made a tail call to a Go function:
// its frame is kept until the call returns, and in LuaJIT it is not.
func caller(f *vmview.Frame) *vmview.Frame {
	parent := skipHidden(f.Parent)
	if parent != nil && parent == f.Parent && !parent.Fn.IsG && parent.Current().Op() == lua.OP_TAILCALL {
		// With no Lua code above it, its position is the only one to be had.
		if above := skipHidden(parent.Parent); above != nil {
			return above
		}
	}
	return parent
}

// Frame is a call in progress. It is valid until that call returns.
type Frame struct {
	frame *vmview.Frame
	state *vmview.State
}

// FrameAt returns the call at a level of L's stack: 0 is the running function,
// 1 its caller, and so on.
func FrameAt(L *lua.LState, level int) (Frame, bool) {
	s := vmview.OfState(L)
	f := skipHidden(s.CurrentFrame)
	for ; level > 0 && f != nil; level-- {
		f = caller(f)
	}
	return Frame{f, s}, f != nil && level == 0
}

// Caller returns the frame one level further out.
func (f Frame) Caller() (Frame, bool) {
	f.frame = caller(f.frame)
	return f, f.frame != nil
}

// Function returns the function that was called.
func (f Frame) Function() *lua.LFunction { return f.frame.Fn }

// Line returns the line being executed, or -1 in a Go function.
func (f Frame) Line() int {
	if f.frame.Fn.IsG {
		return -1
	}
	return f.frame.Fn.Proto.DbgSourcePositions[max(f.frame.Pc-1, 0)]
}

// ShortSource returns the chunk's name as messages show it, or "[C]".
func (f Frame) ShortSource() string {
	if f.frame.Fn.IsG {
		return "[C]"
	}
	return ChunkID(f.frame.Fn.Proto.SourceName)
}

// Name returns what the call site calls the function, and the kind of that
// name: global, local, upvalue, field, method or metamethod. Both are empty if
// it has none.
func (f Frame) Name() (name, kind string) {
	from := caller(f.frame)
	if from == nil || from.Fn.IsG {
		return "", ""
	}
	switch in := from.Current(); in.Op() {
	case lua.OP_CALL, lua.OP_TAILCALL, lua.OP_TFORLOOP:
		kind, name = registerName(from.Fn.Proto, from.Pc-1, in.A())
		return name, kind
	default:
		name = eventOf(in.Op())
		if name != "" {
			kind = "metamethod"
		}
		return name, kind
	}
}

// CalleeName returns what the instruction at pc calls its function. It is empty if that is no call.
func CalleeName(proto *lua.FunctionProto, pc int) (name string) {
	switch in := vmview.Instruction(proto.Code[pc]); in.Op() {
	case lua.OP_CALL, lua.OP_TAILCALL, lua.OP_TFORLOOP:
		_, name = registerName(proto, pc, in.A())
	}
	return name
}

// Local returns the nth active local variable, counted from 1, and where its
// value is kept until L next runs. The name is empty if there is none.
func (f Frame) Local(n int) (name string, slot *Value) {
	if f.frame.Fn.IsG || n < 1 {
		return "", nil
	}
	name = localName(f.frame.Fn.Proto, max(f.frame.Pc-1, 0), n-1)
	if name == "" {
		return "", nil
	}
	return name, &asValues(f.state.Reg.Array)[f.frame.LocalBase+n-1]
}

// Where returns "file:line: " for the Lua function at a level, or nothing.
func Where(L *lua.LState, level int) string {
	f, ok := FrameAt(L, level)
	if !ok || f.frame.Fn.IsG {
		return ""
	}
	return f.ShortSource() + ":" + strconv.Itoa(f.Line()) + ": "
}

// ChunkID shortens a chunk's name as LuaJIT does for messages: "=name" is used
// as it is, "@file" keeps its end, and anything else is source text.
func ChunkID(name string) string {
	const room, textRoom = 59, 45
	switch {
	case strings.HasPrefix(name, "="):
		return name[1:min(len(name), 1+room)]
	case strings.HasPrefix(name, "@"):
		name = name[1:]
		if len(name) > room {
			return "..." + name[len(name)-(room-3):]
		}
		return name
	}
	end := 0
	for end < len(name) && end < textRoom+3 && name[end] >= ' ' {
		end++
	}
	if end < len(name) {
		return `[string "` + name[:min(end, textRoom)] + `..."]`
	}
	return `[string "` + name + `"]`
}

// Traceback returns "stack traceback:" and a line for each call from a level
// outwards, as debug.traceback does. A long one loses its middle.
func Traceback(L *lua.LState, level int) string {
	const head, tail = 11, 10
	var frames []Frame
	for f, ok := FrameAt(L, level); ok; f, ok = f.Caller() {
		frames = append(frames, f)
	}
	var out strings.Builder
	out.WriteString("stack traceback:")
	for i, f := range frames {
		switch {
		case len(frames) <= head+tail+1 || i < head || i >= len(frames)-tail:
			out.WriteString("\n\t" + f.describe())
		case i == head:
			out.WriteString("\n\t...")
		}
	}
	return out.String()
}

func (f Frame) describe() string {
	place, fn := f.ShortSource()+":", f.frame.Fn
	if !fn.IsG {
		place += strconv.Itoa(f.Line()) + ":"
	}
	switch name, _ := f.Name(); {
	case name != "":
		return place + " in function '" + name + "'"
	case fn.IsG:
		return place + " in ?"
	case fn.Proto.LineDefined == 0:
		return place + " in main chunk"
	}
	return place + " in function <" + f.ShortSource() + ":" + strconv.Itoa(fn.Proto.LineDefined) + ">"
}
