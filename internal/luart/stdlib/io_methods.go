package stdlib

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
)

const closedFile = "attempt to use a closed file"

func (lib library) fileMethods() []function {
	return []function{
		{"__tostring", fileToString},
		{"close", fileClose},
		{"flush", func(L *lua.LState) int { checkFile(L); return lib.flush(L, L.Get(1)) }},
		{"lines", func(L *lua.LState) int { return returnLines(L, checkFile(L), false) }},
		{"read", func(L *lua.LState) int { return read(L, checkFile(L), 2) }},
		{"seek", fileSeek},
		{"setvbuf", fileSetvbuf},
		{"write", func(L *lua.LState) int { checkFile(L); return lib.write(L, L.Get(1), 2) }},
	}
}

// checkFile returns argument 1, an open file.
func checkFile(L *lua.LState) *file {
	f := fileClass.Check(L, 1)
	if f.closed {
		lval.Error(L, closedFile)
	}
	return f
}

func fileToString(L *lua.LState) int {
	if f := fileClass.Check(L, 1); !f.closed {
		return lval.Return(L, lua.LString(fmt.Sprintf("file (%p)", f)))
	}
	return lval.Return(L, lua.LString("file (closed)"))
}

func fileClose(L *lua.LState) int {
	if L.GetTop() == 0 {
		L.Push(lval.GetString(L.G.Registry, defaultOutput))
	}
	f := checkFile(L)
	if f.standard {
		L.Push(lua.LNil)
		L.Push(lua.LString("cannot close standard file"))
		return 2
	}
	if err := f.close(); f.process == nil || f.inherited {
		return returnOutcome(L, err, "")
	}
	return returnExit(L, f.process)
}

func fileSeek(L *lua.LState) int {
	f, whence := checkFile(L), lval.CheckOption(L, 2, "cur", "set", "cur", "end")
	pos, err := f.seek(int64(lval.OptInt(L, 3, 0)), whence)
	if err != nil {
		return returnOutcome(L, err, "")
	}
	return returnNumber(L, float64(pos))
}

// fileSetvbuf ignores the size.
func fileSetvbuf(L *lua.LState) int {
	f := checkFile(L)
	f.buffering = bufferFully + lval.CheckOption(L, 2, "", "full", "line", "no")
	return returnOutcome(L, f.buffer.flush(), "")
}

// redirected returns the host's replacement for a handle of standard output, or nil.
func (lib library) redirected(L *lua.LState, handle lua.LValue) io.Writer {
	if w := lib.hostOf(L).Stdout(); fileOf(handle).os == os.Stdout && w != os.Stdout {
		return w
	}
	return nil
}

func flushWriter(w io.Writer) error {
	if buffered, ok := w.(interface{ Flush() error }); ok {
		return buffered.Flush()
	}
	return nil
}

func (lib library) flush(L *lua.LState, handle lua.LValue) int {
	if w := lib.redirected(L, handle); w != nil {
		return returnOutcome(L, flushWriter(w), "")
	}
	return returnOutcome(L, fileOf(handle).buffer.flush(), "")
}

// write writes the arguments from first on in one piece, so that the lines of
// different workers do not mix.
func (lib library) write(L *lua.LState, handle lua.LValue, first int) int {
	var out []byte
	for n := first; n <= L.GetTop(); n++ {
		s := lval.CheckString(L, n)
		lval.CheckRoom(len(out) + len(s))
		out = append(out, s...)
	}
	var err error
	if w := lib.redirected(L, handle); w != nil {
		_, err = w.Write(out)
	} else {
		err = fileOf(handle).write(lib.hostOf(L), out)
	}
	lval.Poll(L)
	if err != nil {
		return returnOutcome(L, err, "")
	}
	return lval.Return(L, handle)
}

// read reads by the formats in the arguments from first on.
func read(L *lua.LState, f *file, first int) int {
	n, err := pushReads(L, f, first)
	if err != nil {
		return returnOutcome(L, err, "")
	}
	return n
}

func pushReads(L *lua.LState, f *file, first int) (int, error) {
	if L.GetTop() < first {
		L.Push(lua.LString("l"))
	}
	top := L.GetTop()
	for n := first; n <= top; n++ {
		v, err := readFormat(L, f, n)
		lval.Poll(L) // the watchdog may have given up meanwhile
		if err == io.EOF {
			L.Push(lua.LNil)
			break
		} else if err != nil {
			return 0, err
		}
		L.Push(v)
	}
	return L.GetTop() - top, nil
}

// readFormat reads by the format in argument n. io.EOF stands for nil.
func readFormat(L *lua.LState, f *file, n int) (lua.LValue, error) {
	upTo := func(count int) (lua.LString, error) {
		s, err := f.read(func(r *bufio.Reader) (string, error) { return readUpTo(r, count) })
		return lua.LString(s), err
	}
	if L.Get(n).Type() == lua.LTNumber {
		return upTo(int(uint32(lval.CheckInt(L, n))))
	}
	format, ok := L.Get(n).(lua.LString)
	if !ok {
		lval.ArgError(L, n, "invalid option")
	}
	switch letter := strings.TrimPrefix(string(format), "*"); {
	case strings.HasPrefix(letter, "l"):
		line, err := f.read(readLine)
		return lua.LString(strings.TrimSuffix(line, "\n")), err
	case strings.HasPrefix(letter, "L"):
		line, err := f.read(readLine)
		return lua.LString(line), err
	case strings.HasPrefix(letter, "a"):
		all, err := upTo(math.MaxInt)
		if err == io.EOF {
			err = nil
		}
		return all, err
	case strings.HasPrefix(letter, "n"):
		numeral, err := f.read(readNumeral)
		x, ok := lval.ParseNumber(numeral)
		if !ok && err == nil {
			err = io.EOF
		}
		return lval.Number(x), err
	}
	lval.ArgError(L, n, "invalid format")
	return nil, nil
}

// returnLines returns an iterator that reads by the formats from argument 2 on.
func returnLines(L *lua.LState, f *file, closeAtEnd bool) int {
	formats := slices.Clone(lval.Args(L)[min(1, L.GetTop()):])
	return lval.Return(L, L.NewFunction(func(L *lua.LState) int {
		if f.closed {
			return lval.Error(L, closedFile)
		}
		L.SetTop(0)
		for _, format := range formats {
			L.Push(format)
		}
		n, err := pushReads(L, f, 1)
		if err != nil {
			text, _ := describe(err, "")
			return lval.Error(L, text)
		}
		if closeAtEnd && lval.IsNil(L.Get(-n)) {
			_ = f.close() // it was only read
			return 0
		}
		return n
	}))
}
