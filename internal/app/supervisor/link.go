package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"gateway/internal/sys/hostio"
	"gateway/internal/sys/spool"
)

// Link is a child's line to its supervisor, and its hostio.Host.
type Link struct {
	Greeting
	// Pid is the supervisor's.
	Pid int

	requests, code *channel
	spools         *spool.Area
	loading        atomic.Bool
}

// Connect takes up the descriptors that a supervisor gave this process.
func Connect() (*Link, error) {
	requests, err := openChannel(os.NewFile(requestsFD, "requests"))
	if err != nil {
		return nil, fmt.Errorf("only the gateway itself can start its serving child: %w", err)
	}
	code, err := openChannel(os.NewFile(codeFD, "code"))
	if err != nil {
		return nil, err
	}
	unix.CloseOnExec(ordersFD)
	unix.CloseOnExec(spoolFD)
	r, err := requests.call(request{Op: opGreet})
	if err != nil {
		return nil, err
	}
	// Started as /proc/self/exe, it would be listed as "exe". Only Linux has this file.
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0)
	return &Link{
		Greeting: *r.Greeting, Pid: os.Getppid(), requests: requests, code: code,
		spools: spool.NewArea(os.NewFile(spoolFD, "spool")),
	}, nil
}

// Orders starts listening for orders. The last is Stop, when the supervisor has died.
func (l *Link) Orders() <-chan Order {
	_ = unix.SetNonblock(ordersFD, true) // Otherwise the wait only takes a thread.
	orders, pipe := make(chan Order), os.NewFile(ordersFD, "orders")
	go func() {
		for order := make([]byte, 1); ; {
			if _, err := pipe.Read(order); err != nil {
				orders <- Stop
				return
			}
			orders <- Order(order[0])
		}
	}()
	return orders
}

func (l *Link) tell(q request) error {
	_, err := l.requests.call(q)
	return err
}

// Begin starts a load, which Commit or Abort ends.
func (l *Link) Begin() (Load, error) {
	r, err := l.requests.call(request{Op: opBegin})
	if err != nil {
		return Load{}, err
	}
	l.loading.Store(true)
	return *r.Load, nil
}

// Describe follows the load, and comes before anything is started for it.
func (l *Link) Describe(s Settings) error { return l.tell(request{Op: opDescribe, Settings: &s}) }

// Dict returns a dictionary's memory, and whether an earlier configuration left it.
func (l *Link) Dict(name string) (file *os.File, carried bool, err error) {
	r, err := l.requests.call(request{Op: opDict, Path: name})
	return r.file, r.Carried, err
}

// Confine comes just before the process becomes uid. From then on it gets only what root has seen named.
func (l *Link) Confine(uid int) error { return l.tell(request{Op: opConfine, Number: uid}) }

// Commit puts the load in force: the next child gets it too.
func (l *Link) Commit() error {
	err := l.tell(request{Op: opCommit})
	l.loading.Store(false)
	return err
}

// The supervisor answers the rest with no error. If it has died, Stop is on its way.

// Abort gives back what was opened for the load.
func (l *Link) Abort() {
	l.loading.Store(false)
	_ = l.tell(request{Op: opAbort})
}

// Ready says that requests are being served.
func (l *Link) Ready() { _ = l.tell(request{Op: opReady}) }

// Draining says that the child has stopped accepting, for good.
func (l *Link) Draining() { _ = l.tell(request{Op: opDraining}) }

// Retire says that nothing uses a load's logs any more.
func (l *Link) Retire(load int) { _ = l.tell(request{Op: opRetire, Number: load}) }

// Keep records the text of a Lua file that a load runs, for the next child.
func (l *Link) Keep(load int, path string, text []byte) {
	_, _ = l.code.call(request{Op: opKeep, Number: load, Path: path, Data: text})
}

// Spools implements spool.Provider.
func (l *Link) Spools() *spool.Area { return l.spools }

// Listen implements hostio.Host.
func (l *Link) Listen(spec hostio.ListenSpec) (*os.File, error) {
	r, err := l.requests.call(request{Op: opListen, Path: spec.String(), Spec: spec})
	return r.file, err
}

// ListenAll implements hostio.MultiListener.
func (l *Link) ListenAll(spec hostio.ListenSpec) (files []*os.File, err error) {
	for r := (reply{More: true}); r.More; {
		r, err = l.requests.call(request{Op: opListen, Path: spec.String(), Spec: spec, Number: len(files)})
		if err != nil {
			return nil, errors.Join(err, hostio.CloseAll(files))
		}
		files = append(files, r.file)
	}
	return files, nil
}

// OpenLog implements hostio.Host.
func (l *Link) OpenLog(path string) (*os.File, error) {
	r, err := l.requests.call(request{Op: opOpenLog, Path: path})
	return r.file, err
}

// ReadFile implements hostio.Host. Outside a load it reads with this process's own rights.
func (l *Link) ReadFile(path string) ([]byte, error) {
	if !l.loading.Load() {
		return hostio.Direct{}.ReadFile(path)
	}
	r, err := l.requests.call(request{Op: opReadFile, Path: path})
	return r.Data, err
}

// Glob implements hostio.Host.
func (l *Link) Glob(pattern string) ([]string, error) {
	if _, err := filepath.Match(pattern, ""); err != nil {
		return nil, err
	}
	r, err := l.requests.call(request{Op: opGlob, Path: pattern})
	return r.Paths, err
}

// MakeDir implements hostio.Host. The folder becomes the serving user's.
func (l *Link) MakeDir(path string) error { return l.tell(request{Op: opMakeDir, Path: path}) }

// Remove implements hostio.Host. The supervisor removes a socket when it closes its own copy.
func (l *Link) Remove(string) error { return nil }
