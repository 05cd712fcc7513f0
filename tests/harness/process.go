package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Process is a program that a test started. It is ended, with its process group,
// when the test ends, and fails the test if it crashed or had a data race.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr string
	exited         chan struct{}
}

// Result is what a finished program left.
type Result struct {
	Code           int // -1 after a signal
	Stdout, Stderr string
}

var crash = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )`)

// Command prepares a run of the gateway in an empty folder.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Dir = TempDir(t)
	// The race detector otherwise sleeps for a second at every exit.
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Run runs the gateway with args until it exits.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Spawn(t, Command(t, args...)).Wait()
}

// Spawn starts cmd and records its output.
func Spawn(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	dir := TempDir(t)
	p := &Process{t: t, cmd: cmd, stdout: filepath.Join(dir, "out"), stderr: filepath.Join(dir, "err"), exited: make(chan struct{})}
	// Files and not pipes, so that waiting does not depend on what a daemon inherits.
	create := func(path string) *os.File {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		must(t, err)
		t.Cleanup(func() { _ = f.Close() })
		return f
	}
	cmd.Stdout, cmd.Stderr = create(p.stdout), create(p.stderr)
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	must(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // The status is in cmd.ProcessState.
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if crash.MatchString(p.Stderr()) {
			t.Errorf("%s crashed or raced", filepath.Base(cmd.Path))
		}
		if out := p.Output(); t.Failed() && out != "" {
			t.Logf("output of %s:\n%s", filepath.Base(cmd.Path), tail(out))
		}
	})
	return p
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Stdout returns the standard output so far.
func (p *Process) Stdout() string { return read(p.stdout) }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return read(p.stderr) }

// Output returns the standard output and then the standard error.
func (p *Process) Output() string { return p.Stdout() + p.Stderr() }

// WaitOutput waits for pattern in the output, and returns the match and its groups.
func (p *Process) WaitOutput(pattern string) []string {
	p.t.Helper()
	return waitMatch(p.t, "the output", pattern, func() string {
		exited, out := p.Exited(), p.Output()
		if exited && !regexp.MustCompile(pattern).MatchString(out) {
			p.t.Fatalf("the process exited without printing `%s`", pattern)
		}
		return out
	})
}

// Signal sends sig to the process.
func (p *Process) Signal(sig syscall.Signal) {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(sig))
}

// Exited says whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s did not exit", strings.Join(p.cmd.Args, " "))
	}
	return Result{Code: p.cmd.ProcessState.ExitCode(), Stdout: p.Stdout(), Stderr: p.Stderr()}
}

// Kill ends the process and its group at once, and waits for that.
func (p *Process) Kill() {
	if !p.Exited() {
		_ = syscall.Kill(-p.Pid(), syscall.SIGKILL) // It may have just exited.
		<-p.exited
	}
}

func waitMatch(t testing.TB, where, pattern string, text func() string) (match []string) {
	t.Helper()
	re := regexp.MustCompile(pattern)
	Eventually(t, "`"+pattern+"` in "+where, func() bool {
		match = re.FindStringSubmatch(text())
		return match != nil
	})
	return match
}

// read takes a file that does not exist yet as empty.
func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func tail(text string) string { return text[max(0, len(text)-8000):] }
