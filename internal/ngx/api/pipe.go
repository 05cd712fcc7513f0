package ngxapi

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"syscall"
	"time"

	lua "github.com/yuin/gopher-lua"

	"gateway/internal/luart"
	"gateway/internal/luart/lval"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/pipe"
)

func pipeRows() []Row {
	return []Row{
		{Module: "ngx.pipe", Name: "version", Value: Constant(coreVersion)},
		{Module: "ngx.pipe", Name: "spawn", Phases: luart.AnyPhase &^ luart.Init.Bit, OwnCheck: true, Fn: pipeSpawn},
	}
}

// pipeUse is one of the four things that can be done to a process at once.
type pipeUse int

const (
	pipeStdin pipeUse = iota
	pipeStdout
	pipeStderr
	pipeExit
)

var pipeUses = [...]struct{ stream, option, busy, waitingOn string }{
	pipeStdin:  {"stdin", "write_timeout", "pipe busy writing", "write to process"},
	pipeStdout: {"stdout", "stdout_read_timeout", "pipe busy reading", "output of process"},
	pipeStderr: {"stderr", "stderr_read_timeout", "pipe busy reading", "errors of process"},
	pipeExit:   {"", "wait_timeout", "pipe busy waiting", "exit of process"},
}

// pipeProcess is the object that spawn returns. It belongs to a worker, not to a request.
type pipeProcess struct {
	*pipe.Process
	timeouts [len(pipeUses)]time.Duration
	busy     [len(pipeUses)]bool
	waited   bool
}

func (p *pipeProcess) String() string { return strconv.Itoa(p.Pid()) }

func (p *pipeProcess) stream(use pipeUse) (*pipe.Stream, error) {
	if stream := [...]*pipe.Stream{p.Stdin, p.Stdout, p.Stderr}[use]; stream != nil {
		return stream, nil
	}
	return nil, errors.New("merged to stdout")
}

func (p *pipeProcess) setTimeout(L *lua.LState, use int, value lua.LValue) {
	const longest = 1<<32 - 1
	if !lval.Truthy(value) {
		return
	}
	ms, ok := value.(lua.LNumber)
	if !ok || ms < 0 || ms > longest {
		lval.Errorf(L, "bad %s option", pipeUses[use].option)
	}
	p.timeouts[use] = time.Duration(ms) * time.Millisecond
}

// wait makes a blocking call, unless another light thread is making the same one.
func (p *pipeProcess) wait(L *lua.LState, use pipeUse, on luart.Interrupter, block func()) {
	p.busy[use] = true
	defer func() { p.busy[use] = false }()
	luart.TaskOf(L).Wait(luart.Wait{On: on, Op: pipeUses[use].waitingOn, Peer: p}, block)
}

// begin returns the stream for a read or write, ready with its timeout.
func (p *pipeProcess) begin(L *lua.LState, use pipeUse) (*pipe.Stream, error) {
	CheckPhase(L, luart.Yieldable)
	stream, err := p.stream(use)
	if err != nil {
		return nil, err
	}
	if p.busy[use] {
		return nil, errors.New(pipeUses[use].busy)
	}
	return stream, stream.Begin(p.timeouts[use])
}

func pipeSpawn(L *lua.LState) int {
	const defaultTimeout = 10 * time.Second
	t := luart.TaskOf(L)
	if t.Phase == luart.Init {
		return lval.Error(L, "API disabled in the current context")
	}
	p, opts := new(pipeProcess), pipe.Options{Args: pipeArguments(L), Environ: t.Environ()}
	options := lval.OptTable(L, 2)
	if options == nil {
		options = lval.NewTable(0, 0)
	}
	opts.MergeStderr = lval.Truthy(lval.GetString(options, "merge_stderr"))
	if size := lval.GetString(options, "buffer_size"); lval.Truthy(size) {
		if n, _ := lval.ToNumber(size); n < 1 {
			return lval.Error(L, "bad buffer_size option")
		}
	}
	if environ := pipeEnviron(L, lval.GetString(options, "environ")); environ != nil {
		opts.Environ = environ
	}
	for use := range pipeUses {
		p.timeouts[use] = defaultTimeout
		p.setTimeout(L, use, lval.GetString(options, pipeUses[use].option))
	}
	var err error
	p.Process, err = pipe.Start(opts)
	if err != nil {
		return lval.Fail(L, "fork failed: "+err.Error())
	}
	if p.ExecError != nil {
		t.Logf(errlog.Error, "lua pipe child execvp() failed while executing %s %s", opts.Args[0], errlog.Errno(p.ExecError))
	}
	return lval.Return(L, pipeClass.New(p, pipeClass.Metatable(L, pipeMethods)))
}

func pipeArguments(L *lua.LState) (args []string) {
	switch v := L.Get(1).(type) {
	case lua.LString:
		return []string{"/bin/sh", "-c", string(v)}
	case *lua.LTable:
		for i := 1; !lval.IsNil(lval.GetInt(v, i)); i++ {
			args = append(args, lval.ToString(L, lval.GetInt(v, i)))
		}
	default:
		lval.Error(L, "bad args arg: table expected, got "+lval.TypeName(v))
	}
	if len(args) == 0 {
		lval.Error(L, "bad args arg: non-empty table expected")
	}
	return args
}

func pipeEnviron(L *lua.LState, option lua.LValue) (environ []string) {
	entries, ok := option.(*lua.LTable)
	if !ok && lval.Truthy(option) {
		lval.Error(L, "bad environ option: table expected, got "+lval.TypeName(option))
	}
	for i := 1; ok && !lval.IsNil(lval.GetInt(entries, i)); i++ {
		value := lval.GetInt(entries, i)
		entry, isString := value.(lua.LString)
		if !isString {
			lval.Errorf(L, "bad value at index %d of environ option: string expected, got %s", i, lval.TypeName(value))
		}
		if strings.LastIndexByte(string(entry), '=') < 1 {
			lval.Errorf(L, "bad value at index %d of environ option: 'name=[value]' format expected, got '%s'", i, string(entry))
		}
		environ = append(environ, string(entry))
	}
	return environ
}

// A process cannot be spawned in init_by_lua, so none is ever copied.
var pipeClass = lval.NewClass[*pipeProcess]("ngx.pipe", lval.Shared, lval.NoValues)

func pipeMethods() lval.Functions {
	methods := lval.Functions{}
	add := func(name string, method func(*pipeProcess, *lua.LState) int) {
		methods[name] = func(L *lua.LState) int {
			if p, ok := pipeClass.Of(L.Get(1)); ok {
				return method(p, L)
			}
			return lval.Error(L, "not a process instance")
		}
	}
	add("pid", func(p *pipeProcess, L *lua.LState) int { return lval.Return(L, lval.Int(p.Pid())) })
	add("set_timeouts", (*pipeProcess).setTimeouts)
	add("write", (*pipeProcess).write)
	add("shutdown", (*pipeProcess).shutdown)
	add("wait", (*pipeProcess).waitForExit)
	add("kill", (*pipeProcess).kill)
	for _, use := range []pipeUse{pipeStdout, pipeStderr} {
		for _, kind := range []string{"all", "line", "bytes", "any"} {
			add(pipeUses[use].stream+"_read_"+kind, func(p *pipeProcess, L *lua.LState) int { return p.read(L, use, kind) })
		}
	}
	return methods
}

func (p *pipeProcess) setTimeouts(L *lua.LState) int {
	for use := range pipeUses {
		p.setTimeout(L, use, L.Get(2+use))
	}
	return 0
}

func pipePattern(L *lua.LState, kind string) pipe.Pattern {
	size, _ := lval.ToNumber(L.Get(2))
	switch n := lval.ToInt(size); {
	case kind == "all":
		return pipe.All
	case kind == "line":
		return pipe.Line
	case kind == "any" && n > 0:
		return pipe.Between(1, n)
	case kind == "any":
		lval.Error(L, "bad max argument")
	case lval.CheckInt(L, 2) < 0:
		lval.Error(L, "bad len argument")
	}
	return pipe.Between(lval.ToInt(size), lval.ToInt(size))
}

func (p *pipeProcess) read(L *lua.LState, use pipeUse, kind string) int {
	pattern := pipePattern(L, kind)
	stream, err := p.begin(L, use)
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	var data []byte
	p.wait(L, use, stream, func() { data, err = stream.Read(pattern) })
	text := string(data)
	if kind == "line" {
		text = strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\r", "")
	}
	if err == nil || kind == "all" && errors.Is(err, pipe.ErrClosed) {
		return lval.Return(L, lua.LString(text))
	}
	return lval.Return(L, lua.LNil, lua.LString(err.Error()), lua.LString(text))
}

func (p *pipeProcess) write(L *lua.LState) int {
	value := L.Get(2)
	if pieces, ok := value.(*lua.LTable); ok {
		value = lval.Call1(L, lval.Index(L, luart.Require(L, "table"), lua.LString("concat")), pieces)
	}
	data, ok := lval.AsString(value)
	if !ok {
		return lval.Error(L, "bad data arg: string, number, or table expected, got "+lval.TypeName(value))
	}
	stream, err := p.begin(L, pipeStdin)
	if err == nil {
		p.wait(L, pipeStdin, stream, func() { err = stream.Write(data) })
	}
	if err != nil {
		return lval.Fail(L, err.Error())
	}
	return lval.Return(L, lval.Int(len(data)))
}

func (p *pipeProcess) shutdown(L *lua.LState) int {
	direction := lval.CheckString(L, 2)
	for use := range pipeExit {
		if pipeUses[use].stream != direction {
			continue
		}
		stream, err := p.stream(use)
		if err == nil {
			err = stream.Close()
		}
		if err != nil {
			return lval.Fail(L, err.Error())
		}
		return lval.Return(L, lua.LTrue)
	}
	return lval.Error(L, "bad shutdown arg: "+direction)
}

func (p *pipeProcess) waitForExit(L *lua.LState) int {
	CheckPhase(L, luart.Yieldable)
	if p.waited {
		return lval.Fail(L, pipe.ErrExited.Error())
	}
	if p.busy[pipeExit] {
		return lval.Fail(L, pipeUses[pipeExit].busy)
	}
	var expired <-chan time.Time
	if timeout := p.timeouts[pipeExit]; timeout > 0 {
		expired = time.After(timeout)
	}
	exited := false
	p.busy[pipeExit] = true
	defer func() { p.busy[pipeExit] = false }()
	luart.TaskOf(L).WaitContext(luart.Wait{Op: pipeUses[pipeExit].waitingOn, Peer: p}, func(ctx context.Context) {
		select {
		case <-p.Done():
			exited = true
		case <-expired:
		case <-ctx.Done():
		}
	})
	if !exited {
		return lval.Fail(L, pipe.ErrTimeout.Error())
	}
	p.waited = true
	p.closePipes()
	reason, code := p.Status()
	return lval.Return(L, lval.Bool(reason == "exit" && code == 0), lua.LString(reason), lval.Int(code))
}

// closePipes leaves alone a stream that another light thread is using.
func (p *pipeProcess) closePipes() {
	for use := range pipeExit {
		switch stream, err := p.stream(use); {
		case err != nil || p.busy[use]:
		case use == pipeStdin:
			_ = stream.Close() // each write has been checked
		default:
			stream.Settle()
		}
	}
}

func (p *pipeProcess) kill(L *lua.LState) int {
	signal, ok := L.Get(2).(lua.LNumber)
	if !ok {
		return lval.Error(L, "bad signal arg: number expected, got "+lval.ToString(L, L.Get(2)))
	}
	switch err := p.Signal(syscall.Signal(signal)); {
	case errors.Is(err, syscall.EINVAL):
		return lval.Fail(L, "invalid signal")
	case err != nil:
		return lval.Fail(L, pipe.ErrExited.Error())
	}
	return lval.Return(L, lua.LTrue)
}
