// Package child starts other programs and, when the gateway is PID 1, reaps the
// orphans that the kernel hands it. The two must know of each other, or the reaper
// would take an exit status that a script is waiting for: start every program
// here. It also keeps the process within its limit on tasks. It knows nothing of Lua or HTTP.
package child

import (
	"os"
	"os/exec"
	"sync"
)

// The kernel keeps one list of children per process, so this is process-wide too.
var (
	// starting is held for reading from a fork until its pid is in owned.
	starting sync.RWMutex
	owned    sync.Map // pid to *Process
)

// Process is a running or finished program.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Start starts cmd and collects its status as soon as it exits, so that it never
// stays a zombie. That closes the pipes of cmd.StdoutPipe and its kin while they
// may hold unread data: connect the program through os.Pipe instead.
func Start(cmd *exec.Cmd) (*Process, error) {
	KeepSpareThreads()
	starting.RLock()
	defer starting.RUnlock()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	owned.Store(p.Pid(), p)
	go func() {
		awaitExit(p.Pid())
		p.err = cmd.Wait()
		owned.CompareAndDelete(p.Pid(), p)
		close(p.done)
	}()
	return p, nil
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends sig, or returns os.ErrProcessDone.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Done is closed once the program has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the exit, and returns the state with the error of cmd.Wait. It
// may be called many times.
func (p *Process) Wait() (*os.ProcessState, error) {
	<-p.done
	return p.cmd.ProcessState, p.err
}
