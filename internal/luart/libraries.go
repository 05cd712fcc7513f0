package luart

import (
	"io"
	"os"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart/lval"
	"gateway/internal/luart/stdlib"
)

type function struct {
	name string
	fn   lua.LGFunction
}

func setFunctions(L *lua.LState, t *lua.LTable, functions []function) *lua.LTable {
	for _, f := range functions {
		lval.SetString(t, f.name, L.NewFunction(f.fn))
	}
	return t
}

// library makes a global table that require also knows.
func library(L *lua.LState, name string, functions []function) *lua.LTable {
	t := setFunctions(L, lval.NewTable(0, len(functions)), functions)
	lval.SetString(L.G.Global, name, t)
	lval.SetString(loadedTable(L), name, t)
	return t
}

func (w *Worker) openLibraries() {
	open := w.main.NewFunction(func(L *lua.LState) int {
		openPackage(L)
		openBase(L)
		openCoroutine(L)
		openDebug(L)
		openJIT(L)
		stdlib.Open(L, func(L *lua.LState) stdlib.Host { return (*libHost)(WorkerOf(L)) })
		setFunctions(L, lval.GetString(L.G.Global, "string").(*lua.LTable), []function{{"dump", stringDump}})
		w.interrupt.Attach(L)
		if w.rt.opts.Open != nil {
			w.rt.opts.Open(L)
		}
		return 0
	})
	if result := w.Run(&Call{Phase: Init, Fn: open, Quiet: true}); result.Err != nil {
		panic("luart: opening the libraries: " + result.Err.Error())
	}
}

// libHost is a worker as the standard library sees it.
type libHost Worker

// LibState implements stdlib.Host.
func (h *libHost) LibState() *stdlib.State { return h.lib }

// Environ implements stdlib.Host.
func (h *libHost) Environ() []string { return h.current.task.Environ() }

// Getenv implements stdlib.Host.
func (h *libHost) Getenv(name string) (string, bool) {
	for _, entry := range h.rt.opts.Environ {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value, true
		}
	}
	if h.current.task.filtersEnviron() {
		return "", false
	}
	return os.LookupEnv(name)
}

// Stdout implements stdlib.Host.
func (h *libHost) Stdout() io.Writer { return (*Worker)(h).Stdout() }

// Writes implements stdlib.Host.
func (h *libHost) Writes() *stdlib.Writes {
	t := h.current.task
	for _, cleanup := range t.cleanups {
		if writes, ok := cleanup.(*stdlib.Writes); ok {
			return writes
		}
	}
	writes := new(stdlib.Writes)
	t.OnEnd(writes)
	return writes
}

// Exit implements stdlib.Host. os.exit ends the worker, but lets its other requests finish.
func (h *libHost) Exit(L *lua.LState, status int) {
	if exit := h.rt.opts.Exit; exit != nil {
		exit(status)
		h.current.task.Exit(status)
	}
	h.current.task.abort(L, "os.exit("+strconv.Itoa(status)+") called at "+Place(L), "")
	if t := h.current.task; h.rt.opts.WorkerExit != nil && h.ID != -1 && h.actsAs == nil && t.Phase != ExitWorker {
		(*Worker)(h).exit(t)
	}
	panic(unwind{})
}

// Stdout is where io.stdout writes, and ngx.say under `gateway run`.
func (w *Worker) Stdout() io.Writer {
	if w.rt.opts.Stdout != nil {
		return w.rt.opts.Stdout
	}
	return os.Stdout
}

func (t *Task) filtersEnviron() bool { return t.worker.rt.opts.Environ != nil && t.Phase != Init }

// Environ returns the environment for the task's child processes.
func (t *Task) Environ() []string {
	if t.filtersEnviron() {
		return t.worker.rt.opts.Environ
	}
	return append(os.Environ(), t.worker.rt.opts.Environ...)
}
