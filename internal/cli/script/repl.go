package script

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/peterh/liner"
	glua "github.com/yuin/gopher-lua"

	"gateway/internal/cli/luatext"
	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/sys/version"
)

// shownBytes is about how much of a table the REPL prints.
const shownBytes = 4000

// historyName has the version of the file's format, so that releases can share the folder.
// Version 1 is the lines as they were typed, oldest first.
const historyName = "history.v1"

// repl reads lines from the terminal and runs them. They all run in one task,
// so that a socket outlives the line that connects it.
type repl struct {
	editor *liner.State
	// editing is the terminal's mode at the prompt, and usual its mode while Lua runs.
	editing, usual liner.ModeApplier
	// history is nil if the user has no folder for it.
	history *os.File
	task    atomic.Pointer[luart.Ref]
}

// interact returns when the input ends, or a line exits. It sets restore to what gives the terminal its mode back.
func interact(worker *luart.Worker, call luart.Call, restore *func()) luart.Result {
	r := new(repl)
	r.usual, _ = liner.TerminalMode() // Standard input is a terminal.
	r.editor = liner.NewLiner()
	r.editing, _ = liner.TerminalMode()
	defer func() { _ = r.editor.Close() }()
	// A timer may call os.exit while the prompt is up.
	*restore = func() { _ = r.usual.ApplyMode() }
	r.editor.SetCtrlCAborts(true)
	r.openHistory()
	fmt.Println("gateway " + version.String() + ": Lua with ngx. Ctrl-C ends a call, and Ctrl-D leaves.")

	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer close(interrupts)
	defer signal.Stop(interrupts)
	go func() {
		for range interrupts {
			if task := r.task.Load(); task != nil {
				task.Break()
			}
		}
	}()
	call.Fn = &glua.LFunction{IsG: true, GFunction: r.loop}
	for {
		result := worker.Run(&call)
		if result.Outcome != luart.Aborted {
			return result
		}
		fmt.Println("interrupted")
	}
}

func (r *repl) openHistory() {
	folder, err := os.UserCacheDir()
	folder = filepath.Join(folder, "gateway")
	if err != nil || os.MkdirAll(folder, 0o700) != nil {
		return
	}
	r.history, err = os.OpenFile(filepath.Join(folder, historyName), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	// The editor's own reader gives up at the first long line.
	text, _ := io.ReadAll(r.history) // What was read is kept.
	for line := range strings.Lines(string(text)) {
		r.editor.AppendHistory(strings.TrimSuffix(line, "\n"))
	}
}

// readLine lets timers run while it waits.
func (r *repl) readLine(task *luart.Task, prompt string) (line string, err error) {
	ref := task.Ref()
	r.task.Store(nil)
	task.Wait(luart.Wait{Op: "the terminal", Long: true}, func() {
		_ = r.editing.ApplyMode() // If the terminal has gone, Prompt says so.
		line, err = r.editor.Prompt(prompt)
		_ = r.usual.ApplyMode()
		r.task.Store(&ref) // From here on, since a timer may be keeping the worker.
	})
	if err == nil && strings.TrimSpace(line) != "" {
		r.editor.AppendHistory(line)
		_, _ = r.history.WriteString(line + "\n") // The session has it anyway.
	}
	return line, err
}

func (r *repl) loop(L *glua.LState) int {
	for task, typed := luart.TaskOf(L), ""; ; {
		prompt := "> "
		if typed != "" {
			prompt = ">> "
		}
		line, err := r.readLine(task, prompt)
		if errors.Is(err, liner.ErrPromptAborted) {
			typed = ""
			continue
		} else if errors.Is(err, io.EOF) {
			fmt.Println()
			task.Exit(0)
		} else if err != nil {
			return lval.Error(L, "cannot read the terminal: "+err.Error())
		}
		typed += line + "\n"
		fn, err := luatext.Compile(L, "=stdin", typed, nil)
		if err == nil {
			evaluate(L, fn)
		} else if luatext.Unfinished(err) {
			continue
		} else {
			fmt.Fprintln(os.Stderr, err)
		}
		typed = ""
	}
}

func evaluate(L *glua.LState, fn *glua.LFunction) {
	defer L.SetTop(0)
	L.Push(fn)
	traceback := ""
	failure, ok := lval.Try(L, 0, glua.MultRet, func(failure glua.LValue) glua.LValue {
		traceback = strings.TrimSuffix(lval.Traceback(L, 0), "\n\t[C]: in ?")
		return failure
	})
	if !ok {
		message, isText := lval.AsString(failure)
		if !isText {
			message = luatext.Show(failure, shownBytes)
		}
		fmt.Fprintln(os.Stderr, message+"\n"+traceback)
		return
	}
	var shown []string
	for i := range L.GetTop() {
		shown = append(shown, display(L, L.Get(i+1)))
	}
	if shown != nil {
		fmt.Println(strings.Join(shown, "\t"))
	}
}

// display prefers a value's own __tostring.
func display(L *glua.LState, value glua.LValue) string {
	if method := lval.Metamethod(L, value, "__tostring"); !lval.IsNil(method) {
		L.Push(method)
		L.Push(value)
		if _, ok := lval.Try(L, 1, 1, nil); ok {
			defer L.Pop(1)
			return lval.RawString(L.Get(-1))
		}
	}
	return luatext.Show(value, shownBytes)
}
