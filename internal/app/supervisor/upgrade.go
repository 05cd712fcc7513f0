package supervisor

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gateway/internal/sys/child"
	"gateway/internal/sys/errlog"
	"gateway/internal/sys/hostio"
)

// socketsVariable lists the listening descriptors that nginx passes to a new binary, as in "6;7;".
const socketsVariable = "NGINX"

// oldSuffix ends the name of the pid file while a new binary runs.
const oldSuffix = ".oldbin"

// upgrade is the state of nginx's protocol for changing the binary.
type upgrade struct {
	// predecessor is the process that passed its sockets to this one, or 0.
	predecessor int
	successor   *child.Process
}

// Inherits reports whether a running nginx or gateway started this process to take
// over from it. It is then in the background already.
func Inherits() bool {
	_, set := os.LookupEnv(socketsVariable)
	return set
}

func (s *supervisor) detached() bool { return s.opts.Started != nil || s.predecessor != 0 }

func (u *upgrade) predecessorRuns() bool { return u.predecessor != 0 && os.Getppid() == u.predecessor }

// inherit takes up the sockets in socketsVariable. As in nginx, it passes over a
// descriptor that is not a socket, and stops at text that is not a number.
func (s *supervisor) inherit() error {
	if !Inherits() {
		return nil
	}
	list := os.Getenv(socketsVariable)
	s.predecessor = os.Getppid()
	for _, text := range strings.FieldsFunc(list, func(r rune) bool { return r == ';' || r == ':' }) {
		fd, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			fmt.Fprintf(os.Stderr, "nginx: [emerg] invalid socket number %q in %s environment variable, ignoring the rest of the variable\n",
				text, socketsVariable)
			break
		}
		spec, err := hostio.SpecOf(int(fd))
		if err != nil {
			fmt.Fprintf(os.Stderr, "nginx: [crit] %v\n", err)
			continue
		}
		unix.CloseOnExec(int(fd))
		if s.listeners[spec.Key()] == nil {
			s.listeners[spec.Key()] = &listener{spec: spec, inherited: true}
		}
		l := s.listeners[spec.Key()]
		l.sockets = append(l.sockets, descriptor(fd))
	}
	return os.Unsetenv(socketsVariable)
}

func (s *supervisor) changeBinary(note func(action string)) {
	if s.inForce == nil || s.leaving || s.successor != nil || s.predecessorRuns() {
		note("ignoring")
		s.log.Logf(errlog.Crit, "the changing binary signal is ignored: you should shutdown or terminate before either old or new binary's process")
		return
	}
	note("changing binary")
	path := s.inForce.settings.PidFile
	if err := s.pidFile.Rename(path + oldSuffix); err != nil {
		s.log.Logf(errlog.Alert, `%v before executing new binary process "%s"`, err, os.Args[0])
		return
	}
	successor, err := s.startSuccessor()
	if err != nil {
		s.log.Logf(errlog.Alert, `execve() failed while executing new binary process "%s" %s`, os.Args[0], errlog.Errno(err))
		s.reclaimPidFile()
		return
	}
	s.successor = successor
	s.log.Logf(errlog.Notice, "start new binary process %d", successor.Pid())
	s.afterExit(successor, s.successorExited)
}

// startSuccessor runs whatever program now has the name that this one was started by.
func (s *supervisor) startSuccessor() (*child.Process, error) {
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	defer func() { _ = hostio.CloseAll(cmd.ExtraFiles) }()
	var list strings.Builder
	for _, key := range slices.Sorted(maps.Keys(s.listeners)) {
		for _, socket := range s.listeners[key].sockets {
			file, err := socket.open(key)
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(&list, "%d;", 3+len(cmd.ExtraFiles))
			cmd.ExtraFiles = append(cmd.ExtraFiles, file)
		}
	}
	cmd.Env = append(os.Environ(), socketsVariable+"="+list.String())
	return child.StartUnmasked(cmd)
}

// successorExited takes the service back, as nginx does.
func (s *supervisor) successorExited() {
	state, _ := s.successor.Wait()
	s.log.Logf(exitLevel(state), "new binary process %d %s", s.successor.Pid(), describeExit(state))
	s.successor = nil
	if !s.leaving {
		s.reclaimPidFile()
		s.resume()
	}
}

func (s *supervisor) reclaimPidFile() {
	if err := s.pidFile.Rename(s.inForce.settings.PidFile); err != nil {
		s.log.Logf(errlog.Alert, "%v", err)
	}
}

// writePid leaves the usual name to a new binary that runs.
func (s *supervisor) writePid(path string) error {
	if s.successor != nil {
		path += oldSuffix
	}
	return s.pidFile.Write(path)
}

// pause leaves the listeners open, and to the other binary.
func (s *supervisor) pause() {
	s.paused = true
	s.stopStandby()
	s.child.order(Pause)
}

// resume has the paused child accept again, or starts one.
func (s *supervisor) resume() {
	if s.paused {
		s.paused = false
		s.child.order(Resume)
	}
	s.start()
}
