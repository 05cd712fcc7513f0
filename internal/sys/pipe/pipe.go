// Package pipe runs the child processes of ngx.pipe: their three streams, with
// timeouts that another goroutine can cut short, and their exit. It knows neither
// Lua nor HTTP.
package pipe

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"gateway/internal/sys/child"
	"gateway/internal/sys/gcpace"
)

// Failures, in the words that scripts see.
var (
	ErrClosed  = errors.New("closed")
	ErrTimeout = errors.New("timeout")
	ErrAborted = errors.New("aborted")
	ErrExited  = errors.New("exited")
)

// Options describes a process to start.
type Options struct {
	// Args[0] is sought in the PATH of Environ unless it has a slash.
	Args, Environ []string
	MergeStderr   bool
}

// Process is a started program. It is killed when it becomes unreachable.
type Process struct {
	*child.Process
	// Stderr is nil if it is merged into Stdout.
	Stdin, Stdout, Stderr *Stream
	// ExecError is set if the program could not be executed.
	ExecError error
}

// Start starts a program. As in nginx, one that cannot be executed is not an
// error here: the process exits with status 1, and ExecError says why.
func Start(opts Options) (*Process, error) {
	p, cmd := new(Process), &exec.Cmd{Path: findProgram(opts), Args: opts.Args, Env: append([]string{}, opts.Environ...)}
	var theirs []*os.File
	defer func() { closeAll(theirs) }()
	connect := func(stream **Stream, childReads bool) (*os.File, error) {
		ours, its, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		if childReads {
			ours, its = its, ours
		}
		*stream, theirs = &Stream{file: ours, counted: gcpace.Opened(1)}, append(theirs, its)
		return its, nil
	}
	var errs [3]error
	cmd.Stdin, errs[0] = connect(&p.Stdin, true)
	cmd.Stdout, errs[1] = connect(&p.Stdout, false)
	cmd.Stderr = cmd.Stdout
	if !opts.MergeStderr {
		cmd.Stderr, errs[2] = connect(&p.Stderr, false)
	}
	err := errors.Join(errs[:]...)
	if err == nil {
		err = p.start(cmd)
	}
	if err != nil {
		for _, stream := range []*Stream{p.Stdin, p.Stdout, p.Stderr} {
			if stream != nil {
				_ = stream.Close()
			}
		}
		return nil, err
	}
	runtime.AddCleanup(p, func(process *child.Process) { _ = process.Signal(syscall.SIGKILL) }, p.Process)
	return p, nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func (p *Process) start(cmd *exec.Cmd) (err error) {
	p.Process, err = child.Start(cmd)
	errno, _ := errors.AsType[syscall.Errno](err)
	if errno != syscall.ENOENT && errno != syscall.EACCES && errno != syscall.ENOEXEC && errno != syscall.ENOTDIR {
		return err
	}
	p.ExecError = err
	p.Process, err = child.Start(exec.Command("/bin/sh", "-c", "exit 1"))
	return err
}

// findProgram does as execvp, with the PATH that the child will have.
func findProgram(opts Options) string {
	name, path := opts.Args[0], "/bin:/usr/bin"
	if strings.Contains(name, "/") {
		return name
	}
	for _, entry := range opts.Environ {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			path = value
		}
	}
	for _, folder := range filepath.SplitList(path) {
		if folder == "" {
			folder = "."
		}
		if found, err := exec.LookPath(folder + "/" + name); err == nil {
			return found
		}
	}
	// A name with no slash would be taken from the working folder, which execvp does not search.
	return "/nonexistent/" + name
}

// Status is how a process ended: by "exit" with a code, or by "signal" with its number.
func (p *Process) Status() (reason string, code int) {
	state, _ := p.Wait() // The error only repeats the state.
	if state == nil {
		return "unknown", 0
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return "signal", int(status.Signal())
	}
	return "exit", state.ExitCode()
}
