package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"gateway/internal/sys/child"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

// process is one serving child.
type process struct {
	*child.Process
	orders, spool *os.File
	// fresh is set if it reads the configuration from disk, and not the one in force.
	fresh bool

	loading                    *plan
	begun, committed, draining bool
	// dismissed is set once it has been told to end, so that its end is no crash.
	dismissed bool
	ready     time.Time
	// confined is set once it runs as uid, with fewer rights than the supervisor.
	confined bool
	uid      int
}

// order does nothing without a child. One that has stopped reading will be killed or replaced.
func (c *process) order(o Order) {
	if c != nil {
		_ = c.orders.SetWriteDeadline(time.Now().Add(time.Second))
		_, _ = c.orders.Write([]byte{byte(o)})
		c.dismissed = c.dismissed || o == Quit || o == Stop || o == Pause
	}
}

// ownProgram names this very program, even if an upgrade has replaced its file.
func ownProgram() (string, error) {
	const running = "/proc/self/exe"
	if _, err := os.Stat(running); err == nil {
		return running, nil
	}
	return exec.LookPath(os.Args[0])
}

func (s *supervisor) spawn() (err error) {
	c := &process{fresh: s.inForce == nil || s.reloadWanted}
	requests, theirRequests, requestsErr := newChannel()
	code, theirCode, codeErr := newChannel()
	theirOrders, orders, ordersErr := os.Pipe()
	spool, spoolErr := hostio.MemoryFile("access log lines")
	program, programErr := ownProgram()
	c.orders, c.spool = orders, spool
	cmd := &exec.Cmd{
		Path: program, Args: []string{os.Args[0], ChildArgument}, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		ExtraFiles: []*os.File{theirRequests, theirCode, theirOrders, spool},
	}
	// Closing theirs also ends the goroutines that serve ours, if the start fails.
	theirs := []*os.File{theirRequests, theirCode, theirOrders}
	defer func() { _ = hostio.CloseAll(theirs) }()
	for _, ours := range []*channel{requests, code} {
		if ours != nil {
			go ours.serve(func(q request) reply { return s.answer(c, q) })
		}
	}
	if log, ok := s.standardErrorLog(); ok {
		if file, err := log.open("error log"); err == nil {
			cmd.Stderr, theirs = file, append(theirs, file)
		}
	}
	err = errors.Join(requestsErr, codeErr, ordersErr, spoolErr, programErr)
	if err == nil {
		c.Process, err = child.StartUnmasked(cmd)
	}
	if err != nil {
		theirs = append(theirs, orders, spool)
		return &hostio.Error{Call: `fork() while spawning "worker process"`, Err: err}
	}
	s.child, s.reloadWanted = c, false
	s.log.Logf(errlog.Notice, "start worker process %d", c.Pid())
	s.afterExit(c.Process, func() { s.childExited(c) })
	return nil
}

func (s *supervisor) afterExit(p *child.Process, then func()) {
	go func() {
		<-p.Done()
		s.locked(then)
	}()
}

// crashStatus is what Go exits with where a C program would die of its signal.
const crashStatus = 2

// describeExit words a process's end as nginx does.
func describeExit(state *os.ProcessState) string {
	if state == nil {
		return "exited"
	}
	switch status, _ := state.Sys().(syscall.WaitStatus); {
	case status.CoreDump():
		return fmt.Sprintf("exited on signal %d (core dumped)", int(status.Signal()))
	case status.Signaled():
		return fmt.Sprintf("exited on signal %d", int(status.Signal()))
	}
	return fmt.Sprintf("exited with code %d", state.ExitCode())
}

func exitLevel(state *os.ProcessState) errlog.Level {
	if state != nil && state.Success() {
		return errlog.Notice
	}
	return errlog.Alert
}

func (s *supervisor) childExited(c *process) {
	_ = c.orders.Close()
	s.recoverLines(c)
	s.child, s.retired = nil, nil
	lostReload := c.committed && c.loading != nil
	s.abort(c)
	state, _ := c.Wait()
	text, clean := describeExit(state), state != nil && state.Success()
	if state != nil && state.ExitCode() == crashStatus {
		text = "exited on signal or fatal error, after Go's trace"
	}
	text = fmt.Sprintf("worker process %d %s", c.Pid(), text)
	s.log.Logf(exitLevel(state), "%s", text)
	if lostReload && !s.leaving && !s.reloadWanted {
		// It is not tried again, since it may be what killed the child.
		s.log.Logf(errlog.Alert, "the reload was cut short, and the old configuration stays in force")
	}
	switch {
	case s.leaving:
		s.finish(0)
	case s.inForce == nil:
		// If it could, the child has said why.
		if state == nil || !state.Exited() {
			fmt.Fprintf(os.Stderr, "nginx: [alert] %s\n", text)
		}
		s.finish(1)
	case s.paused:
	case c.dismissed && clean:
		s.start()
	default:
		s.announce()
		s.restarts++
		s.stopStandby() // Its count is out of date.
		s.startAfter(s.backOff.next(c.ready, time.Now()))
	}
}

// backOff spaces out the starts of children that keep dying.
type backOff struct{ failures int }

const (
	// steadyAfter is how long a child must serve for its death to count as the first.
	steadyAfter = time.Second
	// promptStarts is how many children in a row start without a pause.
	promptStarts = 3
	firstPause   = 10 * time.Millisecond
	// A child that served may have died of one request, and the next will serve too.
	longestPause, longestPauseAfterServing = 2 * time.Second, 250 * time.Millisecond
)

// next returns the pause after the death of a child that was ready at that time, or never.
func (b *backOff) next(ready, now time.Time) time.Duration {
	longest := longestPause
	if !ready.IsZero() {
		longest = longestPauseAfterServing
		if now.Sub(ready) >= steadyAfter {
			b.failures = 0
		}
	}
	b.failures++
	if b.failures <= promptStarts {
		return 0
	}
	return min(firstPause<<min(b.failures-promptStarts-1, 10), longest)
}
